"""Motions for any robot: from a file to its numbers, to a model's qpos over time, to one set of clips.

Names load on first use; `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
