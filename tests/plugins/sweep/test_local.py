"""`rlx sweep --local` and `rlx.sweep`, where Ray cannot be imported."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import psutil
import pytest

import rlx
from tests.core.helpers import command
from tests.plugins.mlflow import toy
from tests.plugins.mlflow.toy import started, updates, wait_at


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    toy.install(tmp_path)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/ray.py").write_text("raise ImportError('Ray must not be needed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("RLX_CORES", "2")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_as_many_at_once_as_cores_with_a_killed_worker_and_a_failing_run():
    sweep = ["sweep", "toy.yaml", "--local", "agent={slope: 1},{slope: 2},{fails: true}", "agent.pauses=[33]"]
    with started(*sweep) as process:
        wait_at(process, 33, runs=2)
        assert len(psutil.Process(process.pid).children()) == len(list(Path("runs/sweep-toy/logs").iterdir())) == 2
        os.kill(updates(1)[-1][1], signal.SIGKILL)
        Path("go-33").touch()
        output = process.communicate(timeout=240)[0]
    assert process.returncode == 1, output
    assert "2 finished, 1 failed" in output
    assert "ArithmeticError: told to [fail]" in output
    assert [row[0] for row in updates(1)] == [*range(1, 34), *range(21, 41)]
    assert [row[0] for row in updates(2)] == list(range(1, 41))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_stopped_sweep_loses_nothing(monkeypatch, number, status):
    monkeypatch.setenv("RLX_CORES", "1")
    grid = ["train.env_steps=200", "train.eval_every=200", "train.checkpoint_every=200"]
    Path("slow").touch()
    with started("sweep", "toy.yaml", "--local", "seed=0,1", *grid) as process:
        wait_at(process, 2, runs=1)
        (worker,) = psutil.Process(process.pid).children()
        os.killpg(process.pid, number)
        output = process.communicate(timeout=240)[0]
    assert process.returncode == status, output
    with suppress(psutil.NoSuchProcess):
        toy.wait_for(lambda: worker.status() == psutil.STATUS_ZOMBIE)
    (folder,) = Path("runs/sweep-toy").glob("seed-*")
    assert (toy.summary(folder)["status"], toy.summary(folder)["updates"]) == ("interrupted", len(updates()))
    assert json.loads(Path("given.json").read_text())[:2] == [1, ""]

    if number == signal.SIGINT:
        Path("slow").unlink()
        assert rlx.sweep("toy.yaml", grid)[0].folder == folder.resolve()
        assert [row[0] for row in updates()] == list(range(1, 201))


def test_from_python_it_returns_the_runs_and_shares_the_commands_folders(capsys):
    note = 'a, "b" é: 1'
    runs = rlx.sweep("toy.yaml", {"agent.slope": np.array([3, 1e-5]), "agent.note": note, "agent.pauses": [[]]}, "out")
    assert [(run.recipe["agent"]["note"], run.evaluate()["eval/count/score"]) for run in runs] == [
        (note, 40 * 3),
        (note, 40 * 1e-5),
    ]
    assert os.getpid() not in {row[1] for row in updates()}
    again = command(
        capsys, "sweep", "toy.yaml", "agent.slope=1e-5,3", f"agent.note='{note}'", "--local", "--out", "out"
    )
    assert (again.status, "2 already finished, 0 to do" in again.out) == (0, True)


def test_code_of_this_process_runs_here_and_again_only_when_redefined():
    def evaluator(bonus):
        class Mine(toy.Reader):
            def evaluate(self, agent):
                return rlx.Evaluation(metrics={"score": agent.updates + bonus})

        return Mine

    def scores(*evaluators):
        runs = rlx.sweep("toy.yaml", {"evaluators.count.type": evaluators, "seed": range(2)})
        return [row["eval/count/score"] for row in rlx.compare(runs).scores.values()]

    assert scores(evaluator(1)) == [{"iqm": 41, "interval": [41, 41], "runs": 2}]
    assert sorted(score["iqm"] for score in scores(evaluator(1), evaluator(2))) == [41, 42]
    assert [row[1] for row in updates()] == [os.getpid()] * 4 * 40
    with pytest.raises(rlx.InputError, match="could not be told apart"):
        scores(evaluator(1), evaluator(1))
    with pytest.raises(rlx.RunError, match="1 finished, 1 failed"):
        rlx.sweep("toy.yaml", {"evaluators.count.type": evaluator(3), "agent.fails": [True, False]})


@pytest.fixture
def first_workers(monkeypatch):
    """Runs a sweep whose workers end at once, and gives the GPUs of those that were started together."""
    monkeypatch.setenv("RLX_CORES", "8")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    events = []

    def worker(command, env, **options):
        events.append(env["CUDA_VISIBLE_DEVICES"])
        return SimpleNamespace(poll=lambda: events.append(None) or 0, wait=lambda: 0)

    def sweep(grid, **options):
        with pytest.raises(rlx.RunError, match="0 finished"):
            rlx.sweep("toy.yaml", grid, retries=0, **options)
        return events[: events.index(None)]

    monkeypatch.setattr(subprocess, "Popen", worker)
    return sweep


@pytest.mark.parametrize(
    ("cpus", "gpus", "places"),
    [(3, 0, ["", ""]), (1, 0.5, ["4", "6", "7"] * 2), (4, 1, ["4", "6"]), (1, 2, ["4,6"])],
)
def test_cores_and_gpus_are_shared_out(first_workers, cpus, gpus, places):
    assert first_workers({"seed": range(len(places) + 1)}, cpus=cpus, gpus=gpus) == places


@pytest.mark.parametrize(("gigabytes", "at_once"), [([600, 500], 1), ([600, 300], 2), ([2000, 1], 1)])
def test_runs_wait_for_memory(first_workers, monkeypatch, gigabytes, at_once):
    monkeypatch.setattr(rlx, "memory_limit", lambda: 1000 * 10**9)
    assert len(first_workers({"buffers.replay.gigabytes": gigabytes})) == at_once


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--local", "--address", "127.0.0.1:1"], "give one of them"),
        (["--local", "--cpus", "3"], "only 2 can be used"),
        (["--local", "--gpus", "1"], "it lists 0"),
        (["--local", "--gpus", "1.5"], "a whole number or a share"),
        ([], "Add --local to sweep without it, or run:"),
    ],
)
def test_mistakes_leave_no_folder(capsys, monkeypatch, options, message):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    result = command(capsys, "sweep", "toy.yaml", *options)
    assert (result.status, message in result.err, Path("runs").exists()) == (2, True, False)


@pytest.fixture
def failing_ray(monkeypatch):
    def time_out(*arguments, **options):
        raise Exception("The current node timed out\nduring startup.")

    ray = mock.MagicMock(init=time_out, __spec__=SimpleNamespace(origin="ray.py"))
    for name in ("ray", "ray._private", "ray._private.node"):
        monkeypatch.setitem(sys.modules, name, ray)
    monkeypatch.setattr(os, "environ", dict(os.environ))


@pytest.mark.usefixtures("failing_ray")
def test_a_ray_that_does_not_start_gets_one_message(capsys):
    result = command(capsys, "sweep", "toy.yaml")
    assert result.status == 1
    assert result.err.splitlines() == [
        "error: Ray did not start, as happens on a busy machine. Add --local to sweep without it. "
        "Ray said: Exception: The current node timed out during startup."
    ]


@pytest.mark.usefixtures("failing_ray")
def test_an_address_where_nothing_listens_is_refused():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(rlx.InputError, match=r"cannot join a Ray cluster at .* refused"):
            rlx.sweep("toy.yaml", address=f"127.0.0.1:{unused.getsockname()[1]}")
