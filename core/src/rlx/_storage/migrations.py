"""The format of stored runs, and the one place where an old run becomes one of today.

Format 1 is that of releases 0.1.0 and 0.2.0. A checkpoint has its number in `checkpoint.json`. A recipe has it under
the key `format`, from format 2 on. The two can differ, as a resume writes a new recipe and keeps the old checkpoints.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from rlx._errors import InputError
from rlx._kinds.component import State
from rlx._registry import installed


@dataclass(frozen=True, kw_only=True)
class OldRun:
    """A stored run on its way to the next format."""

    recipe: dict[str, Any]
    """A copy of its `recipe.yaml`, to be changed in place."""
    folder: Path
    copies: Mapping[str, Path]
    """The run's own copies of its input files, by the dotted key of their setting."""
    state: Callable[[str], State]
    """Reads a part of its last checkpoint, such as `agent`, as it is stored. Empty if there is none."""

    def path(self, section: str, key: str) -> str:
        """Where the files of a `Location` setting are now."""
        copy = self.copies.get(f"{section}.{key}")
        return str(copy if copy and copy.exists() else self.folder / self.recipe[section][key])


class Migration:
    """Turns stored runs into the format `format`, from the one before. It works in memory, and sees every run.

    A setting that a stored recipe lacks gets today's default, so a changed default needs a migration too.
    """

    format: ClassVar[int]
    retired: ClassVar[Mapping[str, str]] = {}
    """For each dotted key that is gone, what to write in its place. A recipe that still has it gets this message."""

    def recipe(self, run: OldRun) -> None:
        """Changes `run.recipe`."""

    def state(self, part: str, state: State) -> None:
        """Changes one part of a checkpoint in place. Its arrays are read-only, and must be replaced."""


FORMAT = 2
FIRST_FORMAT = 1


def require_known(number: Any, source: Path) -> None:
    if not isinstance(number, int) or number > FORMAT:
        raise InputError(f"{source} has format {number}; this rlx reads up to {FORMAT}, so upgrade it")


def migrate_recipe(run: OldRun, number: int) -> None:
    for migration in installed().migrations(after=number):
        migration.recipe(run)


def migrate_state(part: str, state: State, number: int) -> State:
    for migration in installed().migrations(after=number) if number < FORMAT else ():
        migration.state(part, state)
    return state
