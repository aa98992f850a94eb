"""`rlx sync` against stores that lost a run, or refuse it."""

import json
import os
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.plugins.mlflow import toy
from tests.plugins.mlflow.stores import artifact, runs_in, scores, train

STORE = Path("runs/mlflow.db")


def assert_whole(client):
    (run,) = [run.info for run in runs_in(client) if run.data.params]
    assert (run.status, scores(client, run.run_id)) == ("FINISHED", [0, 10, 20])
    assert artifact(client, run.run_id, "eval/count/000000000010/a.gif") == "film 10.0"


def test_a_deleted_store_is_filled_again_in_its_place(sync, client, project, monkeypatch):
    train()
    sync()
    STORE.unlink()
    shutil.rmtree("runs/mlflow-artifacts")
    monkeypatch.chdir(project.parent)
    sync(project / "runs")
    assert_whole(client)
    assert not Path("runs").exists()


def test_lost_artifacts_a_lost_receipt_and_a_renamed_experiment_make_no_second_run(sync, client):
    train()
    run = client.get_run(sync()).info
    shutil.rmtree("runs/mlflow-artifacts")
    Path("runs/a/mlflow/receipt.json").unlink()
    assert sync() == run.run_id
    assert_whole(client)
    client.rename_experiment(run.experiment_id, "renamed")
    assert (sync(), runs_in(client)) == (run.run_id, [])


def test_a_run_that_was_deleted_in_the_ui_comes_back(sync, client):
    train("a", "mlflow.parent=sweep")
    run_id = sync()
    for run in runs_in(client):
        client.delete_run(run.info.run_id)
    assert (sync(), len(runs_in(client))) == (run_id, 2)
    assert_whole(client)


def test_a_deleted_experiment_holds_up_no_other_run(sync, client):
    train("a", "mlflow.experiment=gone")
    client.delete_experiment(client.get_run(sync()).info.experiment_id)
    train("b")
    assert "mlflow experiments restore" in sync(status=1)
    assert_whole(client)


def test_a_damaged_store_is_named(sync):
    train(steps=0)
    STORE.write_text("not a database" * 100)
    assert "mlflow.db is not taking this run, which waits in its folder: file is not a database" in sync(status=1)


def test_a_read_only_run_is_sent(sync, client):
    train("a", "mlflow.parent=sweep")
    for path in [Path("runs/a"), *Path("runs/a").rglob("*")]:
        path.chmod(0o555)
    # Root writes anywhere until it gives that right up.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    with toy.started("sync", "runs/a", prefix=prefix) as process:
        assert process.wait(240) == 0, process.stdout.read()
    assert_whole(client)
    assert not Path("runs/a/mlflow/receipt.json").exists()


class Workspace(BaseHTTPRequestHandler):
    """As much of Databricks as one run needs. With the server's `status` set, it answers nothing else."""

    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        call = self.path.partition("?")[0].removeprefix("/api/2.0/")
        status, answer = 200, {"run": {"info": {"run_id": "a" * 32, "artifact_uri": self.server.artifacts}}}
        if self.server.status:
            status, answer = self.server.status, "no"
        elif call == "preview/scim/v2/Me":
            answer = {"userName": "me"}
        elif call == "mlflow/experiments/get":
            answer = {"experiment": {"experiment_id": "1", "lifecycle_stage": "active"}}
        elif call == "mlflow/experiments/get-by-name" and self.server.experiments:
            answer = {"experiment": {"experiment_id": "1"}}
        elif call == "mlflow/experiments/get-by-name" or self.path.endswith("=none"):
            status, answer = 404, {"error_code": "RESOURCE_DOES_NOT_EXIST"}
        elif call == "mlflow/experiments/create" and not body["name"].startswith("/"):
            status, answer = 400, {"error_code": "INVALID_PARAMETER_VALUE", "message": "must be an absolute path"}
        elif call == "mlflow/experiments/create":
            self.server.experiments.append(body["name"])
            answer = {"experiment_id": "1"}
        self.server.metrics += [metric["key"] for metric in body.get("metrics", [])]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Workspace) as server:
        server.status, server.experiments, server.metrics = None, [], []
        server.artifacts = tmp_path.as_uri()
        server.uri = f"http://127.0.0.1:{server.server_port}"
        # Without its SDK, MLflow looks for a workspace in these variables, and nowhere on the network.
        own = {"MLFLOW_ENABLE_DB_SDK": "false", "DATABRICKS_HOST": server.uri, "DATABRICKS_TOKEN": "made-up"}
        for name, value in (own | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("given", "created"), [("null", "/Users/me/toy"), ("/Shared/team", "/Shared/team")])
def test_databricks_gets_an_absolute_path(sync, server, given, created):
    train("a", "mlflow.uri=databricks", f"mlflow.experiment={given}", steps=0)
    sync()
    assert server.experiments == [created]
    assert "eval/count/score" in server.metrics


@pytest.mark.parametrize("status", [401, 502])
def test_a_refusal_is_told_without_the_password(sync, server, monkeypatch, status):
    server.status = status
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri.replace("//", "//me:hunter2@"))
    train(steps=0)
    message = sync(status=1)
    assert str(status) in message.replace(server.uri, "")
    assert "hunter2" not in message


def test_a_closed_port_is_told_by_its_cause(sync):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        train("a", f"mlflow.uri=http://127.0.0.1:{closed.getsockname()[1]}", steps=0)
        assert sync(status=1).endswith("Connection refused\n")
