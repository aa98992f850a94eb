"""`rlx ui` in this process, with a stand-in for MLflow's server. test_live.py has the real one."""

import contextlib
import json
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path
from unittest import mock

import pytest
from mlflow import MlflowClient

from tests.core.helpers import command
from tests.plugins.mlflow.stores import edit_summary, resume, train


@pytest.fixture
def ui(sync, monkeypatch, capsys):
    """Runs the command, and takes one of `steps` at each of its pauses. Gives the page's table as it is at the end."""
    start, sleep, handler = subprocess.Popen, time.sleep, signal.getsignal(signal.SIGTERM)

    def ui(*arguments, steps=()):
        steps, page = iter(steps), mock.Mock()

        def server(arguments, **options):
            if "server" not in arguments:
                return start(arguments, **options)
            page.client = MlflowClient(options["env"]["MLFLOW_BACKEND_STORE_URI"])
            stack.enter_context(socket.create_server(("127.0.0.1", int(arguments[arguments.index("--port") + 1]))))
            return contextlib.nullcontext(mock.Mock(poll=lambda: None))

        def pause(seconds):
            if seconds < 0.2:  # A library's own.
                return sleep(seconds)
            printed = capsys.readouterr()
            page.out, page.err = page.out + printed.out, page.err + printed.err
            if step := next(steps, None):
                return step()
            experiment, name = re.search(r"#/experiments/(\d+)/runs\?viewStateShareKey=([\w-]+)", page.out).groups()
            view = json.loads(page.client.get_experiment(experiment).tags[f"mlflow.sharedViewState.{name}"])
            runs = page.client.search_runs([experiment], view["searchFilter"])
            page.columns, page.rows = view["selectedColumns"], {run.info.run_name: row(run) for run in runs}
            raise KeyboardInterrupt

        def row(run):
            files = [file.path for file in page.client.list_artifacts(run.info.run_id)]
            return run.info.status, run.data.metrics["eval/count/score"], files

        page.out = page.err = ""
        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.object(subprocess, "Popen", server))
            stack.enter_context(mock.patch.object(time, "sleep", pause))
            assert command(capsys, "ui", *arguments).status == 0
        return page

    yield ui
    signal.signal(signal.SIGTERM, handler)


def test_named_runs_open_in_their_store_from_anywhere_and_hide_none_later(ui, sync, project):
    train("a")
    train("b", "agent.slope=2")
    sync()
    with contextlib.chdir(project.parent):
        page = ui(project / "runs/a")
    assert page.rows == {"a": ("FINISHED", 20, ["eval", "recipe.yaml"])}
    assert "temporary" not in page.err
    page = ui()
    assert page.rows.keys() == {"a", "b"}
    assert page.columns == ["metrics.`eval/count/score`", "params.`agent.slope`", "tags.`rlx.error`"]


def test_it_sends_what_no_sender_did_but_restores_nothing(ui, sync, client):
    run = train("a")
    sync()
    train("deleted")
    client.delete_run(sync("runs/deleted"))
    # As a run leaves it that dies with its sender.
    client.update_run(sync("runs/a"), "RUNNING")
    edit_summary(resume("a", 30).folder, status="interrupted")
    page = ui(steps=[lambda: run.evaluate(run.folder / "eval")])
    assert page.rows == {"a": ("KILLED", 30, ["eval", "recipe.yaml", "resume1", "rlx eval"])}


def test_it_waits_for_a_run_that_has_just_begun(ui, sync):
    Path("runs/mlflow.db").rename("empty.db")
    Path("runs/a").mkdir()
    Path("runs/a/.lock").touch()
    page = ui("runs/a", steps=[train, lambda: (Path("empty.db").rename("runs/mlflow.db"), sync())])
    assert (list(page.rows), "temporary" in page.err) == (["a"], False)


def test_a_moved_project_lists_artifacts_and_points_to_subfolders(ui, sync, project, monkeypatch):
    train()
    sync()
    Path("sub/runs").mkdir(parents=True)
    Path("sub/runs/mlflow.db").touch()
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._artifact_repos_cache", {})  # As in a new process.
    page = ui()
    assert page.rows == {"a": ("FINISHED", 20, ["eval", "recipe.yaml"])}
    assert "rlx ui runs sub/runs" in page.err


def test_runs_of_two_stores_and_of_none_are_copied_and_followed(ui, sync, empty_database):
    train("a")
    train("b", f"mlflow.uri=sqlite:///{shutil.copy(empty_database, 'other.db')}")
    sync()
    train("off", "mlflow.enabled=false")

    def files():
        paths = [*Path().rglob("*.db"), *Path().glob("runs/*/mlflow/*.json")]
        return {path: path.read_bytes() for path in paths}

    before = files()
    page = ui("runs", steps=[lambda: resume("off", 30)])
    assert page.rows == {
        "a": ("FINISHED", 20, ["eval", "recipe.yaml"]),
        "b": ("FINISHED", 20, ["eval", "recipe.yaml"]),
        "off": ("FINISHED", 30, ["last evaluation", "recipe.yaml"]),
    }
    assert files() == before
    assert not Path(page.client.tracking_uri.removeprefix("sqlite:///")).parent.exists()


def test_mistakes_give_one_message(ui, tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in [
            (["ui", "--uri", f"sqlite:///{tmp_path}/none.db"], "there are no runs in"),
            (["ui", "--uri", "localhost:5000"], "--uri: 'localhost:5000' is not a tracking URI"),
            (["ui", "--port", taken.getsockname()[1]], "is in use"),
            (["run", "toy.yaml", "mlflow.uri=localhost:5000"], "is not a tracking URI"),
            (["sync", "runs"], "holds no run"),
            (["ui", "runs"], "holds no run"),
            (["ui", "runs", "--uri", "sqlite:///a.db"], "either runs or --uri"),
        ]:
            result = command(capsys, *arguments)
            assert (result.status, message in result.err) == (2, True), result.err
