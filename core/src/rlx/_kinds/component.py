"""What components of all kinds have in common."""

import glob
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from numpy.typing import NDArray

from rlx import _settings
from rlx._kinds.group import Group

Array: TypeAlias = NDArray[Any]

Obs: TypeAlias = Mapping[str, Array]
"""Named groups of observations. Each array has one row per environment, frame or sample."""

State: TypeAlias = dict[str, Any]
"""Dicts with text keys and lists, nested freely, that hold NumPy arrays and JSON values."""


@dataclass(frozen=True)
class Column:
    """The shape and type of one row of a per-step array."""

    shape: tuple[int, ...] = ()
    dtype: str = "float32"


@dataclass(frozen=True)
class Budget:
    """How long a run was to last when it began. Extending the run does not change it."""

    transitions: int | None = None
    """On each rank."""
    updates: int | None = None

    def length(self, schedule: int | str | None, updates_per_transition: float) -> int:
        """The updates that an `rlx.Updates` setting stands for, given the agent's pace. None stands for 0."""
        if not isinstance(schedule, str):
            return schedule or 0
        limits = [self.updates, None if self.transitions is None else self.transitions * updates_per_transition]
        total = min((limit for limit in limits if limit is not None), default=0)
        return round(total * float(schedule.removesuffix("%")) / 100)


@dataclass(frozen=True)
class Context:
    """What a run gives each component. All of a component's randomness comes from `seed`."""

    seed: int = 0
    """Differs between the components of a run and between ranks."""
    device: str = "cpu"
    """As the recipe gives it, so it may be `auto`; see `rlx.torch_tools.resolve_device`."""
    group: Group = field(default_factory=Group)
    action_repeat: int = 1
    """The env steps in each transition of training: the recipe's `train.action_repeat`."""
    budget: Budget = Budget()


class Stateful:
    """Something whose whole state can be saved and restored."""

    def state_dict(self) -> State:
        """All that changes after construction, random streams included. Arrays may be live views."""
        return {}

    def load_state_dict(self, state: State) -> None:
        """Restores a `state_dict`. Its arrays may be read-only views of a file: copy what you keep."""


class Component(Stateful):
    """A part of a run that a recipe names."""

    Settings: ClassVar[type[_settings.Settings]] = _settings.Settings

    @classmethod
    def files_at(cls, path: str) -> Iterable[Path]:
        """The files that it reads for a `Location` with this value. By default all there that are not hidden."""
        if os.path.isfile(path):
            return [Path(path)]
        pattern = os.path.join(glob.escape(path), "**") if os.path.isdir(path) else path
        return map(Path, glob.iglob(pattern, recursive=True))

    def close(self) -> None:
        """Releases threads, files and environments."""
