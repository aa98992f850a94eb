"""Opens an MLflow store, and finds or creates experiments and runs in it."""

import hashlib
import os
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException
from mlflow.utils.databricks_utils import get_databricks_host_creds
from mlflow.utils.rest_utils import http_request_safe

import rlx
from rlx_mlflow import _database, _uris
from rlx_mlflow._link import FOLDER_TAG, ID_TAG, Link

PARENT_TAG = "mlflow.parentRunId"
# Without this tag the UI opens an experiment on its pages for language models, which show no runs.
_TRAINING = {"mlflow.experimentKind": "custom_model_development"}


def open_store(uri: str) -> MlflowClient:
    """MLflow's set-up of a new file survives neither a second process nor a kill, so it runs on a locked draft."""
    if file := _uris.database_file(uri):
        file.parent.mkdir(parents=True, exist_ok=True)
        if _is_missing(file):
            with FileLock(file.with_name(f".{file.name}.lock")), tempfile.TemporaryDirectory(dir=file.parent) as drafts:
                if _is_missing(file):
                    MlflowClient(_uris.sqlite_uri(Path(drafts, "draft"))).search_experiments(max_results=1)
                    os.replace(Path(drafts, "draft"), file)
        _database.follow_move(file)
    return MlflowClient(uri)


def _is_missing(file: Path) -> bool:
    """SQLite leaves an empty file where it looked for one that had been deleted."""
    return not file.exists() or not file.stat().st_size


def runs_of(client: MlflowClient, link: Link) -> list[Run]:
    """The runs of this folder and of its copies, even if they were deleted."""
    experiments = []
    with suppress(MlflowException):  # The receipt finds a run whose experiment has since been renamed.
        experiments.append(client.get_run(link.receipt().get("run_id", "none")).info.experiment_id)
    query = f"tags.`{ID_TAG}` = '{link.id}'"
    runs = client.search_runs(experiments or [_experiment(client, link)], query, ViewType.ALL)
    return [run for run in runs if "rlx.abandoned" not in run.data.tags]


def create_run(client: MlflowClient, link: Link, start_time: int) -> Run:
    experiment, beside = _experiment(client, link), link.folder.parent
    tags = {ID_TAG: link.id, FOLDER_TAG: str(link.folder), "mlflow.source.name": "rlx", "mlflow.source.type": "LOCAL"}
    if link.parent:
        digest = hashlib.sha256(link.parent.encode()).hexdigest()  # It keeps the user's text out of the query.
        # MLflow has no way to create a run only once, so the runs of a sweep take turns.
        with FileLock(beside / ".mlflow.lock") if os.access(beside, os.W_OK) else nullcontext():
            found = list(client.search_runs([experiment], f"tags.`rlx.parent` = '{digest}'"))
            found = found or [client.create_run(experiment, start_time, {"rlx.parent": digest}, link.parent)]
        tags[PARENT_TAG] = found[0].info.run_id
    return client.create_run(experiment, start_time, tags, link.folder.name)


def _experiment(client: MlflowClient, link: Link) -> str:
    name, uri = link.experiment, client.tracking_uri
    if uri.startswith("databricks") and not name.startswith("/"):  # There, a name is a path in the workspace.
        me = http_request_safe(get_databricks_host_creds(uri), "/api/2.0/preview/scim/v2/Me", "GET").json()
        name = f"/Users/{me['userName']}/{name.replace('/', '_')}"
    if not (experiment := client.get_experiment_by_name(name)):
        # MLflow's own place for artifacts is under whichever folder the first process happens to run in.
        file = _uris.database_file(uri)
        try:
            return client.create_experiment(name, _database.artifact_folder(file).as_uri() if file else None, _TRAINING)
        except MlflowException:
            if not (experiment := client.get_experiment_by_name(name)):  # Another run may have been quicker.
                raise
    return require_active(client, experiment.experiment_id)


def require_active(client: MlflowClient, experiment: str) -> str:
    if client.get_experiment(experiment).lifecycle_stage != "active":
        raise rlx.RunError(f"its experiment was deleted; `mlflow experiments restore -x {experiment}` brings it back")
    return experiment
