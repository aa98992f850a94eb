"""Stops, kills, damage and full disks."""

import errno
import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import rlx
from rlx._storage import checkpoints as storage
from tests.core import toys
from tests.core.helpers import OFFLINE, TOY, checkpoints, command, results, saved_parts, write

BEST = ["train.best_metric=eval/distance/error", "train.best_mode=min"]


def run_with_faults(monkeypatch, faults, expected, overrides=()):
    with monkeypatch.context() as patch:
        patch.setenv("TOY_FAULTS", faults)
        with pytest.raises(expected) as raised:
            rlx.run(TOY, overrides, "run")
    return raised.value


def assert_same_as_never_stopping(overrides=()):
    rlx.run(TOY, overrides, "whole")
    assert saved_parts("run") == saved_parts("whole")
    assert results("run") == results("whole")


# Updates 25 to 27 follow env step 40, at which an evaluation and a checkpoint are due.
@pytest.mark.parametrize("update", [1, 25, 26, 27, 28, 40, 86])
@pytest.mark.parametrize("overrides", [[], OFFLINE], ids=["online", "offline"])
def test_a_stop_at_any_update_resumes_exactly(update, overrides, monkeypatch):
    run_with_faults(monkeypatch, f"{update}:SIGINT", KeyboardInterrupt, overrides)
    summary = rlx.load("run").summary
    assert (summary["status"], summary["updates"]) == ("interrupted", update)
    assert rlx.resume("run").summary["status"] == "finished"
    assert_same_as_never_stopping(overrides)


def test_sigterm_saves_exits_and_restores_the_handlers(monkeypatch, capsys):
    handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    assert run_with_faults(monkeypatch, "5:SIGTERM", SystemExit).code == 143
    assert rlx.load("run").summary["updates"] == 5
    assert "rlx resume run" in capsys.readouterr().out
    assert handlers == (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM))


def test_after_sigterm_only_whole_checkpoints_are_left_and_the_resume_is_exact(monkeypatch):
    run_with_faults(monkeypatch, "50:SIGTERM", SystemExit)
    assert [storage.Checkpoint(each).has("buffers.replay") for each in checkpoints("run")] == [True, True]
    rlx.resume("run")
    assert_same_as_never_stopping()


def test_a_kill_while_sigterm_saves_the_replay_loses_no_update(monkeypatch, capsys):
    script = f"""
import os, signal, rlx
from rlx._storage import checkpoints
write = checkpoints.write_state
def dying(path, state):
    if path.name.startswith("buffers.replay") and signal.getsignal(signal.SIGTERM).__self__.signal:
        os.kill(os.getpid(), signal.SIGKILL)
    return write(path, state)
checkpoints.write_state = dying
os.environ["TOY_FAULTS"] = "50:SIGTERM"
rlx.run({str(TOY)!r}, out="run")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == -signal.SIGKILL
    assert rlx.load("run").summary["updates"] == 50
    assert rlx.resume("run").summary["status"] == "finished"
    assert toys.Diary.latest.run.resumed_at > 60
    assert "fills it anew" in capsys.readouterr().err


def test_a_second_ctrl_c_does_not_wait(monkeypatch):
    def impatient(self, agent):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        pytest.fail("the evaluation went on")

    monkeypatch.setattr(toys.Distance, "evaluate", impatient)
    monkeypatch.setattr("rlx._training.signals._ECHO_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        rlx.run(TOY, out="run")
    assert rlx.load("run").summary["status"] == "interrupted"


@pytest.mark.parametrize("first_part", ["train.env_steps=80", "train.env_steps=52", "train.updates=26"])
def test_an_extended_run_equals_a_longer_one(first_part):
    rlx.run(TOY, [first_part], "run")
    rlx.resume("run", ["train.env_steps=120", "train.updates=null"])
    rlx.run(TOY, out="whole")
    assert saved_parts("run") == saved_parts("whole")


def test_resuming_a_finished_run_adds_nothing():
    rlx.run(TOY, ["train.env_steps=100"], "run")
    before = results("run"), checkpoints("run")
    assert rlx.resume("run").summary["status"] == "finished"
    assert (results("run"), checkpoints("run")) == before


def test_a_crash_loses_only_what_came_after_the_checkpoint(monkeypatch):
    run_with_faults(monkeypatch, "50:crash", ZeroDivisionError)
    assert results("run")[-1]["step"] == 60
    rlx.resume("run")
    assert toys.Diary.latest.run.resumed_at == 40
    assert_same_as_never_stopping()


@pytest.mark.parametrize("files_written", [3, 11], ids=["first checkpoint", "second checkpoint"])
def test_a_kill_in_the_middle_of_a_save(files_written):
    script = f"""
import itertools, os, signal, rlx
from rlx._storage import checkpoints
write, count = checkpoints.write_state, itertools.count()
def dying(path, state):
    if next(count) == {files_written}:
        path.write_bytes(b"half")
        os.kill(os.getpid(), signal.SIGKILL)
    return write(path, state)
checkpoints.write_state = dying
rlx.run({str(TOY)!r}, out="run")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == -signal.SIGKILL
    assert rlx.load("run").summary["status"] == "interrupted"
    rlx.resume("run")
    assert_same_as_never_stopping()
    assert sorted(Path("run/checkpoints").iterdir()) == checkpoints("run")


def test_a_full_disk_never_costs_the_previous_checkpoint(monkeypatch, capsys):
    write_state = storage.write_state

    def filling(path, state):
        if state.get("added", 0) > 40:
            path.write_bytes(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_state(path, state)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "write_state", filling)
        done = command(capsys, "run", TOY, "train.keep_checkpoints=1", "--out", "run")
    assert done.status == 1
    assert "the disk is full" in done.err
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["00002-step-40"]
    rlx.resume("run")
    assert_same_as_never_stopping()


def flip_last_bit(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("buffers.replay.safetensors", flip_last_bit),
        ("agent.safetensors", lambda path: path.write_bytes(path.read_bytes()[:50])),
        ("explorer.safetensors", Path.unlink),
        ("checkpoint.json", lambda path: path.write_text("{")),
        ("checkpoint.json", lambda path: path.write_text(path.read_text().replace("explorer", "exploder"))),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(name, damage, capsys):
    rlx.run(TOY, out="run")
    last = checkpoints("run")[-1]
    damage(last / name)
    rlx.resume("run")
    assert f"{last} is damaged" in capsys.readouterr().err
    assert toys.Diary.latest.run.resumed_at == 80
    assert last.with_suffix(".damaged").is_dir()
    assert_same_as_never_stopping()


def test_with_every_checkpoint_damaged_the_run_is_left_as_it_is():
    rlx.run(TOY, out="run")
    before = results("run"), checkpoints("run")
    for checkpoint in checkpoints("run"):
        flip_last_bit(checkpoint / "agent.safetensors")
    with pytest.raises(rlx.InputError, match="no whole checkpoint is left"):
        rlx.resume("run")
    with pytest.raises(rlx.InputError, match="does not match its checksum"):
        rlx.load("run").evaluate()
    assert (results("run"), checkpoints("run")) == before


def test_a_newer_format_is_refused_and_not_taken_for_damage():
    rlx.run(TOY, out="run")
    (checkpoints("run")[-1] / "checkpoint.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(rlx.InputError, match="has format 3; this rlx reads up to 2"):
        rlx.resume("run")


@pytest.mark.parametrize(("keep", "steps"), [(1, [120]), (3, [72, 96, 120]), (None, [0, 24, 48, 72, 96, 120])])
def test_old_checkpoints_are_pruned(keep, steps):
    rlx.run(TOY, {"train.keep_checkpoints": keep, "train.checkpoint_every": 24}, "run")
    assert [int(path.name.split("-")[-1]) for path in checkpoints("run")] == steps


def test_the_replay_need_not_be_saved(monkeypatch, capsys):
    run_with_faults(monkeypatch, "26:SIGINT", KeyboardInterrupt, ["train.save_replay=false"])
    with pytest.raises(rlx.InputError, match=r"train\.save_replay"):
        rlx.load("run").buffer_state("replay")
    run = rlx.resume("run", ["train.save_replay=true"])
    assert "fills it anew" in capsys.readouterr().err
    assert run.buffer_state("replay")["added"] == 120 - 40


def test_ten_nonfinite_updates_in_a_row_stop_the_run(monkeypatch):
    error = run_with_faults(monkeypatch, ",".join(f"{update}:nan" for update in range(24, 34)), rlx.RunError)
    summary = rlx.load("run").summary
    assert "train/loss was not finite in 10 updates in a row" in str(error)
    assert (summary["status"], summary["updates"]) == ("failed", 33)
    assert [path.name for path in checkpoints("run")] == ["00001-step-0"]


def test_nine_do_not(monkeypatch):
    monkeypatch.setenv("TOY_FAULTS", ",".join(f"{update}:nan" for update in (*range(24, 33), *range(34, 43))))
    run = rlx.run(TOY)
    assert run.summary["status"] == "finished"
    assert np.isfinite([row["train/loss"] for row in run.history() if "train/loss" in row]).all()


@pytest.mark.parametrize("update", [57, 87], ids=["before a checkpoint", "at the end"])
def test_weights_that_the_last_update_ruined_are_not_saved(update, monkeypatch):
    run_with_faults(monkeypatch, f"{update}:ruin", rlx.RunError, ["train.keep_checkpoints=1"])
    assert np.isfinite(rlx.load("run").agent.weights).all()
    assert "NaN" not in Path("run/metrics.jsonl").read_text()
    assert np.isfinite(rlx.load("run").summary["last"]["eval/distance/error"])


def test_an_action_that_is_not_finite_fails_the_run_before_the_env_sees_it(monkeypatch):
    monkeypatch.setattr(toys.Wanderer, "act", lambda self, obs: rlx.Decision(obs["point"] * np.nan))
    monkeypatch.setattr(toys.Drift, "step", None)
    with pytest.raises(rlx.RunError, match="action that is infinite or NaN"):
        rlx.run(TOY, out="run")


def test_two_processes_cannot_write_one_run(monkeypatch):
    attempts = []

    def intrude(self, status):
        attempts.append(subprocess.run([sys.executable, "-m", "rlx", "resume", "run"], capture_output=True, text=True))

    monkeypatch.setattr(toys.Diary, "on_end", intrude)
    rlx.run(TOY, out="run")
    assert attempts[0].returncode == 2
    assert "another process is writing the run" in attempts[0].stderr


@pytest.mark.parametrize("mode", ["min", "max"])
def test_the_best_weights_are_kept_across_pruning_and_resumes(mode):
    rlx.run(TOY, [*BEST, f"train.best_mode={mode}", "train.eval_every=8", "train.keep_checkpoints=1"], "run")
    run = rlx.resume("run", ["train.env_steps=200"])
    errors = {row["step"]: row["eval/distance/error"] for row in run.history() if "eval/distance/error" in row}
    step = {"min": min, "max": max}[mode](errors, key=errors.get)
    assert step < 200
    assert (run.summary["best"]["step"], run.summary["best"]["value"]) == (step, errors[step])
    assert rlx.load("run/checkpoints/best").evaluate()["eval/distance/error"] == errors[step]
    assert len(list(Path("run/checkpoints").iterdir())) == 2


def test_a_misspelt_best_metric_is_refused_at_the_first_evaluation():
    with pytest.raises(rlx.InputError, match="Did you mean 'eval/distance/error'"):
        rlx.run(TOY, [*BEST, "train.best_metric=eval/distance/eror"], "run")
    assert rlx.resume("run", BEST).summary["status"] == "finished"


def test_init_from_takes_the_weights_and_nothing_else():
    trained = rlx.run(TOY, out="trained").summary
    new = rlx.run(TOY, ["train.init_from=trained", "seed=8", "train.env_steps=20"])
    assert new.summary["first"]["eval/distance/error"] == trained["last"]["eval/distance/error"]
    assert new.summary["last"]["train/count"] < 12


def test_weights_from_elsewhere_can_be_opened_but_not_resumed():
    run = rlx.store(TOY, {"weights": toys.TRUE_WEIGHTS}, out="run")
    assert run.evaluate()["eval/distance/error"] == 0
    with pytest.raises(rlx.InputError, match="weights alone"):
        rlx.resume("run")
    rlx.store(TOY, {"weights": np.zeros(5)}, out="misfit")
    with pytest.raises(rlx.InputError, match="does not fit the recipe"):
        rlx.run(TOY, ["train.init_from=misfit"])


@pytest.mark.parametrize("override", ["seed=1", "env.num_envs=8", "agent.type=twin", "buffers.replay.type=fixed"])
def test_a_resume_refuses_changes_that_void_the_state(override):
    rlx.run(TOY, out="run")
    with pytest.raises(rlx.InputError, match="cannot change in the middle of a run"):
        rlx.resume("run", [override])


def test_a_resume_may_change_settings_and_evaluators():
    rlx.run(TOY, out="run")
    changes = ["train.env_steps=160", "agent.updates_per_step=1", "evaluators.distance.type=size", "prioritizer=null"]
    run = rlx.resume("run", changes)
    assert (run.summary["updates"], run.summary["last"]["eval/distance/envs"]) == (87 + 10, 7)
    assert run.recipe["agent"]["updates_per_step"] == 1


def test_a_resume_without_the_prioritizer_goes_back_to_equal_weights(monkeypatch):
    rlx.run(TOY, out="run")
    given = []
    monkeypatch.setattr(toys.PrioritisedDrift, "set_priorities", lambda self, weights: given.append(weights))
    rlx.resume("run", ["train.env_steps=160", "prioritizer=null"])
    assert given == [{"=easy": 0.5, "hard": 0.5}]


@pytest.mark.parametrize("budget", [100, 120], ids=["unscheduled", "scheduled"])
def test_a_crash_in_the_last_evaluation_loses_nothing(budget, monkeypatch):
    overrides, evaluate = [f"train.env_steps={budget}"], toys.Distance.evaluate

    def crashing(self, agent):
        evaluation = evaluate(self, agent)
        if agent.updates == 3 * (budget // 4 - 1):
            raise ZeroDivisionError
        return evaluation

    with monkeypatch.context() as patch:
        patch.setattr(toys.Distance, "evaluate", crashing)
        with pytest.raises((ZeroDivisionError, rlx.RunError)):
            rlx.run(TOY, overrides, "run")
    with monkeypatch.context() as patch:
        patch.setattr(toys.Regressor, "update", None)
        rlx.resume("run")
    assert_same_as_never_stopping(overrides)


def test_a_run_outlives_the_listeners_that_it_was_made_with(capsys):
    rlx.run(TOY, out="run")
    write("run/recipe.yaml", Path("run/recipe.yaml").read_text() + "gone: {colour: red}\n")
    assert rlx.resume("run", ["train.env_steps=160"]).summary["env_steps"] == 160
    assert "the section gone has no effect" in capsys.readouterr().err


def test_opening_a_run_reads_only_the_agent():
    rlx.run(TOY, out="run")
    for path in checkpoints("run")[-1].glob("*.safetensors"):
        if path.stem != "agent":
            path.unlink()
    write("run/metrics.jsonl", Path("run/metrics.jsonl").read_text() + '{"step": 1')
    run = rlx.load("run")
    assert run.evaluate()["eval/distance/error"] == run.history()[-1]["eval/distance/error"]
    assert run.env_spec.num_envs == 4
    assert run.make_env(0, num_envs=2).reset()["point"].shape == (2, 3)
    with pytest.raises(rlx.InputError, match=r"env\.num_envs: should be greater than 0"):
        run.make_env(0, num_envs=0)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_to_every_process_of_an_overlapped_run_saves_it(name, monkeypatch):
    update = toys.Regressor.update

    def signalled(self, buffers):
        if self.updates == 30:
            for process in (*psutil.Process().children(), psutil.Process()):
                if process.pid == os.getpid() or "env_process" in " ".join(process.cmdline()):
                    process.send_signal(getattr(signal, name))
        return update(self, buffers)

    with monkeypatch.context() as patch:
        patch.setattr(toys.Regressor, "update", signalled)
        with pytest.raises((SystemExit, KeyboardInterrupt)):
            rlx.run(TOY, ["train.overlap=true"], "run")
    assert storage.Checkpoint(checkpoints("run")[-1]).manifest["updates"] > 30
    rlx.resume("run")
    assert_same_as_never_stopping(["train.overlap=true"])


def test_a_run_saves_at_every_tenth_however_seldom_it_is_evaluated():
    rlx.run(TOY, ["train.eval_every=120", "train.checkpoint_every=null", "train.keep_checkpoints=null"], "run")
    assert [int(each.name.rpartition("-")[2]) for each in checkpoints("run")] == list(range(0, 121, 12))


def test_a_file_saved_in_a_checkpoint_neither_damages_it_nor_is_pruned():
    rlx.run(TOY, ["train.env_steps=80"], "run")
    own = write(checkpoints("run")[-1] / "walk.safetensors", "a prompt")
    rlx.resume("run", ["train.env_steps=400"])
    assert toys.Diary.latest.run.resumed_at == 80
    assert [file.name for file in own.parent.with_suffix(".pruned").iterdir()] == [own.name]


def deny_renames(monkeypatch, is_denied):
    replace = os.replace

    def denied(source, target):
        if is_denied(Path(target)):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", denied)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def test_renames_that_are_briefly_denied_and_a_prune_that_fails_end_nothing(monkeypatch, capsys):
    calls = itertools.count(1)
    with monkeypatch.context() as patch:
        deny_renames(patch, lambda target: target.suffix == ".pruned" or next(calls) % 3)
        assert rlx.run(TOY, out="run").summary["status"] == "finished"
    assert "Access is denied, so it stays for now" in capsys.readouterr().err
    assert_same_as_never_stopping()


def test_a_finished_checkpoint_that_cannot_be_renamed_is_kept_for_the_resume(monkeypatch):
    with monkeypatch.context() as patch:
        deny_renames(patch, lambda target: target.name.endswith("-step-80"))
        with pytest.raises(rlx.RunError, match="Access is denied"):
            rlx.run(TOY, out="run")
    rlx.resume("run")
    assert toys.Diary.latest.run.resumed_at == 80
    assert_same_as_never_stopping()


def test_stored_weights_that_are_gone_are_not_trained_anew():
    rlx.store(TOY, rlx.run(TOY).agent.state_dict(), out="run")
    Path("run/checkpoints").rename("elsewhere")
    with pytest.raises(rlx.InputError, match="put them back"):
        rlx.resume("run")
