"""The worlds' Gymnasium ids."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_TASKS = {"Mujoco": "mujoco", "Pendulum": "pendulum", "DoublePendulum": "double_pendulum", "CartPole": "cartpole"}


def register_with_gymnasium() -> None:
    """Registers the ids now or, since Gymnasium would slow every `rlx` command, once something else imports it."""
    if gymnasium := sys.modules.get("gymnasium"):
        _register(gymnasium)
    else:
        sys.meta_path.insert(0, _RegisterOnImport())


def _register(gymnasium: ModuleType) -> None:
    for name, task in _TASKS.items():
        gymnasium.register(
            f"rlx/{name}-v0",
            entry_point="rlx_world._gymnasium:make_env",
            vector_entry_point="rlx_world._gymnasium:make_vector_env",
            kwargs={"task": task},
        )


class _RegisterOnImport:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "gymnasium":
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _RegisterOnImport))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    _register(module)

            spec.loader.exec_module = execute_and_register
        return spec
