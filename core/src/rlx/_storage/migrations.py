"""The format of stored runs, and the one place where an old run becomes one of today.

Format 1 is that of releases 0.1.0 and 0.2.0. A checkpoint has its number in `checkpoint.json`. A recipe has it under
the key `format`, from format 2 on. The two can differ, as a resume writes a new recipe and keeps the old checkpoints.
"""

from pathlib import Path
from typing import Any

from rlx._errors import InputError
from rlx._kinds.component import State
from rlx._kinds.migration import OldRun
from rlx._registry import Registry

FORMAT = 2
FIRST_FORMAT = 1


def require_known(number: Any, source: Path) -> None:
    if type(number) is not int or number > FORMAT:
        raise InputError(f"{source} has format {number}; this rlx reads up to {FORMAT}, so upgrade it")


def migrate_recipe(run: OldRun, number: int) -> None:
    for migration in Registry().migrations(after=number):
        migration.recipe(run)


def migrate_state(part: str, state: State, number: int) -> State:
    for migration in Registry().migrations(after=number) if number < FORMAT else ():
        migration.state(part, state)
    return state
