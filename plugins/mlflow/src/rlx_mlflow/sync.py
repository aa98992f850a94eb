"""`rlx sync`."""

from collections.abc import Iterable
from pathlib import Path

import typer
from filelock import Timeout

import rlx
from rlx_mlflow import uris
from rlx_mlflow.folders import find_runs
from rlx_mlflow.journal import Journal
from rlx_mlflow.process import SenderProcess


def sync_runs(paths: Iterable[Path]) -> None:
    behind = [folder for folder in find_runs(paths) if not _sync(folder)]
    if behind:
        raise rlx.RunError(f"MLflow still lacks part of {', '.join(map(str, behind))}; nothing is lost, so try later")


def _sync(folder: Path) -> bool:
    journal = Journal(folder)
    start = journal.latest_start()
    if start is None:
        typer.echo(f"{folder}: ran with MLflow turned off")
        return True
    uri = uris.choose(None, start["uri"])
    try:
        with journal.sender_lock().acquire(blocking=False):
            pass
    except Timeout:
        typer.echo(f"{folder}: is still sending by itself")
        return True
    if not journal.is_sent(uris.public(uri)):
        SenderProcess(journal, uri, lambda message: typer.echo(message, err=True)).finish(seconds=None)
    if not journal.is_sent(uris.public(uri)):
        return False
    typer.echo(f"{folder}: all in MLflow, as run {journal.receipt(uris.public(uri)).run_id}")
    return True
