"""Opens an MLflow store, and finds or creates experiments and runs in it."""

import hashlib
import os
import tempfile
from contextlib import nullcontext
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run, ViewType
from mlflow.exceptions import MlflowException
from mlflow.utils.databricks_utils import get_databricks_host_creds
from mlflow.utils.rest_utils import http_request, verify_rest_response

import rlx
from rlx_mlflow import database, migrations, ownership, uris
from rlx_mlflow.journal import Journal


class Store:
    """A tracking store that many runs may open at once."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._file = uris.database_file(uri)
        if self._file:
            # A pooled connection would go on with a file that has been deleted.
            os.environ.setdefault("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")
            _create_database(self._file)
            database.follow_move(self._file)
        self.client = MlflowClient(uri)

    def is_gone(self) -> bool:
        return self._file is not None and not _is_database(self._file)

    def find_run(self, journal: Journal) -> Run | None:
        """The journal's own run, even if it was deleted in the UI."""
        start = journal.starts()[-1]
        # The receipt finds a run whose experiment has since been renamed.
        last = self._get(journal.last_receipt().run_id)
        experiment = self.client.get_experiment_by_name(self._full_name(start["experiment"]))
        experiments = {
            *([last.info.experiment_id] if last else []),
            *([experiment.experiment_id] if experiment else []),
        }
        query = f"tags.`rlx.id` = '{start['id']}'"
        runs = self.client.search_runs(list(experiments), query, ViewType.ALL) if experiments else []
        own = [run for run in (last, *runs) if run and run.data.tags.get("rlx.id") == start["id"]]
        return ownership.own_run(
            journal, self._uri, [migrations.with_tags(self.client, run, journal, self._file) for run in own]
        )

    def abandon(self, journal: Journal) -> None:
        """Marks the run whose curves the folder has given up, so that nobody takes its score for the folder's."""
        run = self._get(journal.last_receipt().run_id)
        if run and run.info.lifecycle_stage == "active" and run.data.tags.get("rlx.id") != journal.first_id():
            owner = Path(run.data.tags.get(ownership.FOLDER, journal.run_folder))
            if owner == journal.run_folder or not owner.exists():
                self.client.set_tag(run.info.run_id, "rlx.abandoned", "true", synchronous=True)
                self.client.update_run(run.info.run_id, "KILLED", f"abandoned {journal.run_folder.name}")

    def take_over(self, run: Run, folder: Path) -> None:
        """Makes the run this folder's, and brings it back if it was deleted."""
        if run.info.lifecycle_stage != "active":
            _check_active(self.client.get_experiment(run.info.experiment_id))
            for each in (self._get(run.data.tags.get("mlflow.parentRunId")), run):
                if each and each.info.lifecycle_stage != "active":
                    self.client.restore_run(each.info.run_id)
        if run.data.tags.get(ownership.FOLDER) != str(folder):
            self.client.set_tag(run.info.run_id, ownership.FOLDER, str(folder), synchronous=True)

    def create_run(self, journal: Journal, experiment_name: str | None = None) -> Run:
        start, folder = journal.starts()[-1], journal.run_folder
        time = next(journal.read())[0]["time"]
        experiment = self._experiment(self._full_name(experiment_name or start["experiment"]))
        tags = {"rlx.id": start["id"], ownership.FOLDER: str(folder), ownership.SENT: "0"}
        tags |= {"mlflow.source.name": "rlx", "mlflow.source.type": "LOCAL"}
        if start["parent"] and not experiment_name:
            # MLflow has no way to create a run only once, so the runs of a sweep take turns.
            with FileLock(folder.parent / ".mlflow.lock") if os.access(folder.parent, os.W_OK) else nullcontext():
                tags["mlflow.parentRunId"] = self._parent(experiment, start["parent"], time)
        return self.client.create_run(experiment, time, tags, folder.name)

    def orphaned_artifacts(self, run_id: str | None) -> Path | None:
        """Where a run that the store has lost left its artifacts."""
        if self._file and run_id and not self._get(run_id):
            return migrations.orphaned_artifacts(self._file, run_id)
        return None

    def _get(self, run_id: str | None) -> Run | None:
        try:
            return self.client.get_run(run_id) if run_id else None
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def _full_name(self, name: str) -> str:
        """Databricks names an experiment by its path in the workspace. A plain name goes in the user's own folder."""
        if not self._uri.startswith("databricks") or name.startswith("/"):
            return name
        endpoint = "/api/2.0/preview/scim/v2/Me"
        response = http_request(get_databricks_host_creds(self._uri), endpoint, "GET")
        if response.status_code in (403, 404):
            raise rlx.RunError(
                "Databricks does not tell the user's folder; resume with an absolute path, such as "
                f"mlflow.experiment=/Users/YOU/{name}"
            )
        return f"/Users/{verify_rest_response(response, endpoint).json()['userName']}/{name.replace('/', '_')}"

    def _experiment(self, name: str) -> str:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            # MLflow's own default is under whichever folder the first process happens to run in.
            artifacts = database.artifact_folder(self._file).as_uri() if self._file else None
            try:
                return self.client.create_experiment(name, artifacts, database.TRAINING)
            except MlflowException:
                experiment = self.client.get_experiment_by_name(name)  # Another run may have been quicker.
                if experiment is None:
                    raise
        _check_active(experiment)
        return experiment.experiment_id

    def _parent(self, experiment: str, name: str, time: int) -> str:
        # Searching by digest keeps the user's text out of the query.
        digest = hashlib.sha256(name.encode()).hexdigest()
        if runs := self.client.search_runs([experiment], f"tags.`rlx.parent` = '{digest}'", ViewType.ACTIVE_ONLY, 1):
            return runs[0].info.run_id
        run_id = self.client.create_run(experiment, time, {"rlx.parent": digest}, name).info.run_id
        self.client.set_terminated(run_id)
        return run_id


def _check_active(experiment: Experiment) -> None:
    if experiment.lifecycle_stage != "active":
        raise rlx.RunError(
            f"the experiment {experiment.name!r} was deleted; with MLFLOW_TRACKING_URI set to this store, "
            f"`mlflow experiments restore -x {experiment.experiment_id}` brings it back"
        )


def _is_database(file: Path) -> bool:
    """SQLite leaves an empty file where it looked for one that had been deleted."""
    return file.exists() and file.stat().st_size > 0


def _create_database(file: Path) -> None:
    """MLflow's migrations survive neither a second process nor a kill, so they run on a draft, under a lock."""
    if _is_database(file):
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_name(f".{file.name}.lock")):
        if _is_database(file):
            return
        # MLflow migrates a path only once in a process, so each draft has a new one.
        with tempfile.TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as folder:
            draft = Path(folder, "draft")
            MlflowClient(uris.sqlite_uri(draft)).search_experiments(max_results=1)
            os.replace(draft, file)
