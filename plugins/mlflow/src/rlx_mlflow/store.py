"""Opens an MLflow store, and finds or creates experiments and runs in it."""

import hashlib
import os
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import ViewType
from mlflow.exceptions import MlflowException

from rlx_mlflow import uris
from rlx_mlflow.journal import Event

# Without this tag the UI opens an experiment on its pages for language models, which show no runs.
_TRAINING = {"mlflow.experimentKind": "custom_model_development"}


class Store:
    """A tracking store that many runs may open at once."""

    def __init__(self, uri: str) -> None:
        self._file = uris.database_file(uri)
        if self._file:
            _create_database(self._file)
        self.client = MlflowClient(uri)

    def open_run(self, start: Event, time: int, shared_folder: Path) -> str:
        """The ID of the run that a journal's `start` describes. Asking twice creates it once."""
        experiment = self._experiment(start["experiment"])
        if run_id := self._find(experiment, "rlx.id", start["id"]):
            return run_id
        tags = {"rlx.id": start["id"], "mlflow.source.name": "rlx", "mlflow.source.type": "LOCAL"}
        if start["parent"]:
            # MLflow has no way to create a run only once, so the runs of a sweep take turns.
            with FileLock(shared_folder / ".mlflow.lock"):
                tags["mlflow.parentRunId"] = self._parent(experiment, start["parent"], time)
        return self.client.create_run(experiment, time, tags, start["name"]).info.run_id

    def _experiment(self, name: str) -> str:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            # MLflow's own default is under whichever folder the first process happens to run in.
            artifacts = self._file.with_name(f"{self._file.stem}-artifacts").as_uri() if self._file else None
            try:
                return self.client.create_experiment(name, artifacts, _TRAINING)
            except MlflowException:
                experiment = self.client.get_experiment_by_name(name)  # Another run may have been quicker.
                if experiment is None:
                    raise
        if experiment.lifecycle_stage != "active":
            raise MlflowException(f"the experiment {name!r} was deleted; restore it with `mlflow experiments restore`")
        return experiment.experiment_id

    def _parent(self, experiment: str, name: str, time: int) -> str:
        # Searching by digest keeps the user's text out of the query.
        digest = hashlib.sha256(name.encode()).hexdigest()
        run_id = self._find(experiment, "rlx.parent", digest)
        if run_id is None:
            run_id = self.client.create_run(experiment, time, {"rlx.parent": digest}, name).info.run_id
            self.client.set_terminated(run_id)
        return run_id

    def _find(self, experiment: str, tag: str, digits: str) -> str | None:
        runs = self.client.search_runs([experiment], f"tags.`{tag}` = '{digits}'", ViewType.ACTIVE_ONLY, 1)
        return runs[0].info.run_id if runs else None


def _create_database(file: Path) -> None:
    """MLflow's migrations survive neither a second process nor a kill, so they run on a draft, under a lock."""
    if file.exists():
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_name(f".{file.name}.lock")):
        if file.exists():
            return
        draft = file.with_name(f".{file.name}.draft")
        draft.unlink(missing_ok=True)
        MlflowClient(uris.sqlite_uri(draft)).search_experiments(max_results=1)
        os.replace(draft, file)
