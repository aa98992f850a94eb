"""The listener and the sender against a real SQLite store. The sender runs in this process, to save its start-up."""

import csv
import io
import json
import math
import shlex

import pytest

import rlx
from rlx_mlflow.journal import Journal
from tests.plugins.mlflow.logging_here import RECIPE, artifact, end, points


def test_a_run_arrives_whole(listen, client, project):
    listener = listen()
    listener.on_metrics(0, {"eval/tracking/emd": 2.0})
    listener.on_metrics(64, {"train/loss": 0.5, "train/broken": math.nan})
    listener.on_metrics(64, {"eval/tracking/emd": 1.0})
    table = [{"item": "=1+1", "emd": -0.5}, {"item": 'walk, "fast"', "emd": 1.5, "priority": 0.25}]
    listener.on_evaluation(64, "tracking", rlx.Evaluation(metrics={}, table=table, files={"walk.mp4": b"film"}))
    run = end(listener, client)

    assert (run.info.status, run.info.run_name) == ("FINISHED", "one")
    assert client.get_experiment(run.info.experiment_id).name == "toy"
    assert run.data.params == {
        "name": "toy",
        "seed": "3",
        "agent.type": "fb",
        "agent.lr": "0.0003",
        "agent.layers": "[8, 8]",
        "agent.tied": "true",
    }
    assert run.data.tags["rlx.git"] == "abc123"
    assert points(client, run, "eval/tracking/emd") == [(0, 2.0), (64, 1.0)]
    assert math.isnan(run.data.metrics["train/broken"])
    assert json.loads(artifact(client, run, "recipe.yaml")) == RECIPE
    assert artifact(client, run, "eval/tracking/000000000064/walk.mp4") == b"film"
    assert list(csv.reader(io.StringIO(artifact(client, run, "eval/tracking/000000000064/table.csv").decode()))) == [
        ["item", "emd", "priority"],
        ["'=1+1", "-0.5", ""],
        ['walk, "fast"', "1.5", "0.25"],
    ]
    assert list((project / "runs" / "mlflow-artifacts").rglob("walk.mp4"))
    assert list(listener.next_steps()) == [shlex.join(["rlx", "ui", str(project / "runs" / "one")])]


@pytest.mark.parametrize(("status", "expected"), [("interrupted", "KILLED"), ("failed", "FAILED")])
def test_how_a_run_ended(listen, client, status, expected):
    assert end(listen(), client, status).info.status == expected


def test_more_than_fits_in_one_request(listen, client):
    listener = listen(recipe={**RECIPE, "wide": {f"k{i}": i for i in range(230)}, "long": "x" * 7000})
    for step in range(400):
        listener.on_metrics(step, {"train/a": step, "train/b": 0.0, "train/c": 0.0})
    run = end(listener, client)
    assert points(client, run, "train/a") == [(step, step) for step in range(400)]
    assert run.data.params["wide.k229"] == "229"
    assert len(run.data.params["long"]) == 6000


def test_resume_after_a_kill_repeats_no_point_and_keeps_both_values_of_a_parameter(listen, client, project):
    killed = listen()
    for step in (10, 20, 30):
        killed.on_metrics(step, {"train/loss": 1.0})
    killed.close()
    assert client.get_run(killed.summary()["run_id"]).info.status == "KILLED"
    with Journal(project / "runs" / "one").file.open("ab") as file:
        file.write(b'\n{"time": 1, "step": 40, "metrics": {"train/loss": 1.0}')

    changed = {**RECIPE, "agent": {**RECIPE["agent"], "lr": 0.1}}
    resumed = listen(recipe=changed, resumed_at=10)
    for step in (20, 30, 40):
        resumed.on_metrics(step, {"train/loss": 1.0 + (step == 40), "train/new": 5.0})
    end(resumed, client)
    run = end(listen(recipe=changed, resumed_at=40), client)

    assert run.info.run_id == killed.summary()["run_id"]
    assert run.info.status == "FINISHED"
    assert points(client, run, "train/loss") == [(10, 1.0), (20, 1.0), (30, 1.0), (40, 2.0)]
    assert points(client, run, "train/new") == [(20, 5.0), (30, 5.0), (40, 5.0)]
    assert run.data.params["agent.lr"] == "0.0003"
    assert {key: value for key, value in run.data.params.items() if "/" in key} == {"resume1/agent.lr": "0.1"}
    assert run.data.tags["resume1/rlx.step"] == "10"
    assert json.loads(artifact(client, run, "resume1/recipe.yaml")) == changed


@pytest.mark.parametrize("again", [{20: 7.0, 30: 8.0}, {15: 7.0}, {20: 2.0}])
def test_a_resume_that_leaves_its_curve_goes_on_as_a_new_run(again, listen, client, project):
    first = listen()
    for step in (10, 20, 30):
        first.on_metrics(step, {"eval/a/score": step / 10})
    first.on_evaluation(30, "a", rlx.Evaluation(metrics={}, files={"old.gif": b"x"}))
    old = end(first, client)

    resumed, curve = listen(resumed_at=10), {10: 1.0}
    for step, score in again.items():
        curve[step] = score
        rows = [json.dumps({"step": step, "eval/a/score": score}) + "\n" for step, score in curve.items()]
        (project / "runs/one/metrics.jsonl").write_text("".join(rows))
        resumed.on_metrics(step, {"eval/a/score": score})
    run = end(resumed, client)

    assert points(client, run, "eval/a/score") == list(curve.items())
    assert (run.info.status, run.data.params["seed"]) == ("FINISHED", "3")
    assert not client.list_artifacts(run.info.run_id, "eval")
    old = client.get_run(old.info.run_id)
    assert (old.info.status, old.info.run_name) == ("KILLED", "abandoned one")


def test_a_lost_receipt_repeats_neither_the_run_nor_a_point(listen, client, project):
    listener = listen()
    listener.on_metrics(1, {"train/loss": 1.0})
    run = end(listener, client)
    (project / "runs" / "one" / "mlflow" / "receipt.json").unlink()
    listener.close()
    assert [found.info.run_id for found in client.search_runs([run.info.experiment_id])] == [run.info.run_id]
    assert points(client, run, "train/loss") == [(1, 1.0)]


def test_a_resume_from_another_folder_stays_in_its_store(listen, client, project, monkeypatch, tmp_path):
    first = end(listen(), client)
    monkeypatch.chdir(tmp_path)
    assert end(listen(project / "runs" / "one", resumed_at=0), client).info.run_id == first.info.run_id
    assert not (tmp_path / "runs").exists()


def test_odd_names_stay_text_and_runs_nest_by_parent(listen, client, project):
    odd = "=it's [a] \"x\" `y` ' or 1=1 --"
    runs = []
    for folder, parent in [("a", odd), ("b", odd), ("c", "other")]:
        listener = listen(folder, experiment=odd, parent=parent)
        listener.on_metrics(1, {"eval/[a]/x": 1.0, "eval/(a)/x": 2.0, "../up": 3.0})
        listener.on_evaluation(1, "../..", rlx.Evaluation(metrics={}, files={"../../../escape.gif": b"x"}))
        runs.append(end(listener, client))

    parents = [run.data.tags["mlflow.parentRunId"] for run in runs]
    assert parents[0] == parents[1] != parents[2]
    assert client.get_run(parents[0]).info.run_name == odd
    assert client.get_experiment(runs[0].info.experiment_id).name == odd
    assert sorted(runs[0].data.metrics.values()) == [1.0, 2.0, 3.0]
    gifs = list(project.parent.rglob("*.gif"))
    assert len(gifs) == 6
    assert all("eval" in gif.parts and {"mlflow-artifacts", "sent"} & set(gif.parts) for gif in gifs)


@pytest.mark.parametrize("switch", ["setting", "environment"])
def test_turned_off_it_leaves_no_trace(listen, project, monkeypatch, switch):
    if switch == "environment":
        monkeypatch.setenv("RLX_MLFLOW", "0")
    listener = listen(enabled=switch != "setting")
    listener.on_metrics(1, {"train/loss": 1.0})
    listener.on_evaluation(1, "e", rlx.Evaluation(metrics={}, files={"a.gif": b"x"}))
    listener.on_end("finished")
    assert (listener.summary(), listener.next_steps()) == ({}, {})
    assert {path.name for path in (project / "runs" / "one").iterdir()} == {"recipe.yaml", "summary.json"}


def test_a_full_disk_is_told_once_and_stops_nothing(listen, monkeypatch, caplog):
    listener = listen()

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Journal, "append", full)
    listener.on_metrics(1, {"train/loss": 1.0})
    listener.on_metrics(2, {"train/loss": 1.0})
    assert caplog.text.count("No space left") == 1
