"""What a run has recorded outlasts missing checkpoints, mistyped settings and going back."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import rlx
from tests.core import toys
from tests.core.helpers import TOY, checkpoints, command, results, saved_parts

BEST = ["train.best_metric=eval/distance/error", "train.best_mode=min"]


def records():
    return {path: path.read_bytes() for path in Path("run").glob("[!.]*.*")}


def as_in_the_first_release():
    summary = json.loads(Path("run/summary.json").read_text())
    summary.pop("checkpoint", None)
    Path("run/summary.json").write_text(json.dumps(summary))


@pytest.mark.parametrize(
    "besides",
    [
        lambda: None,
        lambda: Path("run/checkpoints").symlink_to("/unmounted/checkpoints"),
        lambda: Path("run/checkpoints").mkdir(),
        lambda: Path("run/summary.json").unlink(),
        as_in_the_first_release,
    ],
    ids=["missing", "dangling link", "empty", "no summary", "first release"],
)
def test_a_run_without_its_checkpoints_is_refused_and_left_as_it_is(besides, capsys):
    rlx.run(TOY, out="run")
    shutil.rmtree("run/checkpoints")
    besides()
    before = records()
    done = command(capsys, "resume", "run")
    assert (done.status, records()) == (2, before)
    assert "there are none in" in done.err
    with pytest.raises(rlx.InputError, match="there are none in"):
        rlx.load("run").evaluate()


def test_a_run_without_its_last_checkpoint_is_refused_and_told_the_way_back(capsys):
    rlx.run(TOY, out="run")
    shutil.rmtree(checkpoints("run")[-1])
    before = records()
    done = command(capsys, "resume", "run")
    assert (done.status, records()) == (2, before)
    assert rlx.resume(re.search("`rlx resume (.*)`", done.err)[1]).summary["status"] == "finished"


def test_going_back_repeats_the_run_exactly_and_deletes_nothing():
    rlx.run(TOY, out="run")
    earlier, last = checkpoints("run")
    before, rows = (saved_parts("run"), results("run")), Path("run/metrics.jsonl").read_bytes()
    rlx.resume(earlier)
    assert toys.Diary.latest.run.resumed_at == 80
    assert (saved_parts("run"), results("run")) == before
    assert Path("run/metrics.abandoned-1.jsonl").read_bytes() == rows
    run = rlx.resume(earlier)
    assert len(list(Path("run/checkpoints").glob("*.abandoned"))) == 2
    assert run.evaluate() == rlx.load(f"{last}.abandoned").evaluate()
    with pytest.raises(rlx.InputError, match="was set aside"):
        rlx.resume(f"{last}.abandoned")


def test_the_best_weights_are_no_place_to_go_back_to():
    rlx.run(TOY, BEST, "run")
    with pytest.raises(rlx.InputError, match="weights alone"):
        rlx.resume("run/checkpoints/best")


@pytest.mark.parametrize("changes", [[], ["evaluators.new.type=distance", "prioritizer.evaluator=distance"]])
def test_a_misspelt_best_metric_is_refused_before_a_resume_trains(changes):
    metric = f"eval/{'new' if changes else 'distance'}/er"
    rlx.run(TOY, out="run")
    before = records()
    with pytest.raises(rlx.InputError, match=f"Did you mean '{metric}ror'"):
        rlx.resume("run", [*BEST, *changes, f"train.best_metric={metric}or", "train.env_steps=200"])
    assert records() == before


def test_a_best_metric_may_be_new_to_the_run_and_costs_no_training_if_it_stops_coming(monkeypatch):
    rlx.run(TOY, out="run")
    evaluate = toys.Distance.evaluate

    def with_a_passing_metric(self, agent):
        evaluation = evaluate(self, agent)
        return replace(evaluation, metrics={"passing": 1.0}) if agent.updates < 100 else evaluation

    monkeypatch.setattr(toys.Distance, "evaluate", with_a_passing_metric)
    with pytest.raises(rlx.InputError, match="no evaluator gives"):
        rlx.resume("run", [*BEST, "train.best_metric=eval/distance/passing", "train.env_steps=200"])
    rlx.resume("run", BEST)
    assert toys.Diary.latest.run.resumed_at == 160
    rlx.run(TOY, ["train.env_steps=200"], "whole")
    assert saved_parts("run") == saved_parts("whole")


def test_a_checkpoint_opens_through_a_link_to_another_disk():
    expected = rlx.run(TOY, BEST, "run").evaluate()
    Path("run/checkpoints").symlink_to(Path("run/checkpoints").rename("elsewhere").absolute())
    assert rlx.load(checkpoints("run")[-1]).evaluate() == expected
    assert rlx.load("run/checkpoints/best").folder == Path("run").resolve()


def test_a_damaged_best_checkpoint_gives_way_to_the_next_evaluation(capsys):
    damaged = Path("run", rlx.run(TOY, [*BEST, "train.best_mode=max"], "run").summary["best"]["checkpoint"])
    (damaged / "agent.safetensors").write_bytes(b"half")
    assert "best" not in rlx.resume("run").summary
    assert "no longer counts as the best" in capsys.readouterr().err
    best = rlx.resume("run", ["train.env_steps=160"]).summary["best"]
    assert rlx.load("run/checkpoints/best").evaluate()["eval/distance/error"] == best["value"]
