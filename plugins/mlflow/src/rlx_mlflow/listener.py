"""The listener, which writes a run's events to its journal for the sender to deliver."""

import logging
import os
import shlex
import sys
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import rlx
from rlx_mlflow import text, uris
from rlx_mlflow.journal import STATUS, Event, Journal
from rlx_mlflow.location import store_of
from rlx_mlflow.process import SenderProcess
from rlx_mlflow.settings import MlflowSettings

_log = logging.getLogger("rlx.mlflow")


class MlflowListener(rlx.Listener):
    """Logs a run to MLflow."""

    Settings = MlflowSettings

    def __init__(self, settings: MlflowSettings, run: rlx.RunInfo) -> None:
        self._sender: SenderProcess | None = None
        self._journal = Journal(run.folder)
        self._previous = run.previous or {}
        self._resumed_at = sys.maxsize if run.resumed_at is None else run.resumed_at
        self._ahead: dict[tuple[str, int], float] = {}
        """The points that were logged after the checkpoint from which the run goes on, by metric and step."""
        self._last_step: dict[str, int] = {}
        self._warned = False
        if not settings.enabled or os.environ.get("RLX_MLFLOW", "").lower() in ("0", "false", "no", "off"):
            return

        starts, params = self._recall()
        earlier = starts[-1] if starts else {}
        self._uri = store_of(self._journal.run_folder, earlier or None, settings.uri)
        file = uris.database_file(self._uri)
        if file and file.is_dir():
            raise rlx.InputError(f"mlflow.uri: {file} is a folder; name a file, such as {file / 'mlflow.db'}")
        experiment = settings.experiment or earlier.get("experiment") or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        start = {
            "uri": uris.public(self._uri),
            "given": settings.uri and uris.public(settings.uri),
            "folder": str(self._journal.run_folder),
            "id": earlier.get("id") or uuid.uuid4().hex,
            "name": run.folder.name,
            "experiment": experiment or run.name,
            "parent": settings.parent,
        }
        self._journal.folder.mkdir(parents=True, exist_ok=True)
        self._begin(run, start, len(starts), params)
        self._sender = SenderProcess(self._journal, self._uri, _log.warning)

    def _recall(self) -> tuple[list[Event], dict[str, str]]:
        """Reads what was logged before a resume: the starts, the parameters in force and each metric's last step."""
        starts, params = [], {}
        for event, _ in self._journal.read():
            if "start" in event:
                starts.append(event["start"])
                params.update(event["params"])
            for name, value in event.get("metrics", {}).items():
                self._last_step[name] = event["step"]
                if event["step"] > self._resumed_at and not name.startswith("speed/"):
                    self._ahead[name, event["step"]] = value
        return starts, params

    def _begin(self, run: rlx.RunInfo, start: Event, resumes: int, logged: Mapping[str, str]) -> None:
        params = text.as_params(run.recipe)
        tags = {f"rlx.{key}": text.as_value(value) for key, value in run.provenance.items()}
        if not resumes and "git_commit" in run.provenance:
            tags["mlflow.source.git.commit"] = run.provenance["git_commit"]
        # MLflow never changes a parameter, so what a resume changes goes under new keys.
        prefix = f"resume{resumes}/" if resumes else ""
        if resumes:
            tags["rlx.step"] = str(run.resumed_at or 0)
        changed = {key: value for key, value in params.items() if logged.get(key) != value}
        self._write({"start": start, "prefix": prefix, "params": changed, "tags": tags, "status": "RUNNING"})
        with self._tolerating_the_disk():
            # The folder's own file, so that the artifact can be given to `rlx run` as it is.
            self._journal.stage(f"{prefix}recipe.yaml", (run.folder / "recipe.yaml").read_bytes())

    def on_metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        if not self._sender:
            return
        # After a kill the run repeats the steps since its checkpoint, usually with the same values.
        if self._ahead and not self._repeats(step, metrics):
            self._begin_anew()
            return
        new = {name: float(value) for name, value in metrics.items() if step > self._last_step.get(name, -1)}
        if new:
            self._last_step.update(dict.fromkeys(new, step))
            self._write({"step": int(step), "metrics": new})

    def _repeats(self, step: int, metrics: Mapping[str, float]) -> bool:
        # As text, so that NaN equals NaN.
        return all(
            repr(self._ahead.pop((name, step), None)) == repr(float(value))
            for name, value in metrics.items()
            if not name.startswith("speed/") and step <= self._last_step.get(name, -1)
        )

    def _begin_anew(self) -> None:
        """MLflow cannot take points back, so the run goes on as a new one, with the curves in its folder."""
        self._ahead, self._last_step = {}, {}
        with self._tolerating_the_disk():
            self._journal.begin_anew(rlx.load(self._journal.run_folder).history(), self._resumed_at)

    def on_evaluation(self, step: int, evaluator: str, evaluation: rlx.Evaluation) -> None:
        if not self._sender:
            return
        folder = f"eval/{text.as_file_name(evaluator)}/{step:012d}"
        with self._tolerating_the_disk():
            if evaluation.table:
                self._journal.stage(f"{folder}/table.csv", text.as_csv(evaluation.table))
            for name, content in evaluation.files.items():
                self._journal.stage(f"{folder}/{text.as_file_name(name)}", content)

    def on_end(self, status: str) -> None:
        if not self._sender:
            return
        if status == "finished" and self._ahead:
            self._begin_anew()
        self._write({"status": STATUS[status]})
        if not self._sender.is_alive():
            self._sender.finish()
            self._sender = SenderProcess(self._journal, self._uri, _log.warning)
        self._sender.finish()

    def close(self) -> None:
        if self._sender:
            self._sender.finish()

    def summary(self) -> Mapping[str, Any]:
        if not self._sender:
            return self._previous
        uri = uris.public(self._uri)
        return {"uri": uri, "run_id": self._journal.receipt(uri).run_id}

    def next_steps(self) -> Mapping[str, str]:
        if not self._sender:
            return {}
        folder = shlex.quote(str(self._journal.run_folder))
        if not self._journal.is_sent(uris.public(self._uri)):
            return {f"rlx sync {folder}": "send what MLflow has not yet received"}
        # A bare `rlx ui` opens the store of whichever folder it is typed in.
        return {f"rlx ui {folder}": "see the curves in MLflow"}

    def _write(self, event: Event) -> None:
        with self._tolerating_the_disk():
            self._journal.append({"time": time.time_ns() // 1_000_000, **event})

    @contextmanager
    def _tolerating_the_disk(self) -> Iterator[None]:
        """A lost log line is no reason to lose the training since the last checkpoint."""
        try:
            yield
        except (OSError, rlx.RunError) as error:
            if not self._warned:
                _log.warning(f"MLflow will miss part of this run: {error}")
            self._warned = True
