"""The walker and the cheetah of DeepMind Control (Tassa et al., 2018), on the batched world."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
