"""`rlx ui`: MLflow's own server, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import typer

import rlx
from rlx_mlflow import uris
from rlx_mlflow.process import QUIET

_HOST = "127.0.0.1"
_USUAL_PORT = 5000
_MOST_EXPERIMENTS = 10
_TRAINING_MENU = "workflowType=machine_learning"  # The UI's default menu is for language models.


def serve(given_uri: str | None, given_port: int | None) -> None:
    """Serves until Ctrl-C or SIGTERM."""
    if given_uri is not None:
        uris.check(given_uri, "--uri: ")
    uri = uris.choose(given_uri)
    if uri.startswith(("http:", "https:")):
        typer.echo(f"Runs go to a server that has its own UI: {uris.public(uri)}")
        return
    file = uris.database_file(uri)
    if file and not file.is_file():
        raise rlx.InputError(f"there are no runs in {file}; start `rlx ui` in the folder of `rlx run`, or give --uri")
    port = _free_port(given_port)
    address = f"http://{_HOST}:{port}"
    environment = {
        **QUIET,
        **os.environ,
        "MLFLOW_BACKEND_STORE_URI": uri,  # Not an argument, since it may hold a password.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # Several more processes, none of use for training runs.
    }
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", _HOST, "--port", str(port), "--workers", "1"]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server:
        try:
            typer.echo(f"Starting MLflow on {uris.public(uri)}", err=True)
            while server.poll() is None and not _answers(address):
                time.sleep(0.2)
            if server.poll() is None:
                typer.echo(f"Open {address}/{_runs_page(address)}\nCtrl-C stops it.")
            server.wait()
        except KeyboardInterrupt:
            return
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
    used = list(dict.fromkeys(run["info"]["experiment_id"] for run in runs))[:_MOST_EXPERIMENTS]
    if len(used) > 1:
        return f"#/compare-experiments/s?{_TRAINING_MENU}&experiments=" + quote(json.dumps(used).replace(" ", ""))
    return f"#/experiments/{used[0]}/runs?{_TRAINING_MENU}" if used else f"#/experiments?{_TRAINING_MENU}"
