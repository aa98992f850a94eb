"""What components of all kinds have in common, and the context that a run gives them."""

import glob
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, TypeVar

from numpy.typing import NDArray

from rlx import _settings
from rlx._errors import InputError, RunError

T = TypeVar("T")


class Group:
    """A group of one process. Under `torchrun` components get a subclass that really communicates.

    Every rank must make the same calls in the same order.
    """

    rank: int = 0
    size: int = 1

    def check_device(self, device: str) -> None:
        """Raises `InputError` if the ranks cannot all work with this value of the recipe's `device`."""

    def average(self, values: Any) -> None:
        """Replaces a contiguous float array or tensor, in place, by its mean over the ranks."""

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in rank order, on every rank."""
        return [value]

    def broadcast(self, value: T) -> T:
        """Rank 0's value, on every rank."""
        return value


def together(group: Group, work: Callable[[], T]) -> list[T]:
    """Every rank's result. If `work` fails with a message on one rank, it does so on all."""
    outcome: Any
    try:
        outcome = work()
    except (InputError, RunError) as error:
        outcome = error
    for result in (results := group.gather(outcome)):
        if isinstance(result, Exception):
            raise result
    return results


def on_first_rank(group: Group, work: Callable[[], T]) -> T:
    """Does `work` on rank 0 while the others wait, and gives all of them the result."""
    return together(group, lambda: [work()] if group.rank == 0 else [])[0][0]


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
    """As the recipe gives it, so it may be `auto`."""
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
