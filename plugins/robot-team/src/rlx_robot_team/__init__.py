"""A safe multi-agent task for walking robots that a trained run drives."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
