"""The names that other packages publish under `rlx.`."""

import sys
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType
from typing import Any


@cache
def published() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="rlx.names")}


class PublishedModules:
    """Lets `from rlx.NAME import ...` find a published module."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        point = published().get(name.removeprefix("rlx.")) if name.startswith("rlx.") else None
        return ModuleSpec(name, self) if point and not point.attr else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = published()[module.__name__.removeprefix("rlx.")].load()
