"""`rlx ui`: MLflow's own server, on loopback."""

import json
import os
import shlex
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import typer

import rlx
from rlx_mlflow import database, uris
from rlx_mlflow.folders import find_runs
from rlx_mlflow.journal import Journal
from rlx_mlflow.location import store_of
from rlx_mlflow.process import QUIET, prepare_to_send

_HOST = "127.0.0.1"
_USUAL_PORT = 5000
_MOST_EXPERIMENTS = 10
_TRAINING_MENU = "workflowType=machine_learning"  # The UI's default menu is for language models.


def serve(paths: Sequence[Path], given_uri: str | None, given_port: int | None) -> None:
    """Serves until Ctrl-C or SIGTERM."""
    if given_uri is not None:
        if paths:
            raise rlx.InputError("give either runs or --uri: a run knows its own store")
        uris.check(given_uri, "--uri: ")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if not paths:
            if given_uri is None:
                _point_to_subfolders()
            _serve_store(uris.choose(given_uri), given_port)
        elif shared := _shared_store(folders := find_runs(paths)):
            _serve_store(shared[0], given_port, shared[1])
        else:
            _free_port(given_port)  # A mistake should not have to wait for the copy.
            typer.echo("No one store holds these runs, so this is a temporary copy of them as they are now.", err=True)
            prepare_to_send()
            from rlx_mlflow.gathering import gather

            with tempfile.TemporaryDirectory(prefix="rlx-ui-") as scratch:
                _serve_store(gather(folders, Path(scratch)), given_port)


def _point_to_subfolders() -> None:
    """A run logs to the store of the folder that it was started in."""
    others = [file.parent for depth in ("*", "*/*") for file in sorted(Path().glob(f"{depth}/runs/mlflow.db"))]
    if others:
        own = ["runs"] if any(Path("runs").glob("*/summary.json")) else []
        command = shlex.join(["rlx", "ui", *own, *map(str, others)])
        typer.echo(f"Runs that were started in subfolders have stores of their own. To see them: {command}", err=True)


def _shared_store(folders: Sequence[Path]) -> tuple[str, str | None] | None:
    """The store that holds all these runs, if one does, and its page that shows them."""
    journals = [Journal(folder) for folder in folders]
    try:
        starts = [journal.latest_start() for journal in journals]
    except OSError as error:
        raise rlx.InputError(f"cannot read {error.filename}: {error.strerror}") from None
    stores = {store_of(journal.run_folder, start) for journal, start in zip(journals, starts, strict=True) if start}
    if not all(starts) or len(stores) > 1:
        return None
    (uri,) = stores
    file = uris.database_file(uri)
    if file is None:
        return (uri, None) if all(journal.receipt(uris.public(uri)).run_id for journal in journals) else None
    runs = {journal.last_receipt().run_id or "": journal.run_folder.name for journal in journals}
    found = [database.experiment_of(file, run_id, name) for run_id, name in runs.items()]
    experiments = sorted(set(filter(None, found)))
    if len(runs) < len(journals) or not all(found) or len(experiments) > _MOST_EXPERIMENTS:
        return None
    only_these = f"attributes.run_id IN ({', '.join(map(repr, runs))})"
    return uri, f"{_page_of(experiments)}&searchFilter={quote(only_these)}"


def _serve_store(uri: str, given_port: int | None, page: str | None = None) -> None:
    if uri.startswith(("http:", "https:")):
        typer.echo(f"Runs go to a server that has its own UI: {uris.public(uri)}")
        return
    if file := uris.database_file(uri):
        if not file.is_file():
            raise rlx.InputError(
                f"there are no runs in {file}; name them as `rlx ui RUN...`, start it in the folder of `rlx run`, "
                "or give --uri"
            )
        try:
            database.follow_move(file)
        except sqlite3.Error as error:
            typer.echo(f"{file} has moved, and will list no artifacts until it can be written: {error}", err=True)
    port = _free_port(given_port)
    address = f"http://{_HOST}:{port}"
    environment = {
        **QUIET,
        **os.environ,
        "MLFLOW_BACKEND_STORE_URI": uri,  # Not an argument, since it may hold a password.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # Several more processes, none of use for training runs.
    }
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", _HOST, "--port", str(port), "--workers", "1"]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server:
        try:
            typer.echo(f"Starting MLflow on {uris.public(uri)}", err=True)
            while server.poll() is None and not _answers(address):
                time.sleep(0.2)
            if server.poll() is None:
                typer.echo(f"Open {address}/{page or _runs_page(address)}\nCtrl-C stops it.")
            server.wait()
        finally:
            server.terminate()
        log.seek(0)
        last_words = "\n".join(log.read().decode(errors="replace").splitlines()[-5:])
        raise rlx.RunError(f"the MLflow server stopped:\n{uris.scrub(last_words, uri)}")


def _free_port(given: int | None) -> int:
    for port in [given] if given else [_USUAL_PORT, 0]:
        with suppress(OSError), socket.create_server((_HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise rlx.InputError(f"--port: port {given} is in use or not allowed; choose another, or leave the option out")


def _fetch(url: str, body: dict[str, Any] | None = None) -> bytes:
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
        return bytes(response.read())


def _answers(address: str) -> bool:
    try:
        _fetch(f"{address}/health")
    except OSError:
        return False
    return True


def _runs_page(address: str) -> str:
    """The table of runs, across the experiments used last. The UI's front page shows none."""
    api = f"{address}/api/2.0/mlflow"
    experiments = json.loads(_fetch(f"{api}/experiments/search", {"max_results": 1000})).get("experiments", [])
    search = {"experiment_ids": [experiment["experiment_id"] for experiment in experiments], "max_results": 200}
    runs = json.loads(_fetch(f"{api}/runs/search", search)).get("runs", [])
    return _page_of(list(dict.fromkeys(run["info"]["experiment_id"] for run in runs))[:_MOST_EXPERIMENTS])


def _page_of(used: Sequence[str]) -> str:
    if len(used) > 1:
        return f"#/compare-experiments/s?{_TRAINING_MENU}&experiments=" + quote(json.dumps(used).replace(" ", ""))
    return f"#/experiments/{used[0]}/runs?{_TRAINING_MENU}" if used else f"#/experiments?{_TRAINING_MENU}"
