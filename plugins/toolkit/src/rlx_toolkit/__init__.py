"""The PyTorch parts from which this project's agents are built, for yours too.

`TorchAgent` is the place to start: it trains the `Network`s that a subclass describes in `Blueprint`s.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
