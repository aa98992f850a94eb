"""What the UI's table of runs shows: their status and duration, and names and columns that tell them apart."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from rlx_mlflow._link import FOLDER_TAG
from rlx_mlflow._store import PARENT_TAG

_GENERATED = re.compile(r"-(\d{8}-\d{6}(-\d+)?|[0-9a-f]{10})$")  # How the names end that no user chose.


def set_status(client: MlflowClient, run: Run, status: str, summary: Mapping[str, Any]) -> None:
    """Also updates the run's parent, and the names of the runs beside it."""
    run_id, parent = run.info.run_id, run.data.tags.get(PARENT_TAG)
    if status == "RUNNING":
        client.update_run(run_id, status)
    else:  # The duration is then the time of training, without the pauses between resumes.
        client.set_terminated(run_id, status, run.info.start_time + int(1000 * summary.get("seconds", 0)))
    if "error" in summary:
        client.set_tag(run_id, "rlx.error", summary["error"][:5000], synchronous=True)
    elif run.data.tags.pop("rlx.error", None):
        client.delete_tag(run_id, "rlx.error")

    query = f"tags.`{PARENT_TAG}` = '{parent}'" if parent else ""
    found = _mirrors(client.search_runs([run.info.experiment_id], query, max_results=100))
    runs = [other for other in found if other.data.tags.get(PARENT_TAG) == parent]
    with suppress(MlflowException):  # The others may be deleted, or belong to another user.
        if parent:
            statuses = {status, *(other.info.status for other in runs)}
            worst = next(each for each in ("RUNNING", "FAILED", "KILLED", "FINISHED") if each in statuses)
            client.update_run(parent, worst) if worst == "RUNNING" else client.set_terminated(parent, worst)
        for other in runs:
            _rename(client, other, runs)


def _mirrors(runs: Sequence[Run]) -> list[Run]:
    """Without the parents of sweeps, and without abandoned runs."""
    return [run for run in runs if FOLDER_TAG in run.data.tags and "rlx.abandoned" not in run.data.tags]


def _unusual_settings(run: Run, runs: Sequence[Run]) -> list[str]:
    """The keys that all have, and in which this run differs from at least half. Types come first, and the seed last."""
    values = {key: [other.data.params.get(key) for other in runs if other.data.params] for key in run.data.params}
    keys = [key for key, own in values.items() if None not in own and 2 * own.count(run.data.params[key]) <= len(own)]
    return sorted(keys, key=lambda key: (not key.endswith(".type"), key == "seed", key))


def _rename(client: MlflowClient, run: Run, runs: Sequence[Run]) -> None:
    """About 22 characters of a name are shown, so what differs comes first. A name that the user gave stays."""
    folder, old = PurePath(run.data.tags[FOLDER_TAG]).name, run.info.run_name or ""
    if (end := _GENERATED.search(folder)) and (old == folder or old.endswith(f" ({end[1]})")):
        shown = [f"{key.split('.', 1)[-1]}={run.data.params[key][-24:]}" for key in _unusual_settings(run, runs)[:4]]
        if (name := f"{' '.join(shown)} ({end[1]})" if shown else folder) != old:
            client.set_tag(run.info.run_id, "mlflow.runName", name, synchronous=True)


def table_page(client: MlflowClient, run_ids: Sequence[str | None]) -> str:
    """The page of these runs, or else of the latest. An address cannot choose columns, so this saves a view."""
    # An empty filter replaces the one that the browser remembers. A view has room for about 100 ids.
    only = f"attributes.run_id IN ({', '.join(map(repr, run_ids))})" if all(run_ids) and 0 < len(run_ids) < 100 else ""
    found = client.search_runs([each.experiment_id for each in client.search_experiments()], only, max_results=100)
    runs = _mirrors(found)
    scores = dict.fromkeys(f"metrics.`{run.data.tags['rlx.score']}`" for run in runs if "rlx.score" in run.data.tags)
    settings = dict.fromkeys(f"params.`{key}`" for run in runs for key in _unusual_settings(run, runs))
    view = {"searchFilter": only, "selectedColumns": [*list(scores)[:3], *list(settings)[:5], "tags.`rlx.error`"]}
    experiments = list(dict.fromkeys(run.info.experiment_id for run in found))[:10] or ["0"]
    name, query = "rlx-chosen" if only else "rlx", f"searchFilter={quote(only)}"
    with suppress(MlflowException):  # The store may be read-only.
        for experiment in experiments:
            client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{name}", json.dumps(view))
        query = f"viewStateShareKey={name}"
    query += "&workflowType=machine_learning"  # The UI's default menu is for language models.
    if len(experiments) > 1:
        return f"#/compare-experiments/s?{query}&experiments={quote(json.dumps(experiments))}"
    return f"#/experiments/{experiments[0]}/runs?{query}"
