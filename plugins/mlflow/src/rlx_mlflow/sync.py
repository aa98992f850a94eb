"""`rlx sync`."""

import io
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path

import typer

import rlx
from rlx_mlflow import uris
from rlx_mlflow.folders import find_runs
from rlx_mlflow.journal import Journal
from rlx_mlflow.location import store_of
from rlx_mlflow.process import prepare_to_send


def sync_runs(paths: Iterable[Path]) -> None:
    folders = find_runs(paths)
    prepare_to_send()
    if faults := [f"{folder}: {fault}" for folder in folders if (fault := _sync(folder))]:
        raise rlx.RunError("\n".join(faults))


def _sync(folder: Path) -> str | None:
    """Returns what went wrong, so that one run's fault does not hold up the others."""
    from rlx_mlflow import failures
    from rlx_mlflow.sender import Sender

    journal = Journal(folder)
    try:
        start = journal.latest_start()
    except OSError as error:
        return f"cannot read {journal.file}: {error.strerror}"
    if start is None:
        typer.echo(f"{folder}: ran with MLflow turned off")
        return None
    uri = store_of(journal.run_folder, start)
    with journal.unless_sending() as idle:
        if not idle:
            typer.echo(f"{folder}: is still sending by itself")
            return None
        # The store is always asked, since it may have lost what the receipt says it took.
        sender = Sender(journal, uri)
        try:
            with redirect_stdout(io.StringIO()):  # MLflow prints links of its own.
                sender.deliver(last=True)
        except Exception as error:
            where, why = f"MLflow at {uris.public(uri)}", failures.reason(error, uri)
            if failures.may_pass(error, uri):
                return f"{where} is away or busy; nothing is lost, so try later: {why}"
            return f"{where} cannot take this run, which stays whole in its folder: {why}"
    restored = ", which had been deleted there" if sender.restored else ""
    typer.echo(f"{folder}: all in MLflow, as run {sender.run_id}{restored}")
    return None
