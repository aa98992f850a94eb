"""What only some robots, teams and agents can do. Through these, plugins meet without importing each other."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
