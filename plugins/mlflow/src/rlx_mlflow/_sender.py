"""Sends runs to their stores: as `rlx sync`, and as a process beside a training run.

That is no thread because MLflow takes seconds of CPU to import, would share the interpreter's lock with training, and
cannot be stopped while it waits for a server.
"""

import logging
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import rlx
from rlx_mlflow import _uris
from rlx_mlflow._link import Link
from rlx_sweep import find_runs

_NOT_TAKEN = "is not taking this run, which waits in its folder"
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # Else the server fetches a price list of language models.
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",  # A pooled connection would go on with a file that was deleted.
}


def configure() -> None:
    """Call it before importing MLflow. The user's own variables win."""
    os.environ.update(_DEFAULTS | os.environ.copy())
    logging.disable()  # MLflow logs tracebacks of the errors that it raises.


def sync_runs(paths: list[Path]) -> None:
    """One run's fault does not hold up the others."""
    folders, faults = find_runs(paths), []
    configure()
    from rlx_mlflow._mirror import Mirror

    for folder in folders:
        if not (link := Link.read(folder)):
            print(f"{folder}: ran with MLflow turned off")
            continue
        uri = link.store()
        with link.lock() as has_ended:
            try:
                run_id = has_ended and Mirror(link, uri, restore=True).replay(has_ended)
                print(f"{folder}:", f"all in MLflow, as run {run_id}" if run_id else "is still sending by itself")
            except Exception as error:
                faults.append(f"{folder}: MLflow at {_uris.public(uri)} {_NOT_TAKEN}: {_uris.reason(error, uri)}")
    if faults:
        raise rlx.RunError("\n".join(faults))


def _follow(link: Link, uri: str) -> None:
    """Mirrors the run until standard input ends, as it does however the run ended."""
    from rlx_mlflow._mirror import Mirror

    ended = ThreadPoolExecutor().submit(os.read, 0, 1)
    mirror, failures = None, 0
    while True:
        has_ended = ended.done()
        try:
            mirror = mirror or Mirror(link, uri)
            mirror.replay(has_ended)
            news, failures = "is back, and has caught up" if failures else "", 0
        except Exception as error:
            news = "" if failures else f"{_NOT_TAKEN}: {_uris.reason(error, uri)}"
            mirror, failures = None, min(failures + 1, 20)
        if news:
            with suppress(OSError):  # The terminal may be gone.
                rlx.notify(f"MLflow at {link.uri} {news}")
        if has_ended and failures != 1:  # A first failure may be chance, such as a store that was just deleted.
            return
        wait([ended], timeout=2 + 2 * failures)


if __name__ == "__main__":
    # A scheduler signals every process of a job, and the run saves and ends after that.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    configure()
    if run := Link.read(Path(sys.argv[1])):
        with run.lock(wait=True):  # After a kill and a quick resume, the old sender may still be finishing.
            _follow(run, os.environ["MLFLOW_TRACKING_URI"])
