"""What MLflow's client cannot do for a SQLite store: look into it without importing MLflow, and follow its move."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path


def artifact_folder(file: Path) -> Path:
    return file.with_name(f"{file.stem}-artifacts")


def tag_values(file: Path, key: str) -> set[str]:
    """The values of a tag in the runs that were not deleted. A file that is no store has none."""
    query = "SELECT value FROM tags JOIN runs USING (run_uuid) WHERE key = ? AND lifecycle_stage = 'active'"
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", 20, uri=True)) as store:
        return {value for (value,) in store.execute(query, [key])}
    return set()


def follow_move(file: Path) -> None:
    """MLflow stores absolute paths to artifacts. This points those that moved with the file to where they are now."""
    here = artifact_folder(file)
    query = "SELECT experiment_id, run_uuid FROM runs WHERE artifact_uri LIKE 'file:%' AND instr(artifact_uri, ?) != 1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(file, 20)) as store, store:  # It may be read-only.
        for experiment, run in store.execute(query, [new := here.as_uri()]).fetchall():
            if (here / run).is_dir():
                store.execute("UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", [new, experiment])
                store.execute("UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", [f"{new}/{run}/artifacts", run])
