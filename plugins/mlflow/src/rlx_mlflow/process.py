"""Starts and stops the sender.

It is a process and not a thread because MLflow takes seconds of CPU to import, would share the interpreter's lock with
training, is set up through the environment, and cannot be stopped while it waits for a server.
"""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from rlx_mlflow.journal import Journal

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # Else the server fetches a price list of language models.
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}
"""Defaults for the environment of any process that imports MLflow. The user's own values win."""

# The sender has its own retries, which never give up while the run lasts.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "15", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
_FINISH_SECONDS = 120.0


def prepare_to_send() -> None:
    """Gives this process the sender's settings, for a command that sends by itself. Call it before importing MLflow."""
    os.environ.update({**QUIET, **_IMPATIENT, **os.environ})
    logging.disable()  # MLflow logs tracebacks of the errors that it raises.


class SenderProcess:
    """Delivers a journal as it grows, and passes what the user should know to `tell`."""

    def __init__(self, journal: Journal, uri: str, tell: Callable[[str], object]) -> None:
        self._process = subprocess.Popen(
            # -P: a file or folder named mlflow in the working folder must not stand in for the library.
            [sys.executable, "-P", "-m", "rlx_mlflow.sender", str(journal.run_folder)],
            # The URI may hold a password, and other users can read a command line.
            env={**QUIET, **_IMPATIENT, **os.environ, "MLFLOW_TRACKING_URI": uri, "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,  # Ctrl-C is for the run, which then has last words to send.
        )
        self._relay = threading.Thread(target=self._pass_on, args=(tell,), name="rlx-mlflow", daemon=True)
        self._relay.start()

    def _pass_on(self, tell: Callable[[str], object]) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                tell(line.decode(errors="replace").rstrip())
        if self._process.wait() > 0:
            tell(f"The MLflow sender failed; `{sys.executable} -c 'import mlflow'` may show why.")

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def finish(self, seconds: float | None = _FINISH_SECONDS) -> None:
        """Waits for one last attempt at what is left."""
        assert self._process.stdin
        if not self._process.stdin.closed:
            # Closing alone would go unnoticed if a forked env held a copy of the pipe.
            with suppress(OSError), self._process.stdin as pipe:
                pipe.write(b"\n")
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
        finally:
            self._process.kill()
            self._process.wait()
            self._relay.join()
