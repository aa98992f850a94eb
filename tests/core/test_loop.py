import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rlx
from tests.core import toys
from tests.core.helpers import OFFLINE, TOY, checkpoints, refusal, results, saved_parts, write


def steps_of(run, metric):
    return [row["step"] for row in run.history() if metric in row]


def test_a_run_learns_and_says_so(capsys):
    run = rlx.run(TOY)
    summary = json.loads((run.folder / "summary.json").read_text())

    assert run.folder.parent == Path.cwd() / "runs"
    np.testing.assert_allclose(run.agent.weights, toys.TRUE_WEIGHTS, atol=0.01)
    # Thirty steps of four envs, and three updates after each but the first.
    assert (summary["status"], summary["env_steps"], summary["updates"]) == ("finished", 120, 87)
    assert summary["first"]["eval/distance/error"] > 100 * summary["last"]["eval/distance/error"]
    output = capsys.readouterr()
    assert f"The run is in runs/{run.folder.name}" in output.out
    assert "rlx diary" in output.out
    assert output.err.count("the points are [synthetic]") == 1


def test_evaluations_come_at_the_start_when_due_and_at_the_end():
    run = rlx.run(TOY, {"train.env_steps": 90, "train.eval_every": 30})
    assert steps_of(run, "eval/distance/error") == [0, 32, 60, 92]
    run = rlx.run(TOY, {"train.env_steps": 100})
    assert steps_of(run, "eval/distance/error") == [0, 40, 80, 100]


def test_training_metrics_are_means_since_the_last_row():
    rows = [row for row in rlx.run(TOY).history() if "train/count" in row]
    assert [(row["step"], row["train/count"]) for row in rows[:2]] == [(20, (1 + 12) / 2), (40, (13 + 27) / 2)]
    assert 0 < rows[-1]["speed/overhead_share"] < 1
    assert rows[-1]["speed/env_steps_per_second"] == pytest.approx(rows[-1]["speed/updates_per_second"] * 4 / 3)


def test_an_offline_run_counts_updates_and_leaves_the_env_alone(monkeypatch):
    monkeypatch.setattr(toys.Drift, "step", None)
    run = rlx.run(TOY, OFFLINE)
    assert (run.summary["env_steps"], run.summary["updates"]) == (0, 120)
    assert steps_of(run, "eval/distance/error") == [0, 40, 80, 120]
    assert run.summary["last"]["eval/distance/error"] < 0.01


def test_the_first_budget_to_be_spent_ends_the_run():
    summary = rlx.run(TOY, ["train.updates=4"]).summary
    assert (summary["status"], summary["env_steps"], summary["updates"]) == ("finished", 12, 4)


def test_minutes_add_up_across_resumes():
    first = rlx.run(TOY, ["train.env_steps=null", "train.minutes=0.001"], "run").summary
    again = rlx.resume("run").summary
    assert first["seconds"] >= 0.06
    assert (again["status"], again["env_steps"]) == ("finished", first["env_steps"])


def test_the_seed_alone_decides_the_result():
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        rlx.run(TOY, {"seed": seed}, folder)
    assert results("a") == results("b") != results("c")


def test_evaluators_do_not_disturb_training():
    rlx.run(TOY, ["prioritizer=null", "evaluators.size.type=size", "train.eval_every=8"], "watched")
    rlx.run(TOY, ["prioritizer=null", "evaluators=null"], "alone")
    assert saved_parts("alone").items() < saved_parts("watched").items()


def test_priorities_reach_the_env_the_buffers_and_the_table(monkeypatch):
    heard = []
    monkeypatch.setattr(toys.Ring, "set_priorities", lambda self, weights: heard.append(weights), raising=False)
    monkeypatch.setattr(toys.PrioritisedDrift, "set_priorities", lambda self, weights: heard.append(weights))
    run = rlx.run(TOY)

    with (run.folder / "evaluations/distance/table.csv").open(newline="") as file:
        easy, hard = csv.DictReader(file)
    share = float(hard["score"]) / (float(hard["score"]) + float(easy["score"]))
    assert len(heard) == 2 * 4
    assert heard[-1] == heard[-2] == {"=easy": pytest.approx(1 - share), "hard": pytest.approx(share)}
    assert float(hard["priority"]) == toys.Diary.latest.tables[-1][1]["priority"] == heard[-1]["hard"]
    assert easy["item"] == "'=easy"
    assert (run.folder / "evaluations/distance/note.txt").read_text() == "87 updates"


def test_a_listener_hears_everything_and_owns_its_section():
    run = rlx.run(TOY, ["diary.mood=calm"])
    diary = toys.Diary.latest
    assert (diary.settings.mood, diary.status, diary.run.resumed_at) == ("calm", "finished", None)
    assert diary.metrics == run.history()
    assert diary.run.recipe == run.recipe
    assert diary.run.provenance["toys"] == "1.0"
    assert rlx.resume(run.folder, ["train.env_steps=140"]).summary["diary"] == {"sessions": 2}
    assert toys.Diary.latest.run.resumed_at == 120


def test_a_failing_listener_is_reported_once_and_stops_nothing(capsys):
    assert rlx.run(TOY, ["diary.mood=fail"]).summary["status"] == "finished"
    assert capsys.readouterr().err.count("the listener diary failed in on_metrics") == 1


def test_a_listener_that_cannot_start_stops_the_run_before_it_is_missed(monkeypatch):
    monkeypatch.setattr(toys.Diary, "__init__", lambda *arguments: 1 / 0)
    with pytest.raises(rlx.InputError, match="the listener diary cannot start: ZeroDivisionError"):
        rlx.run(TOY, out="run")


def test_a_run_that_is_refused_leaves_nothing_and_changes_nothing():
    with pytest.raises(rlx.InputError, match=r"diary\.mood: refused"):
        rlx.run(TOY, ["diary.mood=refuse"], "run")
    assert list(Path.cwd().iterdir()) == []

    run = rlx.run(TOY, out="run")
    with pytest.raises(rlx.InputError, match=r"diary\.mood: refused"):
        rlx.resume("run", ["diary.mood=refuse"])
    with pytest.raises(rlx.InputError, match="already holds a run"):
        rlx.run(TOY, ["seed=9"], "run")
    assert rlx.load("run").recipe == run.recipe
    assert len(checkpoints("run")) == 2


def test_a_folder_with_a_recipe_of_the_users_own_is_not_taken():
    recipe = write("mine/recipe.yaml", TOY.read_text())
    with pytest.raises(rlx.InputError, match="already holds"):
        rlx.run(recipe, out="mine")
    assert recipe.read_text() == TOY.read_text()


def test_a_run_that_was_killed_while_it_was_built_can_be_resumed():
    kill = "toys.Regressor.__init__ = lambda *_: os.kill(os.getpid(), 9)"
    script = f"import os, rlx; from tests.core import toys; {kill}; rlx.run({str(TOY)!r}, out='run')"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    with pytest.raises(rlx.InputError, match="use `rlx resume`"):
        rlx.run(TOY, out="run")
    assert saved_parts(rlx.resume("run").folder) == saved_parts(rlx.run(TOY).folder)


def test_components_are_closed_even_after_a_crash(monkeypatch):
    closed = []
    for component in (toys.Drift, toys.Regressor, toys.Ring, toys.Distance, toys.Diary):
        monkeypatch.setattr(component, "close", lambda self: closed.append(self))
    monkeypatch.setenv("TOY_FAULTS", "30:crash")
    with pytest.raises(ZeroDivisionError):
        rlx.run(TOY, out="run")
    summary = rlx.load("run").summary
    assert (summary["status"], summary["error"]) == ("failed", "ZeroDivisionError: a bug")
    assert toys.Diary.latest.status == "failed"
    assert len(closed) == 5


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["buffers.replay=null"], "buffers.replay: the agent regressor needs a buffer here"),
        (["buffers.replay.type=unreadable"], "TransitionSource, which unreadable is not"),
        (["evaluators.distance.type=size"], "distance gives no score per item"),
        (["env.type=plain_drift"], "neither the env nor a buffer in use accepts priorities"),
        (["evaluators.distance=null"], "set prioritizer=null"),
        (["train.env_steps=null"], "the run would never end"),
        (["buffers.replay.type=fixed"], "offline and needs train.updates"),
        (["env.label=refused"], "env.label: refused will not do"),
        (["train.best_metric=loss", "train.best_mode=min"], "should be eval/EVALUATOR/METRIC"),
        (["train.best_metric=eval/distance/error"], "train.best_mode: must be min or max"),
        (["train.init_from=nowhere"], "nowhere is not a run"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_built(overrides, expected, monkeypatch):
    monkeypatch.setattr(toys.Drift, "__init__", None)
    assert expected in refusal(TOY, *overrides)
    with pytest.raises(rlx.InputError):
        rlx.run(TOY, overrides)
    assert list(Path.cwd().iterdir()) == []


def test_a_run_too_large_for_memory_is_refused_with_the_setting_to_lower():
    overrides = ["buffers.replay.capacity=1e13"]
    advice = "buffers.replay takes 320.0 TB: lower buffers.replay.capacity (now 10,000,000,000,000)"
    with pytest.raises(rlx.InputError) as refused:
        rlx.run(TOY, overrides)
    assert str(refused.value).endswith(advice)
    assert rlx.check(TOY, overrides).notices[-1].endswith(advice)


def test_the_memory_advice_names_the_agent_where_it_is_the_cause(monkeypatch):
    huge = classmethod(lambda cls, settings, env: rlx.AgentSpec(buffers={}, memory_bytes=10**15))
    monkeypatch.setattr("tests.core.toys.Regressor.plan", huge)
    advice = rlx.check(TOY, ["train.updates=1"]).notices[-1]
    assert "agent takes" in advice
    assert "rlx describe agent regressor" in advice


def test_with_overlap_another_process_steps_the_env_and_updates_come_a_step_later(monkeypatch):
    step = toys.Drift.step
    monkeypatch.setattr(toys.Drift, "step", None)
    run = rlx.run(TOY, ["train.overlap=true"])
    np.testing.assert_allclose(run.agent.weights, toys.TRUE_WEIGHTS, atol=0.01)
    # The three updates of the last step wait for a resume.
    assert run.summary["updates"] == 84
    monkeypatch.setattr(toys.Drift, "step", step)
    assert rlx.resume(run.folder, ["train.overlap=false", "train.env_steps=124"]).summary["updates"] == 90


class Failing(toys.Drift):
    def step(self, action):
        raise ValueError("the wheels came off")


class Vanishing(toys.Drift):
    def step(self, action):
        os._exit(7)


@pytest.mark.parametrize(("env", "message"), [(Failing, "the wheels came off"), (Vanishing, "status 7")])
def test_a_failure_in_the_envs_process_ends_the_run_with_its_cause(env, message):
    with pytest.raises(rlx.RunError, match=message):
        rlx.run(TOY, ["train.overlap=true", "prioritizer=null", f"env.type={__name__}:{env.__name__}"])


def test_overlap_keeps_a_budget_of_updates_and_needs_a_replay():
    assert rlx.run(TOY, ["train.overlap=true", "train.updates=10"]).summary["updates"] == 10
    assert "train.overlap" in refusal(TOY, *OFFLINE, "train.overlap=true")
