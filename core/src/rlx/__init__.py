"""An experiment platform for robot reinforcement learning.

Names load on first use, so that commands which only list things start quickly. `__init__.pyi` lists the core's, and
other packages publish theirs in the entry-point group `rlx.names`.
"""

import sys
from typing import Any

import lazy_loader

from rlx._names import PublishedModules, published

_own, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
sys.meta_path.append(PublishedModules())


def __getattr__(name: str) -> Any:
    if (
        not name.startswith("_")
        and (name not in __all__ or name in ("sweep", "compare", "Comparison"))
        and name in published()
    ):
        globals()[name] = published()[name].load()
        return globals()[name]
    return _own(name)


def __dir__() -> list[str]:
    return sorted({*__all__, *published()})
