"""Which MLflow run is a folder's own. Copies of a folder share the tag `rlx.id`, so two more tags tell them apart.

A copy that cannot see its original, such as on another machine, counts as moved. The first of the two to go on keeps
the MLflow run, and the other gets a new one.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mlflow.entities import Run

import rlx
from rlx_mlflow import uris
from rlx_mlflow.journal import Event, Journal
from rlx_mlflow.location import store_of

FOLDER = "rlx.folder"
"""The folder that last sent to the run."""
SENT = "rlx.sent"
"""The `mark` of the last event that the run has taken, or 0."""


def mark(event: Event, offset: int) -> str:
    return f"{offset}@{event['time']}"


def offset_of(run: Run) -> int:
    return int(run.data.tags.get(SENT, "0").partition("@")[0])


def own_run(journal: Journal, uri: str, runs: Sequence[Run]) -> Run | None:
    """Of the runs that began as this journal did, one that has nothing else, and that no other folder goes on with."""
    marks = {"0", *(mark(event, offset) for event, offset in journal.read())}
    first, me = journal.starts()[0], journal.run_folder
    owners = {run.data.tags.get(FOLDER) for run in runs}

    def owner(run: Run) -> Path:
        return Path(run.data.tags[FOLDER])

    def is_taken(run: Run) -> bool:
        if run.data.tags.get(FOLDER) == str(me):
            return False
        # The owner may have moved too, with the folder that holds both, or with the store.
        file = uris.database_file(uri)
        guesses = [above / owner(run).name for above in (me.parent, *([file.parent] if file else []))]
        places = [owner(run), *(guess for guess in guesses if str(guess) not in owners)]
        return any(_logs_to(place, first["id"], uri) and not os.path.samefile(place, me) for place in places)

    free = [run for run in runs if run.data.tags[SENT] in marks and not is_taken(run)]
    return max(free, key=lambda run: (owner(run) == me, offset_of(run), owner(run).name == me.name), default=None)


def _logs_to(folder: Path, journal_id: str, uri: str) -> bool:
    with suppress(OSError, rlx.InputError):
        other = Journal(folder)
        start = other.latest_start()
        if start and start["id"] == journal_id:
            return uris.public(store_of(other.run_folder, start)) == uris.public(uri)
    return False
