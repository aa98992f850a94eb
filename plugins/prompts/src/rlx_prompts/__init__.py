"""Uses an agent that takes prompts: by reward, by goal, or by a motion to track."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
