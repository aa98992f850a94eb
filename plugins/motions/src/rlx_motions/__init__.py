"""Motion clips for any model: from a file to its numbers, to the model's qpos, to states at the control rate.

Only the second step knows a robot, through its `Skeleton`. Names load on first use; `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
