"""An experiment platform for robot reinforcement learning.

Names load on first use, so that commands which only list things start quickly. `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
