"""Fills a temporary store with runs that no one store holds, from their folders alone."""

import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import rlx
from rlx_mlflow import failures, text, uris
from rlx_mlflow.journal import STATUS, Event, Journal, metrics_event
from rlx_mlflow.sender import Sender


def gather(folders: Sequence[Path], scratch: Path) -> str:
    """Returns the store's URI. Neither the folders nor their own stores are changed."""
    uri = uris.sqlite_uri(scratch / "mlflow.db")
    for number, folder in enumerate(folders):
        try:
            journal = Journal(folder)
            if journal.latest_start() is None:
                journal = _write_journal(rlx.load(folder), scratch / str(number) / journal.run_folder.name)
            with journal.unless_sending() as ended:
                pass
            Sender(journal, uri, copy_in="runs").deliver(last=ended)
        except rlx.InputError:
            raise
        except Exception as error:
            raise rlx.RunError(f"cannot show {folder}: {failures.reason(error, uri)}") from None
    return uri


def _write_journal(run: rlx.Run, folder: Path) -> Journal:
    """For a run that had MLflow turned off."""
    journal = Journal(folder)
    recipe = run.folder / "recipe.yaml"
    journal.stage(recipe.name, recipe.read_bytes())
    for event in _events(run):
        journal.append({"time": recipe.stat().st_mtime_ns // 1_000_000, **event})
    return journal


def _events(run: rlx.Run) -> Iterator[Event]:
    start = {"id": uuid.uuid4().hex, "name": run.folder.name, "parent": None}
    yield {"start": start, "params": text.as_params(run.recipe), "status": "RUNNING"}
    yield from map(metrics_event, run.history())
    yield {"status": STATUS.get(run.summary.get("status", ""), "KILLED")}
