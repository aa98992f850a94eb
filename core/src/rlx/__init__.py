"""An experiment platform for robot reinforcement learning.

Names load on first use, so that commands which only list things start quickly. `__init__.pyi` lists the core's, and
other packages publish theirs in the entry-point group `rlx.names`.
"""

import sys
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import lazy_loader

_own_name, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


@cache
def _published() -> dict[str, EntryPoint]:
    return {f"rlx.{point.name}": point for point in entry_points(group="rlx.names")}


def __getattr__(name: str) -> Any:
    if name in __all__ or name.startswith("_"):
        return _own_name(name)
    if point := _published().get(f"rlx.{name}"):
        return globals().setdefault(name, point.load())
    raise AttributeError(f"neither rlx nor an installed plugin has the name {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *(point.name for point in _published().values())]


class _PublishedModules:
    """Lets `from rlx.NAME import ...` find a published module."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name.startswith("rlx.") and name in _published() else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = _published()[module.__name__].load()


sys.meta_path.insert(0, _PublishedModules())
