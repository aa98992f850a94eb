"""`rlx sweep` on real Ray. Where the system allows it, all of it runs in a network that has only loopback."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.plugins.mlflow import toy
from tests.plugins.mlflow.toy import started, updates, wait_at

pytestmark = pytest.mark.skipif(find_spec("ray") is None, reason="Ray is not installed")

LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}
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
    for name, value in LOOPBACK_ONLY.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    script = Path(__file__).with_name("two_nodes.py")
    # Started elsewhere, as a real cluster would be.
    with subprocess.Popen([*enclosed, sys.executable, script], cwd="/", **PIPES) as cluster:
        yield cluster.stdout.readline().strip()


def test_two_nodes_with_a_killed_worker_and_a_failing_run(enclosed, two_nodes, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "of this shell")  # The nodes were started without it.
    sweep = ["sweep", "toy.yaml", "agent={slope: 1},{slope: 2},{fails: true}", "agent.pauses=[33]"]
    with started(*sweep, "--address", two_nodes, prefix=enclosed) as process:
        wait_at(process, 33, runs=2)
        (_, victim, one_node), (_, _, other_node) = updates(1)[-1], updates(2)[-1]
        assert one_node != other_node
        os.kill(victim, signal.SIGKILL)
        Path("go-33").touch()
        output = process.communicate(timeout=240)[0]

    assert process.returncode == 1, output
    assert "2 finished, 1 failed" in output
    assert "ArithmeticError: told to [fail]" in output
    assert [row[0] for row in updates(1)] == [*range(1, 34), *range(21, 41)]
    assert [row[0] for row in updates(2)] == list(range(1, 41))
    assert json.loads(Path("given.json").read_text()) == [1, "", "of this shell"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_local_ray_stays_on_loopback_and_ctrl_c_loses_nothing(project, enclosed):
    sweep = ["sweep", "toy.yaml", "train.env_steps=1000", "train.eval_every=1000", "train.checkpoint_every=1000"]
    sweep += ["--out", "my sweep"]
    Path("slow").touch()
    with started(*sweep, prefix=enclosed) as process:
        wait_at(process, 2, runs=1)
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
    assert (toy.summary(folder)["status"], toy.summary(folder)["updates"]) == ("interrupted", len(updates()))
