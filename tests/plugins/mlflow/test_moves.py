"""Runs and projects that are copied or moved, and those that earlier releases logged."""

import json
import shutil
from pathlib import Path

import pytest
from mlflow.entities import Metric

from tests.plugins.mlflow.stores import artifact, client_of, resume, runs_in, scores, train


@pytest.mark.parametrize("place", ["runs/0", "elsewhere/a"])
def test_a_copy_gets_its_own_run_with_its_history(sync, client, project, place):
    train()
    original = sync()
    shutil.copytree("runs/a", place)
    assert resume(project / place, 30).summary["mlflow"]["run_id"] is None
    copy = sync(place)
    assert (scores(client, original), scores(client, copy)) == ([0, 10, 20], [0, 10, 20, 30])
    assert (sync("runs/a"), sync(place), len(runs_in(client))) == (original, copy, 2)


def test_a_moved_run_keeps_its_own_even_beside_another_store(sync, client, project, empty_database, monkeypatch):
    train()
    original = sync()
    (other := project.with_name("other") / "runs").mkdir(parents=True)
    shutil.copy(empty_database, other / "mlflow.db")
    Path("runs/a").rename(other / "b")
    monkeypatch.chdir(other.parent)
    resume("b", 30)
    assert (sync(), scores(client, original)) == (original, [0, 10, 20, 30])


def test_copies_that_cannot_see_each_other_do_not_mix(sync, client):
    train()
    shutil.copytree("runs/a", "runs/b")
    resume("a", 30)
    original = sync("runs/a")
    Path("runs/a").rename("runs/c")
    resume("b", 30, "agent.slope=2")
    assert scores(client, sync("runs/b")) == [0, 10, 20, 60]
    assert (sync("runs/c"), scores(client, original)) == (original, [0, 10, 20, 30])


def test_a_new_run_in_the_place_of_a_deleted_one_is_another(sync):
    folder = train().folder
    first = sync()
    shutil.rmtree(folder)
    train()
    assert sync() != first


@pytest.mark.parametrize(("uri", "carry"), [("sqlite:///runs/mlflow.db", shutil.move), ("null", shutil.copytree)])
def test_a_project_takes_its_store_and_artifacts_along(sync, project, monkeypatch, uri, carry):
    train("a", f"mlflow.uri={uri}")
    original = sync()
    moved = Path(carry(project, project.with_name("moved #1")))
    monkeypatch.chdir(moved.parent)
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._artifact_repos_cache", {})  # As in a new process.
    resume(moved / "runs/a", 30)
    assert (sync(moved / "runs"), scores(client_of(moved), original)) == (original, [0, 10, 20, 30])
    assert [file.path for file in client_of(moved).list_artifacts(original)] == ["eval", "recipe.yaml", "resume1"]
    assert not list(project.rglob("resume1"))
    assert not Path("runs").exists()
    assert not project.exists() or scores(client_of(project), original) == [0, 10, 20]


def test_artifacts_stay_where_the_user_put_them(sync, client, project):
    place = project.parent / "chosen" / "mlflow-artifacts"
    experiment = client.create_experiment("toy", place.as_uri())
    train()
    assert sync() == sync()
    assert client.get_experiment(experiment).artifact_location == place.as_uri()
    assert list(place.rglob("recipe.yaml"))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_run_of_an_earlier_release_goes_on_in_its_mlflow_run(sync, client, project, release):
    folder = train("a", "mlflow.enabled=false").folder
    start = {"uri": client.tracking_uri, "id": "c149", "name": "a", "experiment": "old", "parent": None}
    tags = {"rlx.id": "c149"}
    if release == "0.2.0":
        start |= {"given": None, "folder": str(folder)}
        tags |= {"rlx.folder": str(folder), "rlx.sent": "512@1"}
    run_id = client.create_run(client.create_experiment("old", (project / "old").as_uri()), tags=tags).info.run_id
    client.log_batch(run_id, [Metric("eval/count/score", step, 1, step) for step in (0, 10)])
    events = [{"time": 1, "start": start, "prefix": "", "params": {}, "tags": {}, "status": "RUNNING"}]
    events += [{"time": 2, "step": 0, "metrics": {"eval/count/score": 0.0}}]
    (folder / "mlflow/outbox").mkdir(parents=True)
    (folder / "mlflow/outbox/unsent.gif").write_text("film")
    (folder / "mlflow/journal.jsonl").write_text("".join(f"\n{json.dumps(event)}\n" for event in events))

    assert (sync(), scores(client, run_id), artifact(client, run_id, "unsent.gif")) == (run_id, [0, 10, 20], "film")
    resume("a", 30, "mlflow.enabled=true")
    assert (sync(), scores(client, run_id)) == (run_id, [0, 10, 20, 30])
    assert (len(runs_in(client, "old")), runs_in(client)) == (1, [])
