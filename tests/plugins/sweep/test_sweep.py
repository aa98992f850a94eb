"""`rlx sweep` on real Ray. Where the system allows it, all of it runs in a network that has only loopback."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from rlx_mlflow.process import QUIET
from rlx_sweep.cluster import LOOPBACK_ONLY, NO_REPORTS
from tests.plugins.mlflow import toy

pytestmark = pytest.mark.skipif(find_spec("ray") is None, reason="Ray is not installed")

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@pytest.fixture
def project(tmp_path, monkeypatch):
    toy.install(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RLX_MLFLOW", "0")
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def enclosed():
    """What to put before a command to run it in this test's own network."""
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        yield []
        return
    with subprocess.Popen(["unshare", "-rn", "sh", "-c", "ip link set lo up && echo up && cat"], **PIPES) as holder:
        works = holder.stdout.readline() == "up\n"
        yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"] if works else []


@pytest.fixture
def two_nodes(project, enclosed, monkeypatch):
    for name, value in {**LOOPBACK_ONLY, **NO_REPORTS, "RAY_AUTH_MODE": "token"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    script = Path(__file__).with_name("two_nodes.py")
    # Started elsewhere, as a real cluster would be.
    with subprocess.Popen([*enclosed, sys.executable, script], cwd="/", **PIPES) as cluster:
        yield cluster.stdout.readline().strip()


@contextmanager
def started(prefix, arguments):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen([*prefix, *toy.RLX, *arguments], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def updates(slope=None):
    """(update, process, parent process) of each update so far."""
    rows = (
        [line.split() for line in Path("updates.log").read_text().splitlines()] if Path("updates.log").exists() else []
    )
    return [tuple(map(int, row[1:])) for row in rows if slope is None or float(row[0]) == slope]


def wait_at(sweep, update, runs):
    toy.wait_for(lambda: sweep.poll() is not None or sum(row[0] == update for row in updates()) >= runs)
    assert sweep.poll() is None, sweep.stdout.read()


def test_two_nodes_with_a_killed_worker_and_failing_runs(project, enclosed, two_nodes, monkeypatch):
    monkeypatch.setenv("RLX_MLFLOW", "1")  # The nodes have 0, so this shell's environment must reach the runs.
    sweep = ["sweep", "toy.yaml", "agent.fails=false,true", "agent.slope=1,2", "agent.pauses=[33]"]
    with started(enclosed, [*sweep, "--address", two_nodes]) as process:
        wait_at(process, 33, runs=2)
        (_, victim, one_node), (_, _, other_node) = updates(1)[-1], updates(2)[-1]
        assert one_node != other_node
        os.kill(victim, signal.SIGKILL)
        Path("go-33").touch()
        output = process.communicate(timeout=240)[0]

    assert process.returncode == 1, output
    assert "2 finished, 2 failed" in output
    assert "ArithmeticError: told to [fail]" in output
    assert [row[0] for row in updates(1)] == [*range(1, 34), *range(21, 41)]
    assert [row[0] for row in updates(2)] == list(range(1, 41))

    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{project}/runs/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    assert sorted(run.info.status for run in children) == ["FAILED", "FAILED", "FINISHED", "FINISHED"]
    (killed,) = project.glob("runs/sweep-toy/*false-agent.slope-1*")
    points = client.get_metric_history(toy.summary(killed)["mlflow"]["run_id"], "eval/count/score")
    assert sorted((point.step, point.value) for point in points) == [(step, step) for step in range(0, 41, 5)]

    monkeypatch.setenv("RLX_MLFLOW", "0")
    Path("updates.log").unlink()
    wider = toy.command(*sweep[:2], "agent.slope=1,2,3", sweep[-1], "--address", two_nodes, prefix=enclosed)
    assert wider.returncode == 0, wider.stderr
    assert "2 already finished, 1 to do" in wider.stdout
    assert len(updates()) == len(updates(3)) == 40


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_local_ray_stays_on_loopback_and_ctrl_c_loses_nothing(project, enclosed):
    sweep = ["sweep", "toy.yaml", "train.env_steps=1000", "train.eval_every=1000", "train.checkpoint_every=1000"]
    sweep += ["--out", "my sweep"]
    Path("slow").touch()
    with started(enclosed, sweep) as process:
        wait_at(process, 7, runs=1)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        commands = " ".join(Path(f"/proc/{child}/cmdline").read_text() for child in children)
        assert "gcs_server" in commands
        assert "dashboard.py" not in commands
        assert "--node_ip_address=127.0.0.1" in commands
        if enclosed:
            tables = [Path(f"/proc/{process.pid}/net/{name}").read_text().splitlines()[1:] for name in ("tcp", "tcp6")]
            listening = [row.split()[1] for table in tables for row in table if row.split()[3] == "0A"]
            assert listening
            assert all("0100007F:" in address for address in listening)

        os.killpg(process.pid, signal.SIGINT)
        output = process.communicate(timeout=240)[0]
    assert process.returncode == 130, output
    (folder,) = project.glob("my sweep/run-*")
    assert toy.summary(folder)["status"] == "interrupted"
    assert json.loads(Path("share.json").read_text()) == [1, ""]

    Path("slow").unlink()
    again = toy.command(*sweep, prefix=enclosed)
    assert again.returncode == 0, again.stderr
    assert [row[0] for row in updates()] == list(range(1, 1001))
    assert "1 already finished, 0 to do" in toy.command(*sweep).stdout
