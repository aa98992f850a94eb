"""Builds components from sections like a recipe's, and saves them as a run does."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from rlx import Context, RunError
from rlx._kinds.component import Stateful
from rlx._registry import installed
from rlx._storage.checkpoints import read_state, write_state
from rlx.testing._expect import expect

Section: TypeAlias = Mapping[str, Any]
"""Settings and a `type`: a registered name, a `module:Class` or the class itself."""


class Choice(NamedTuple):
    name: str
    component: Any
    settings: Any


def choose(kind: str, section: Section, **changes: Any) -> Choice:
    settings = {**section, **changes}
    expect("type" in settings, f"the {kind} has no 'type': give its registered name or its class")
    named = settings.pop("type")
    component = installed().component(kind, named) if isinstance(named, str) else named
    return Choice(component.__name__, component, component.Settings.model_validate(settings))


class Bench(ExitStack):
    """Closes what it built when it exits."""

    def build(self, choice: Choice, *arguments: Any, seed: int = 0) -> Any:
        component = choice.component(choice.settings, *arguments, Context(seed))
        self.callback(component.close)
        return component

    def saved(self, part: Stateful) -> dict[str, Any]:
        """A part's state as it comes back from a checkpoint file: read-only arrays, and lists for tuples."""
        folder = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        path = Path(folder, "state.safetensors")
        try:
            write_state(path, part.state_dict())
        except RunError as error:
            raise AssertionError(f"{type(part).__name__}.state_dict: {error}") from None
        return read_state(path)
