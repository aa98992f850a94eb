"""Runs and projects that are copied or moved."""

import json
import shutil
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.tracking._tracking_service import utils

from rlx_mlflow.sync import sync_runs
from rlx_mlflow.uris import sqlite_uri
from tests.plugins.mlflow.logging_here import artifact, as_release_0_1_0, points


@pytest.fixture
def train(listen):
    def train(folder, step, **settings):
        """Logs one point, and gives the store and the run that took it."""
        listener = listen(folder, **settings)
        listener.on_metrics(step, {"loss": 1.0})
        listener.on_end("finished")
        client = MlflowClient(listener.summary()["uri"])
        return client, client.get_run(listener.summary()["run_id"])

    return train


def steps(logged):
    return [step for step, _ in points(*logged, "loss")]


def run_id(logged):
    return logged[1].info.run_id


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("place", ["runs/b", "elsewhere/a"])
def test_a_copy_gets_its_own_run_with_its_history(train, project, place, old):
    original = train("a", 1)
    if old:
        as_release_0_1_0("runs/a", *original)
    shutil.copytree("runs/a", place)
    copy = train(project / place, 2)
    assert (steps(original), steps(copy)) == ([1], [1, 2])
    assert copy[1].info.run_name == Path(place).name
    assert old or artifact(*copy, "recipe.yaml")
    assert run_id(train("a", 3)) == run_id(original)
    assert run_id(train(project / place, 4)) == run_id(copy)
    assert (steps(original), steps(copy)) == ([1, 3], [1, 2, 4])


def test_a_copy_never_names_the_originals_run(train, listen):
    train("a", 1)
    shutil.copytree("runs/a", "runs/b")
    assert listen("b").summary()["run_id"] is None


@pytest.mark.parametrize("old", [False, True])
def test_a_moved_run_keeps_its_own_even_beside_another_store(train, project, empty_database, monkeypatch, old):
    original = train("a", 1)
    if old:
        as_release_0_1_0("runs/a", *original)
    (other := project.with_name("other") / "runs").mkdir(parents=True)
    shutil.copy(empty_database, other / "mlflow.db")
    Path("runs/a").rename(other / "b")
    monkeypatch.chdir(other.parent)
    assert run_id(train("b", 2)) == run_id(original)
    assert steps(original) == [1, 2]


def test_copies_that_cannot_see_each_other_do_not_mix(train):
    original = train("a", 1)
    shutil.copytree("runs/a", "runs/b")
    train("a", 2)
    Path("runs/a").rename("runs/c")
    assert steps(train("b", 3)) == [1, 3]
    assert run_id(train("c", 4)) == run_id(original)
    assert steps(original) == [1, 2, 4]


@pytest.mark.usefixtures("command_here")
def test_sync_gives_a_copy_its_own_run_once(train, client):
    _, run = train("b", 1)
    shutil.copytree("runs/b", "runs/a")
    for _ in range(2):
        sync_runs([Path("runs")])
    assert sorted(found.info.run_name for found in client.search_runs([run.info.experiment_id])) == ["a", "b"]
    assert json.loads(Path("runs/b/mlflow/receipt.json").read_text())["run_id"] == run.info.run_id


@pytest.mark.parametrize("uri", ["default", "relative", "absolute", "of 0.1.0"])
def test_a_moved_project_keeps_its_store_and_artifacts(train, project, monkeypatch, uri):
    given = {"relative": "sqlite:///runs/mlflow.db", "absolute": sqlite_uri(project / "runs/mlflow.db")}.get(uri)
    original = train("a", 1, uri=given)
    if uri == "of 0.1.0":
        as_release_0_1_0("runs/a", *original)
    moved = project.rename(project.with_name("moved #1"))
    monkeypatch.chdir(moved.parent)
    utils._artifact_repos_cache.clear()
    resumed = train(moved / "runs/a", 2, uri=given)
    assert run_id(resumed) == run_id(original)
    assert steps(resumed) == [1, 2]
    assert artifact(*resumed, "recipe.yaml") == artifact(*resumed, "resume1/recipe.yaml")
    monkeypatch.chdir(moved)
    train("new", 1)
    assert list(moved.parent.iterdir()) == [moved]


def test_a_copied_project_leaves_the_original_alone(train, project, monkeypatch):
    original = train("a", 1)
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    utils._artifact_repos_cache.clear()
    copy = train("a", 2)
    assert run_id(copy) == run_id(original)
    assert (steps(original), steps(copy)) == ([1], [1, 2])
    assert not list(project.rglob("resume1"))


def test_artifacts_stay_where_the_user_put_them(train, client, project):
    place = (project.parent / "unmounted" / "mlflow-artifacts").as_uri()
    experiment = client.create_experiment("theirs", place)
    train("a", 1)
    assert client.get_experiment(experiment).artifact_location == place
