"""Trains toy runs, and reads what a store holds of them."""

import json
from pathlib import Path

from mlflow import MlflowClient

import rlx


def client_of(project):
    return MlflowClient(f"sqlite:///{project}/runs/mlflow.db".replace("%", "%25"))


def train(name="a", *overrides, steps=20):
    return rlx.run("toy.yaml", [f"train.env_steps={steps}", *overrides], name and Path("runs", name))


def resume(run, steps, *overrides):
    return rlx.resume(Path("runs", run), [f"train.env_steps={steps}", *overrides], trust_code=True)


def runs_in(client, experiment="toy"):
    found = client.get_experiment_by_name(experiment)
    return client.search_runs([found.experiment_id]) if found else []


def scores(client, run_id):
    """In the order of their steps. A repeated point shows."""
    history = client.get_metric_history(run_id, "eval/count/score")
    return [point.value for point in sorted(history, key=lambda point: point.step)]


def artifact(client, run_id, name):
    return Path(client.download_artifacts(run_id, name)).read_text()


def edit_summary(folder, **changes):
    file = Path(folder, "summary.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
