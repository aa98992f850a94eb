"""`rlx sync` against stores that lost a run, or refuse it."""

import json
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

import rlx
from rlx_mlflow import sender
from rlx_mlflow.journal import Journal
from rlx_mlflow.sync import sync_runs
from tests.plugins.mlflow.logging_here import artifact, as_release_0_1_0, end, points

pytestmark = pytest.mark.usefixtures("command_here")
RUNS, STORE = [Path("runs")], Path("runs/mlflow.db")


def train(listen, client, folder="one", **settings):
    listener = listen(folder, **settings)
    listener.on_metrics(1, {"loss": 2.0})
    listener.on_evaluation(1, "e", rlx.Evaluation(metrics={}, files={"a.gif": b"film"}))
    return end(listener, client)


def assert_whole(client):
    (run,) = client.search_runs([client.get_experiment_by_name("toy").experiment_id], "params.seed = '3'")
    assert (run.info.status, points(client, run, "loss")) == ("FINISHED", [(1, 2.0)])
    assert artifact(client, run, "eval/e/000000000001/a.gif") == b"film"
    return run


def test_a_deleted_store_is_filled_again_in_its_place(listen, client, project, monkeypatch):
    train(listen, client)
    STORE.unlink()
    shutil.rmtree("runs/mlflow-artifacts")
    monkeypatch.chdir(project.parent)
    sync_runs([project / "runs"])
    assert_whole(client)
    assert not Path("runs").exists()


def test_a_run_of_0_1_0_takes_its_artifacts_from_beside_the_store(listen, client, empty_database):
    as_release_0_1_0("runs/one", client, train(listen, client))
    shutil.copy(empty_database, STORE)
    sync_runs(RUNS)
    assert_whole(client)


def test_a_store_from_a_backup_and_lost_artifacts_are_made_whole(listen, client):
    listener = listen()
    listener.close()
    backup = STORE.read_bytes()
    train(listen, client)
    STORE.write_bytes(backup)
    shutil.rmtree("runs/mlflow-artifacts")
    sync_runs(RUNS)
    assert assert_whole(client).info.run_id == listener.summary()["run_id"]


def test_a_run_that_was_deleted_in_the_ui_comes_back(listen, client, capsys):
    run = train(listen, client, parent="sweep")
    parent = run.data.tags["mlflow.parentRunId"]
    client.delete_run(run.info.run_id)
    client.delete_run(parent)
    sync_runs(RUNS)
    assert assert_whole(client).info.run_id == run.info.run_id
    assert client.get_run(parent).info.lifecycle_stage == "active"
    assert "had been deleted" in capsys.readouterr().out


def test_a_store_that_is_deleted_during_training_is_filled_again(listen, client):
    listener = listen()
    listener.on_metrics(1, {"loss": 2.0})
    following = sender.Sender(Journal(Path("runs/one")), client.tracking_uri)
    following.deliver(last=False)
    STORE.unlink()
    listener.on_metrics(2, {"loss": 1.0})
    following.deliver(last=False)
    assert points(client, client.get_run(listener.summary()["run_id"]), "loss") == [(1, 2.0), (2, 1.0)]


def refusal():
    with pytest.raises(rlx.RunError) as raised:
        sync_runs(RUNS)
    return str(raised.value)


def test_a_deleted_experiment_is_a_lasting_error_that_holds_up_no_other_run(listen, client):
    client.delete_experiment(train(listen, client, "a", experiment="gone").info.experiment_id)
    client.delete_run(train(listen, client, "b").info.run_id)
    message = refusal()
    assert "mlflow experiments restore" in message
    assert "later" not in message
    assert_whole(client)


def test_a_damaged_store_is_a_lasting_error(listen):
    listen()
    STORE.write_text("not a database" * 100)
    message = refusal()
    assert "not a database" in message
    assert "later" not in message


class Workspace(BaseHTTPRequestHandler):
    """As much of Databricks as one run needs. With the server's `status` set, it answers nothing else."""

    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        call = self.path.partition("?")[0].removeprefix("/api/2.0/")
        status, answer = 200, {"run": {"info": {"run_id": "a" * 32, "lifecycle_stage": "active", "status": "FINISHED"}}}
        if self.server.status:
            status, answer = self.server.status, "no"
        elif call == "preview/scim/v2/Me":
            answer = {"userName": "me"}
        elif call == "mlflow/experiments/get-by-name":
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
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Workspace) as server:
        server.status, server.experiments, server.metrics = None, [], []
        server.uri = f"http://127.0.0.1:{server.server_port}"
        # Without its SDK, MLflow looks for a workspace in these variables, and nowhere on the network.
        own = {"MLFLOW_ENABLE_DB_SDK": "false", "DATABRICKS_HOST": server.uri, "DATABRICKS_TOKEN": "made-up"}
        for name, value in (own | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("given", "created"), [(None, "/Users/me/toy"), ("/Shared/team", "/Shared/team")])
def test_databricks_gets_an_absolute_path(listen, server, given, created):
    listener = listen(uri="databricks", experiment=given)
    listener.on_metrics(1, {"loss": 1.0})
    shutil.rmtree("runs/one/mlflow/outbox")  # The stand-in has no artifact store.
    listener.on_end("finished")
    assert (server.experiments, server.metrics) == ([created], ["loss"])


@pytest.mark.parametrize(("status", "passes"), [(401, False), (403, False), (404, False), (429, True), (502, True)])
def test_only_an_outage_is_worth_trying_later(listen, server, status, passes):
    server.status = status
    listen(uri=server.uri)
    message = refusal()
    assert str(status) in message.replace(server.uri, "")
    assert ("try later" in message) == passes


def test_a_closed_port_is_worth_trying_later(listen):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        listen(uri=f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert "try later" in refusal()


@pytest.mark.parametrize(("status", "words", "pause"), [(403, "cannot take", 600), (503, "is not taking", 4)])
def test_training_tells_a_refusal_once_and_seldom_asks_again(listen, server, status, words, pause):
    server.status = status
    listen(uri=server.uri)
    pauses = []
    ended = SimpleNamespace(is_set=lambda: len(pauses) == 2, wait=pauses.append)
    with open("told", "w") as told:
        sender.follow(Journal(Path("runs/one")), server.uri, ended, told.fileno())
    assert pauses[-1] == pause
    assert Path("told").read_text().count(words) == 1
