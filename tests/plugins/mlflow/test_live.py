"""Runs through the `rlx` program, with the real sender and a real MLflow server."""

import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from tests.core.helpers import command
from tests.plugins.mlflow import toy
from tests.plugins.mlflow.stores import runs_in, scores

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def received(client):
    return [scores(client, run.info.run_id) for run in runs_in(client) if run.data.params]


def test_a_lost_store_a_kill_and_a_resume(client, empty_database, capsys):
    arguments = ["agent.pauses=[12,33]", "mlflow.parent=group", "--out", "runs/a"]
    with toy.started("run", "toy.yaml", *arguments) as run:
        toy.wait_for(lambda: run.poll() is not None or Path("runs/a/mlflow/receipt.json").exists())
        toy.wait_for(lambda: received(client) == [[0, 10]])
        assert [each.info.status for each in runs_in(client)] == ["RUNNING", "RUNNING"]
        assert "is still sending by itself" in command(capsys, "sync", "runs").out

        shutil.copy(empty_database, "empty.db")
        Path("empty.db").replace("runs/mlflow.db")
        Path("go-12").touch()
        toy.wait_for(lambda: received(client) == [[0, 10, 20, 30]])
        run.kill()
        toy.wait_for(lambda: [each.info.status for each in runs_in(client)] == ["KILLED", "KILLED"])

    resumed = command(capsys, "resume", "runs/a", "agent.pauses=[]", "--trust-code")
    assert (resumed.status, "rlx ui " in resumed.out) == (0, True)
    assert received(client) == [[0, 10, 20, 30, 40]]
    logged = client.get_run(toy.summary("runs/a")["mlflow"]["run_id"])
    assert (logged.info.status, logged.data.params["resume1/agent.pauses"]) == ("FINISHED", "[]")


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


@pytest.fixture
def served(project, client, monkeypatch):
    """The address of `rlx ui`, which must leave nothing running."""
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    experiment = client.create_experiment("toy", (project.parent / "artifacts").as_uri())
    client.delete_run(client.create_run(experiment).info.run_id)
    with toy.started("ui") as ui:
        opened = next(line for line in ui.stdout if line.startswith("Open"))
        address, port = re.match(r"Open (http://127.0.0.1:(\d+))/#/experiments", opened).groups()
        # MLflow is silent under pytest anyway, so only its environment can show this.
        assert psutil.Process(ui.pid).children()[0].environ()["MLFLOW_DISABLE_TELEMETRY"] == "true"
        yield address
        ui.send_signal(signal.SIGTERM)
        assert ui.wait(60) == 0
    toy.wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", int(port))) != 0, seconds=20)


def test_a_server_that_comes_and_goes(project, client, served, monkeypatch, capsys):
    with Gate(served) as gate:
        public = f"http://127.0.0.1:{gate.server_port}"
        secret = public.replace("//", "//me:hunter2@")
        gate.down = True
        with toy.started("run", "toy.yaml", "agent.pauses=[33]", f"mlflow.uri={secret}", "--out", "runs/a") as run:
            said = next(line for line in run.stdout if "MLflow" in line)
            assert f"{public} is not taking this run" in said
            gate.down = False
            said += next(line for line in run.stdout if "is back" in line)
            toy.wait_for(lambda: received(client) == [[0, 10, 20, 30]])

            gate.down = True
            Path("go-33").touch()
            said += run.stdout.read()
            assert (run.wait(), "rlx sync" in said) == (0, True)
        assert toy.summary("runs/a")["mlflow"]["uri"] == public

        gate.down = False
        monkeypatch.setenv("MLFLOW_TRACKING_URI", secret)
        assert command(capsys, "sync", "runs").status == 0
        gate.shutdown()
    assert received(client) == [[0, 10, 20, 30, 40]]
    assert client.get_run(toy.summary("runs/a")["mlflow"]["run_id"]).info.status == "FINISHED"
    assert "hunter2" not in said
    assert not [path for path in project.parent.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_server_that_never_answers_holds_up_no_training(project, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "600")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(240)
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with toy.started("run", "toy.yaml", "agent.pauses=[2]", f"mlflow.uri={uri}", "--out", "runs/a") as run:
            with silent.accept()[0]:
                Path("go-2").touch()
                toy.wait_for(lambda: toy.summary("runs/a")["status"] == "finished")
                silent.close()
            assert run.wait(120) == 0
    assert toy.summary("runs/a")["mlflow"] == {"uri": uri, "run_id": None}


def test_the_training_process_does_not_import_mlflow(project):
    code = "import sys, rlx; rlx.run('toy.yaml', ['mlflow.uri=sqlite:///toy.py/x']); sys.exit('mlflow' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("is not taking this run")) == (0, 1), done.stderr
