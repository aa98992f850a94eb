"""What a store holds of a run's folder."""

import json
import math
import shutil
from pathlib import Path

import pytest

import rlx
from tests.core.helpers import checkpoints, command
from tests.plugins.mlflow import toy
from tests.plugins.mlflow.stores import artifact, edit_summary, resume, runs_in, scores, train


def test_a_run_arrives_whole_and_once(sync, client, capsys):
    folder = train("a", "agent.pauses=[70, 80]", f"agent.note={'x' * 7000}").folder
    edit_summary(folder, seconds=15)
    assert sync() == sync()
    (run,) = runs_in(client)
    run_id = run.info.run_id

    assert (run.info.status, run.info.run_name, run.info.end_time - run.info.start_time) == ("FINISHED", "a", 15_000)
    some = {"agent.slope": "1.0", "agent.fails": "false", "agent.pauses": "[70, 80]", "agent.note": "x" * 6000}
    assert some.items() <= run.data.params.items()
    assert not [key for key in run.data.params if key.startswith("mlflow")]
    assert run.data.tags["rlx.python"] == json.loads((folder / "provenance.json").read_text())["python"]
    assert scores(client, run_id) == [0, 10, 20]
    assert artifact(client, run_id, "recipe.yaml") == (folder / "recipe.yaml").read_text()
    assert artifact(client, run_id, "eval/count/000000000010/a.gif") == "film 10.0"
    assert artifact(client, run_id, "eval/count/000000000010/table.csv") == "item,score\n'=only,3.33333\n"
    assert list(Path("runs/mlflow-artifacts").rglob("a.gif"))

    for slope in (2, 3):
        assert command(capsys, "eval", folder, f"agent.slope={slope}", "--trust-code").status == 0
        assert artifact(client, sync(), "rlx eval/count/a.gif") == f"film {20.0 * slope}"


def test_a_failed_run_says_why_until_it_is_resumed(sync, client):
    with pytest.raises(ArithmeticError):
        train("a", "agent.fails=true")
    run = client.get_run(sync())
    assert (run.info.status, run.data.tags["rlx.error"]) == ("FAILED", "ArithmeticError: told to [fail]")
    resume("a", 20, "agent.fails=false")
    run = client.get_run(sync())
    assert (run.info.status, "rlx.error" in run.data.tags, len(runs_in(client))) == ("FINISHED", False, 1)


def test_each_resume_logs_what_it_changed(sync, client):
    train("a", "agent.note=old")
    run_id = sync()
    for steps, note in [(30, "new"), (30, "new"), (40, "old")]:
        resume("a", steps, f"agent.note={note}")
        assert sync() == run_id
    params = client.get_run(run_id).data.params
    assert {key: value for key, value in params.items() if key.endswith(("note", "env_steps"))} == {
        "agent.note": "old",
        "train.env_steps": "20",
        "resume1/agent.note": "new",
        "resume1/train.env_steps": "30",
        "resume3/agent.note": "old",
        "resume3/train.env_steps": "40",
    }
    assert scores(client, run_id) == [0, 10, 20, 30, 40]
    assert "note: new" in artifact(client, run_id, "resume1/recipe.yaml")


def test_steps_that_are_repeated_alike_stay_in_one_run(sync, client):
    folder = train(steps=40).folder
    run_id = sync()
    resume(checkpoints(folder)[0], 30)
    edit_summary(folder, status="interrupted")
    assert (sync(), client.get_run(run_id).info.status) == (run_id, "KILLED")
    resume("a", 50)
    assert (sync(), scores(client, run_id)) == (run_id, [0, 10, 20, 30, 40, 50])
    assert len(client.get_metric_history(run_id, "speed/updates_per_second")) == 5


@pytest.mark.parametrize(
    ("steps", "override", "curve"),
    [(40, "agent.slope=2", [0, 10, 20, 60, 80]), (30, "agent.slope=1", [0, 10, 20, 30])],
)
def test_a_resume_that_leaves_its_curve_goes_on_as_a_new_run(sync, client, steps, override, curve):
    folder = train(steps=40).folder
    old = sync()
    resume(checkpoints(folder)[0], steps, override)
    new = sync()
    assert (scores(client, new), sync()) == (curve, new)
    assert len(client.list_artifacts(new, "eval/count")) == len(curve)
    assert sorted((run.info.run_name, run.info.status, run.info.run_id) for run in runs_in(client)) == [
        ("a", "FINISHED", new),
        ("abandoned a", "KILLED", old),
    ]


def test_odd_and_many_metrics_arrive_once(sync, client):
    odd = {"eval/[a]/x": 1.0, "eval/(a)/x": 2.0, "../up": 3.0, "a//b/.": 4.0, "y" * 300: 5.0, "nan": None}
    rows = [{"step": 21, **odd}, *({"step": step, "many": step} for step in range(22, 1222))]
    with (train().folder / "metrics.jsonl").open("a") as file:
        file.write("".join(f"{json.dumps(row)}\n" for row in rows) + '{"step": 1222, "ma')
    assert sync() == sync()
    (run,) = runs_in(client)
    own = {key: value for key, value in run.data.metrics.items() if not key.startswith(("speed", "train", "eval/c"))}
    assert math.isnan(own.pop("nan"))
    assert sorted(own.values()) == [1, 2, 3, 4, 5, 1221]
    assert len(client.get_metric_history(run.info.run_id, "many")) == 1200


def test_names_begin_with_what_differs_unless_the_user_chose_them(sync, client):
    for name, slope in [(None, 1), (None, 2), (None, 3), ("mine", 4)]:
        train(name, f"agent.slope={slope}", steps=0)
    sync()
    by_slope = {run.data.params["agent.slope"]: run.info for run in runs_in(client)}
    client.update_run(by_slope["3.0"].run_id, name="renamed")
    sync()
    names = sorted(run.info.run_name.split(" (")[0] for run in runs_in(client))
    assert names == ["mine", "renamed", "slope=1.0", "slope=2.0"]


def test_a_sweeps_runs_nest_under_a_parent_that_has_their_worst_status(sync, client):
    with pytest.raises(rlx.RunError, match="1 finished, 1 failed"):
        rlx.sweep(toy.recipe_of_this_process(), ["agent.fails=true,false", "train.env_steps=10"])
    sync()
    (parent,) = [run.info for run in runs_in(client) if "mlflow.parentRunId" not in run.data.tags]
    children = [run.info for run in runs_in(client) if run.data.tags.get("mlflow.parentRunId") == parent.run_id]
    assert (parent.run_name[:-7], parent.status) == ("sweep-toy", "FAILED")
    assert sorted((run.run_name[:-13], run.status) for run in children) == [
        ("fails=false", "FINISHED"),
        ("fails=true", "FAILED"),
    ]


def test_odd_names_stay_text(sync, client):
    odd = "=it's [a] \"x\" `y` ' or 1=1 --"
    for name, parent in [("a", odd), ("b", odd), ("c", "other")]:
        train(name, f"mlflow.experiment={json.dumps(odd)}", f"mlflow.parent={json.dumps(parent)}", steps=0)
    sync()
    parents = {run.info.run_name: run.data.tags.get("mlflow.parentRunId") for run in runs_in(client, odd)}
    assert parents.keys() == {"a", "b", "c", odd, "other"}
    assert parents["a"] == parents["b"] != parents["c"]


def test_without_the_kept_artifacts_the_last_ones_are_sent(sync, client):
    shutil.rmtree(train().folder / "mlflow/sent")
    assert artifact(client, sync(), "last evaluation/count/a.gif") == "film 20.0"


@pytest.mark.parametrize("switch", ["setting", "environment"])
def test_turned_off_it_leaves_no_trace(sync, client, monkeypatch, switch):
    if switch == "environment":
        monkeypatch.setenv("RLX_MLFLOW", "0")
    run = train("a", f"mlflow.enabled={switch != 'setting'}", steps=0)
    assert (sync(), runs_in(client)) == ("off", [])
    assert "mlflow" not in run.summary
    assert not (run.folder / "mlflow").exists()


def test_a_folder_that_cannot_be_written_is_told_once_and_stops_nothing(sync, capsys):
    Path("runs/a/mlflow").mkdir(parents=True)
    Path("runs/a/mlflow/sent").touch()
    assert train().summary["status"] == "finished"
    assert capsys.readouterr().err.count("the listener mlflow failed") == 1
