"""Many copies of one MuJoCo model, stepped together on threads.

Names load on first use, so that listing the plugin does not import MuJoCo. `__init__.pyi` lists them.
"""

import lazy_loader

from rlx_world import _registration

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# `import *` must work without Stable-Baselines3.
__all__.remove("WorldVecEnv")

_registration.register_with_gymnasium()
