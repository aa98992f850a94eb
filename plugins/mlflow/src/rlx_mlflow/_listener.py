"""The listener, which links a run to a store, and has the sender mirror the run's folder for as long as it trains."""

import os
import shlex
import subprocess
import sys
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import rlx
from rlx_mlflow import _uris
from rlx_mlflow._link import Link
from rlx_mlflow.settings import MlflowSettings
from rlx_sweep import sweep_of

_FINISH_SECONDS = 120


class MlflowListener(rlx.Listener):
    """Logs a run to MLflow."""

    Settings = MlflowSettings

    def __init__(self, settings: MlflowSettings, run: rlx.RunInfo) -> None:
        self._sender: subprocess.Popen[bytes] | None = None
        self._previous = run.previous or {}
        if not settings.enabled or os.environ.get("RLX_MLFLOW", "").lower() in ("0", "false", "no", "off"):
            return
        old, given = Link.read(run.folder), settings.uri and _uris.public(settings.uri)
        # A path that the recipe has had all along names the same store, from any working folder and after a move.
        stays = old and (not given or (given == old.given and _uris.database_file(given)))
        self._uri = old.store() if old and stays else _uris.choose(settings.uri)
        if (file := _uris.database_file(self._uri)) and file.is_dir():
            raise rlx.InputError(f"mlflow.uri: {file} is a folder; name a file, such as {file / 'mlflow.db'}")
        usual = old.experiment if old else os.environ.get("MLFLOW_EXPERIMENT_NAME") or run.name
        link_id, resumes = (old.id, old.resumes + 1) if old else (uuid.uuid4().hex, 0)
        experiment, parent = settings.experiment or usual, settings.parent or sweep_of(run.folder)
        self._link = Link(run.folder, link_id, _uris.public(self._uri), experiment, parent, given, resumes)
        self._link.write()
        for path in sorted(run.folder.glob("mlflow/sent/eval/*/[0-9]*/")):
            if int(path.name) > (run.resumed_at or 0):  # The run has gone back to before this evaluation.
                os.renames(path, run.folder / f"mlflow/abandoned-{uuid.uuid4().hex[:8]}/{path.parent.name}/{path.name}")
        self._sender = subprocess.Popen(
            # -P: a file or folder named mlflow in the working folder must not stand in for the library.
            [sys.executable, "-P", "-Wignore", "-m", "rlx_mlflow._sender", run.folder],
            # The URI may hold a password, and other users can read a command line.
            env={**os.environ, "MLFLOW_TRACKING_URI": self._uri, "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the run, whose end must still be sent.
        )

    def on_evaluation(self, step: int, evaluator: str, evaluation: rlx.Evaluation) -> None:
        """The run's folder has only the last evaluation's files, so the earlier ones are kept here."""
        if not self._sender:
            return
        for name in [*evaluation.files, *(["table.csv"] if evaluation.table else [])]:
            file = self._link.folder / "evaluations" / evaluator / Path(name).name
            (kept := self._link.folder / f"mlflow/sent/eval/{evaluator}/{step:012d}").mkdir(parents=True, exist_ok=True)
            rlx.replace_file(kept / file.name, file.read_bytes())

    def on_end(self, status: str) -> None:
        if self._sender:
            with suppress(subprocess.TimeoutExpired):
                # Closing the pipe alone would go unnoticed if a forked env held a copy of it.
                self._sender.communicate(b"\n", _FINISH_SECONDS)

    def close(self) -> None:
        if self._sender:
            self._sender.kill()
            self._sender.wait()

    def summary(self) -> Mapping[str, Any]:
        if not self._sender:
            return self._previous
        return {"uri": self._link.uri, "run_id": self._link.receipt(self._uri).get("run_id")}

    def next_steps(self) -> Mapping[str, str]:
        if not self._sender:
            return {}
        folder = shlex.quote(str(self._link.folder))
        if self._link.receipt(self._uri).get("stamp") != self._link.stamp():
            return {f"rlx sync {folder}": "send what MLflow has not yet received"}
        return {f"rlx ui {folder}": "see the curves in MLflow"}
