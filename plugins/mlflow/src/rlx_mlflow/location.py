"""Which store a run logs to, wherever its folder has gone since it began."""

import os
from pathlib import Path

from rlx_mlflow import database, uris
from rlx_mlflow.journal import Event


def store_of(folder: Path, start: Event | None, given: str | None = None) -> str:
    """The URI, secrets included. `start` is the journal's latest, and `given` is the recipe's `mlflow.uri`."""
    if start is None:
        return uris.choose(given)
    earlier = start["uri"]
    file = uris.database_file(earlier)
    if file is None:
        return uris.choose(given or earlier)
    # A path that the recipe has had all along names the same store, from any working folder and after a move.
    if given and given != start.get("given") and uris.choose(given) != earlier:
        return uris.choose(given)
    found = _find(file, folder, start)
    return uris.sqlite_uri(found) + "".join(earlier.partition("?")[1:]) if found else uris.choose(given)


def _find(file: Path, folder: Path, start: Event) -> Path | None:
    if start.get("folder") == str(folder) and file.parent.is_dir():
        return file
    # A store that was moved or copied along with the run has kept the end of its path.
    for above in folder.parents:
        for cut in range(len(file.parts) - 1, 0, -1):
            if database.knows(near := above.joinpath(*file.parts[cut:]), start["id"]):
                return near
    if os.path.isdir(file.parent):
        return file
    return next((above / file.name for above in folder.parents if above.name == file.parent.name), None)
