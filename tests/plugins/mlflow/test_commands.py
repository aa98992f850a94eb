"""Whole runs through the `rlx` program, with the real sender and a real MLflow server."""

import contextlib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from mlflow import MlflowClient

from rlx_mlflow.process import QUIET
from tests.plugins.mlflow import toy

SCORES = [(step, float(step)) for step in range(0, 41, 5)]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(autouse=True)
def _toy(project, monkeypatch):
    toy.install(project)
    for name in QUIET:
        monkeypatch.delenv(name)


@pytest.fixture
def start():
    processes = []

    def start(*arguments):
        processes.append(subprocess.Popen([*toy.RLX, *arguments], **PIPES))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.terminate()


def scores(client, run_id):
    return sorted((point.step, point.value) for point in client.get_metric_history(run_id, "eval/count/score"))


def received(client, folder):
    receipt = Path(folder, "mlflow", "receipt.json")
    return scores(client, json.loads(receipt.read_text())["run_id"]) if receipt.exists() else []


def assert_its_mlflow_has_no_telemetry(process):
    """MLflow is silent under pytest anyway, so only the environment of the process's one child can show this."""
    if sys.platform == "linux":
        (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        assert b"MLFLOW_DISABLE_TELEMETRY=true" in Path(f"/proc/{child}/environ").read_bytes().split(b"\0")


def test_kill_and_resume(client, start):
    run = start("run", "toy.yaml", "agent.pauses=[33]", "--out", "runs/a")
    toy.wait_for(lambda: run.poll() is not None or received(client, "runs/a") == SCORES[:7])
    assert run.poll() is None, run.stderr.read()
    assert_its_mlflow_has_no_telemetry(run)
    run.kill()
    run.wait()

    resumed = toy.command("resume", "runs/a", "agent.pauses=[]", "--trust-code")
    assert resumed.returncode == 0, resumed.stderr
    (logged,) = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    assert toy.summary("runs/a")["mlflow"] == {"uri": client.tracking_uri, "run_id": logged.info.run_id}
    assert logged.info.status == "FINISHED"
    assert scores(client, logged.info.run_id) == SCORES
    assert (logged.data.params["agent.pauses"], logged.data.params["resume1/agent.pauses"]) == ("[33]", "[]")


class Gate(ThreadingHTTPServer):
    """Stands before a server and asks for a password. While it is `down` it drops connections."""

    def __init__(self, behind):
        gate, self.down = self, False

        class Handler(BaseHTTPRequestHandler):
            def forward(self):
                if gate.down:
                    return
                if self.headers["Authorization"] != "Basic bWU6aHVudGVyMg==":
                    self.send_error(401)
                    return
                body = self.rfile.read(int(self.headers["Content-Length"] or 0)) or None
                request = urllib.request.Request(behind + self.path, body, {"Content-Type": "application/json"})
                with DIRECT.open(request) as response:
                    self.send_response(200)
                    self.end_headers()
                    self.wfile.write(response.read())

            do_GET = do_POST = forward

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()


def test_the_ui_as_a_server_that_comes_and_goes(project, client, start, monkeypatch):
    experiment = client.create_experiment("toy", (project.parent / "artifacts").as_uri())
    client.create_run(experiment)
    ui = start("ui")
    address, port, page = re.fullmatch(r"Open (http://127.0.0.1:(\d+))/(.*)\n", ui.stdout.readline()).groups()
    assert page == f"#/experiments/{experiment}/runs?workflowType=machine_learning"
    assert_its_mlflow_has_no_telemetry(ui)

    with Gate(address) as gate:
        public = f"http://127.0.0.1:{gate.server_port}"
        secret = public.replace("//", "//me:hunter2@")
        run = start("run", "toy.yaml", "agent.pauses=[12,33]", f"mlflow.uri={secret}", "--out", "runs/a")
        toy.wait_for(lambda: received(client, "runs/a") == SCORES[:3])

        gate.down = True
        Path("go-12").touch()
        toy.wait_for(Path("paused-33").exists)
        said = toy.wait_for(lambda: "MLflow" in (line := run.stderr.readline()) and line)
        assert f"{public} is not taking this run" in said
        assert received(client, "runs/a") == SCORES[:3]

        gate.down = False
        toy.wait_for(lambda: received(client, "runs/a") == SCORES[:7])

        gate.down = True
        Path("go-33").touch()
        said += "".join(run.communicate(timeout=120))
        assert run.returncode == 0
        assert "rlx sync" in said
        assert toy.summary("runs/a")["mlflow"]["uri"] == public

        gate.down = False
        monkeypatch.setenv("MLFLOW_TRACKING_URI", secret)
        assert toy.command("sync", "runs").returncode == 0
        gate.shutdown()
    assert received(client, "runs/a") == SCORES
    assert client.get_run(toy.summary("runs/a")["mlflow"]["run_id"]).info.status == "FINISHED"
    assert "hunter2" not in said
    assert not [path for path in project.parent.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]

    ui.send_signal(signal.SIGTERM)
    assert ui.wait(60) == 0
    toy.wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", int(port))) != 0, seconds=20)


def test_a_server_that_never_answers_holds_up_no_training(start, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "600")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        run = start("run", "toy.yaml", "agent.pauses=[2,40]", f"mlflow.uri={uri}", "--out", "runs/a")
        with silent.accept()[0]:
            Path("go-2").touch()
            toy.wait_for(Path("paused-40").exists)
    Path("go-40").touch()
    assert run.wait(120) == 0
    assert toy.summary("runs/a")["mlflow"] == {"uri": uri, "run_id": None}


def shown(ui):
    """The runs on the page whose address `rlx ui` prints, by name: each one's status, last loss and artifacts."""
    opened = re.fullmatch(r"Open (http://[^/]*)/#/experiments/(\d+)/runs\?(.*)\n", ui.stdout.readline())
    assert opened, ui.stderr.read()
    address, experiment, query = opened.groups()
    server = MlflowClient(address)
    runs = {}
    for run in server.search_runs([experiment], parse_qs(query).get("searchFilter", [""])[0]):
        with DIRECT.open(f"{address}/api/2.0/mlflow/artifacts/list?run_id={run.info.run_id}") as response:
            files = [file["path"] for file in json.load(response).get("files", [])]
        runs[run.info.run_name] = run.info.status, run.data.metrics["loss"], files
    ui.terminate()
    assert ui.wait(60) == 0
    return runs


def log(listen, folder, loss):
    listener = listen(folder)
    listener.on_metrics(1, {"loss": loss})
    listener.on_end("finished")
    return listener


def test_the_closing_hint_opens_the_runs_store_from_anywhere(project, listen, start, monkeypatch):
    log(listen, "other", 2)
    (hint,) = log(listen, "a", 1).next_steps()
    monkeypatch.chdir(project.parent)
    ui = start(*shlex.split(hint)[1:])
    assert shown(ui) == {"a": ("FINISHED", 1, ["recipe.yaml"])}
    assert "temporary" not in ui.stderr.read()


def test_the_ui_of_a_moved_project_lists_artifacts_and_points_to_subfolders(project, listen, start, monkeypatch):
    log(listen, "a", 1)
    Path("sub/runs").mkdir(parents=True)
    Path("sub/runs/mlflow.db").touch()
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    ui = start("ui")
    assert shown(ui) == {"a": ("FINISHED", 1, ["recipe.yaml"])}
    assert "rlx ui runs sub/runs" in ui.stderr.read()


def test_the_ui_shows_runs_of_two_stores_and_of_none_together(project, listen, start, monkeypatch, empty_database):
    log(listen, "a", 1)
    Path("sub/runs").mkdir(parents=True)
    Path("sub/runs/mlflow.db").write_bytes(empty_database.read_bytes())
    with contextlib.chdir("sub"):
        log(listen, "b", 2)
    off = Path("off")
    off.mkdir()
    (off / "recipe.yaml").write_text("seed: 0")
    (off / "summary.json").write_text('{"status": "failed"}')
    (off / "metrics.jsonl").write_text('{"step": 1, "loss": 3, "other": null}\n')
    (scratch := project.with_name("scratch")).mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))

    def files():
        return {path: path.read_bytes() for path in project.rglob("*") if path.is_file() and path.suffix != ".lock"}

    before = files()
    assert shown(start("ui", "runs", "sub/runs/b", "off")) == {
        "a": ("FINISHED", 1, ["recipe.yaml"]),
        "b": ("FINISHED", 2, ["recipe.yaml"]),
        "off": ("FAILED", 3, ["recipe.yaml"]),
    }
    assert files() == before
    assert not list(scratch.glob("rlx-ui-*"))


def test_a_read_only_run_is_sent(listen, client):
    listener = listen("a", parent="sweep")
    listener.on_metrics(0, {"eval/count/score": 7})
    for path in [Path("runs/a"), *Path("runs/a").rglob("*")]:
        path.chmod(0o555)
    # Root writes anywhere until it gives that right up.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    result = toy.command("sync", "runs/a", prefix=prefix)
    assert (result.returncode, result.stderr) == (0, "")
    assert scores(client, result.stdout.split()[-1]) == [(0, 7)]
    assert not Path("runs/a/mlflow/receipt.json").exists()


def test_mistakes_give_one_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in [
            (["ui", "--uri", f"sqlite:///{tmp_path}/none.db"], "there are no runs in"),
            (["ui", "--port", taken.getsockname()[1]], "is in use"),
            (["run", "toy.yaml", "mlflow.uri=localhost:5000"], "is not a tracking URI"),
            (["sync", "runs"], "holds no run"),
            (["ui", "runs"], "holds no run"),
            (["ui", "runs", "--uri", "sqlite:///a.db"], "either runs or --uri"),
        ]:
            result = toy.command(*arguments)
            assert result.returncode == 2
            assert message in " ".join(result.stderr.split())


def test_the_training_process_does_not_import_mlflow():
    code = "import sys, rlx_mlflow.listener, rlx_mlflow.plugin; sys.exit('mlflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
