"""What MLflow's client cannot do for a SQLite store: look into it without importing MLflow, and follow its move."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

# Without this tag the UI opens an experiment on its pages for language models, which show no runs.
TRAINING = {"mlflow.experimentKind": "custom_model_development"}


def artifact_folder(file: Path) -> Path:
    return file.with_name(f"{file.stem}-artifacts")


def knows(file: Path, journal_id: str) -> bool:
    """Whether the store has ever been sent this journal, or a copy of it."""
    return bool(_select(file, "SELECT 1 FROM tags WHERE key = 'rlx.id' AND value = ?", journal_id))


def experiment_of(file: Path, run_id: str, folder_name: str) -> str | None:
    """The experiment that shows this run, unless the run was deleted or is another folder's."""
    rows = _select(
        file,
        "SELECT experiment_id, coalesce(value, name) FROM runs "
        "LEFT JOIN tags ON tags.run_uuid = runs.run_uuid AND key = 'rlx.folder' "
        "WHERE runs.run_uuid = ? AND lifecycle_stage = 'active'",
        run_id,
    )
    return next((str(experiment) for experiment, owner in rows if Path(owner).name == folder_name), None)


def follow_move(file: Path) -> None:
    """MLflow stores absolute paths to artifacts. This points those that moved with the file to where they are now."""
    here = artifact_folder(file)
    new = here.as_uri()
    elsewhere = "SELECT experiment_id, artifact_location FROM experiments WHERE artifact_location LIKE 'file:%' "
    for experiment, old in _select(file, elsewhere + "AND artifact_location != ?", new):
        there = Path(unquote(urlsplit(old).path))
        runs = _select(file, "SELECT run_uuid FROM runs WHERE experiment_id = ?", experiment)
        tags = dict(_select(file, "SELECT key, value FROM experiment_tags WHERE experiment_id = ?", experiment))
        came_along = any((here / run).is_dir() for (run,) in runs)
        # A place that the user chose stays, even while its disk is not mounted.
        left_nothing = there.name == here.name and TRAINING.items() <= tags.items() and not there.exists()
        if came_along or left_nothing:
            values = {"experiment": experiment, "old": old, "new": new}
            with closing(_connect(file, "rw")) as connection, connection:
                connection.execute(
                    "UPDATE experiments SET artifact_location = :new WHERE experiment_id = :experiment", values
                )
                connection.execute(
                    "UPDATE runs SET artifact_uri = :new || substr(artifact_uri, length(:old) + 1) "
                    "WHERE experiment_id = :experiment AND instr(artifact_uri, :old || '/') = 1",
                    values,
                )


def _connect(file: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.as_uri()}?mode={mode}", timeout=20, uri=True)


def _select(file: Path, query: str, *values: object) -> list[Any]:
    """A file that is missing, or is no store, has no rows. MLflow says what is wrong with it when it is opened."""
    try:
        with closing(_connect(file, "ro")) as connection:
            return connection.execute(query, values).fetchall()
    except sqlite3.Error:
        return []
