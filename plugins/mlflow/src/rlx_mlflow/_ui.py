"""`rlx ui`: MLflow's own server on loopback, on a store that is kept up to date with the run folders."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import typer

import rlx
from rlx_mlflow import _database, _sender, _uris
from rlx_mlflow._link import FOLDER_TAG, ID_TAG, TEMPORARY, Link
from rlx_sweep import find_runs

_HOST = "127.0.0.1"
_START_SECONDS = 120


def serve(paths: Sequence[Path], given_uri: str | None, given_port: int | None) -> None:
    """Serves until Ctrl-C or SIGTERM."""
    if given_uri and paths:
        raise rlx.InputError("give either runs or --uri: a run knows its own store")
    port = _free_port(given_port)
    _sender.configure()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="rlx-ui-") as scratch:
        _wait_for_new_runs(paths or [Path("runs")])
        folders = find_runs(paths)
        links = list(filter(None, map(Link.read, folders)))
        if not paths:
            _serve(uri := _project_store(given_uri), port, lambda: _links_in(uri))
        elif len(links) == len(folders) and (shared := _shared_store(links)):
            _serve(shared, port, lambda: links, only=links)
        else:
            rlx.notify("no one store holds these runs, so this is a temporary copy, and your edits are not kept")
            links = [Link(folder.resolve(), uuid.uuid4().hex, TEMPORARY, "runs") for folder in folders]
            _serve(_uris.sqlite_uri(Path(scratch, "mlflow.db")), port, lambda: links, only=links)


def _wait_for_new_runs(paths: Sequence[Path]) -> None:
    """A run that has just begun has a lock, but no summary or no run in its SQLite store yet."""
    for lock in [lock for path in paths for depth in ("", "*/", "*/*/") for lock in path.glob(f"{depth}.lock")]:
        with suppress(OSError):  # A run that fails to start takes its folder away.
            while time.time() < lock.stat().st_mtime + _START_SECONDS:
                link = Link.read(lock.parent)
                is_unsent = link and _uris.database_file(link.uri) and not link.receipt()
                if lock.with_name("summary.json").exists() and not is_unsent:
                    break
                time.sleep(0.2)


def _shared_store(links: Sequence[Link]) -> str | None:
    uri, *others = {link.store() for link in links}
    file = _uris.database_file(uri)
    known = _database.tag_values(file, ID_TAG) if file else {link.id for link in links if link.receipt(uri)}
    return uri if not others and {link.id for link in links} <= known else None


def _project_store(given_uri: str | None) -> str:
    uri = _uris.choose(given_uri and _uris.check(given_uri, "--uri: "))
    if others := [file.parent for depth in ("*", "*/*") for file in sorted(Path().glob(f"{depth}/runs/mlflow.db"))]:
        command = shlex.join(["rlx", "ui", *(["runs"] if any(Path().glob("runs/*/")) else []), *map(str, others)])
        rlx.notify(f"runs that were started in subfolders have stores of their own. To see them: {command}")
    if (file := _uris.database_file(uri)) and not file.is_file():
        raise rlx.InputError(f"there are no runs in {file}; name them as `rlx ui RUN...`, or give --uri")
    return uri


def _links_in(uri: str) -> Iterable[Link]:
    folders = _database.tag_values(file, FOLDER_TAG) if (file := _uris.database_file(uri)) else ()
    return filter(None, (Link.read(Path(folder)) for folder in folders))


def _refresh(links: Iterable[Link], uri: str, tried: dict[Link, object]) -> None:
    """Sends what no sender does: a temporary copy, the end of a run that died, and the files of `rlx eval`."""
    from rlx_mlflow._mirror import Mirror

    for link in links:
        with link.lock() as has_ended:
            stamp = link.stamp()
            is_behind = has_ended and link.receipt(uri).get("stamp") != stamp
            if tried.get(link) != (stamp, has_ended) and (link.uri == TEMPORARY or (is_behind and link.store() == uri)):
                tried[link] = stamp, has_ended
                try:
                    Mirror(link, uri).replay(has_ended)
                except Exception as error:
                    rlx.notify(f"cannot show all of {link.folder}: {_uris.reason(error, uri)}")


def _serve(uri: str, port: int, links: Callable[[], Iterable[Link]], only: Sequence[Link] = ()) -> None:
    if uri.startswith(("http:", "https:")):
        typer.echo(f"Runs go to a server that has its own UI: {_uris.public(uri)}")
        return
    typer.echo(f"Starting MLflow on {_uris.public(uri)}", err=True)
    from rlx_mlflow import _labels, _store

    tried: dict[Link, object] = {}
    try:
        client = _store.open_store(uri)
    except Exception as error:
        raise rlx.RunError(f"cannot open {_uris.public(uri)}: {_uris.reason(error, uri)}") from None
    # The URI is no argument, since it may hold a password. Jobs take several more processes, of no use here.
    environment = {**os.environ, "MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", _HOST, "--port", str(port), "--workers", "1"]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server:
        try:
            _refresh(only, uri, tried)
            page = _labels.table_page(client, [link.receipt(uri).get("run_id") for link in only])
            while server.poll() is None:
                with suppress(OSError), socket.create_connection((_HOST, port)):
                    typer.echo(f"Open http://{_HOST}:{port}/{page}\nCtrl-C stops it.")
                    break
                time.sleep(0.2)
            while server.poll() is None:
                _refresh(links(), uri, tried)
                time.sleep(3)
        finally:
            server.terminate()
        log.seek(0)
        last_lines = "\n".join(log.read().decode(errors="replace").splitlines()[-5:])
        raise rlx.RunError(f"the MLflow server stopped:\n{_uris.scrub(last_lines, uri)}")


def _free_port(given: int | None) -> int:
    for port in [given] if given else [5000, 0]:
        with suppress(OSError), socket.create_server((_HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise rlx.InputError(f"--port: port {given} is in use or not allowed; choose another, or leave the option out")
