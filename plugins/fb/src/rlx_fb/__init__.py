"""The forward-backward agent for rlx, and what its variants build on.

Names load on first use, so that listing the plugin does not import PyTorch. `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
