import logging
import os
import shutil
import subprocess
from unittest import mock

import pytest

from tests.core.helpers import command
from tests.plugins.mlflow import toy

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # Before any test imports MLflow.
os.environ["MLFLOW_SQLALCHEMYSTORE_POOLCLASS"] = "NullPool"  # Tests delete and move stores that they have open.


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Made once, because MLflow takes seconds to set one up."""
    from mlflow import MlflowClient

    file = tmp_path_factory.mktemp("template") / "mlflow.db"
    MlflowClient(f"sqlite:///{file}").search_experiments()
    return file


@pytest.fixture
def project(tmp_path, monkeypatch, empty_database):
    """A working folder with toy.yaml, logging on and an empty default store."""
    folder = tmp_path / "my prøject 100%25"
    (folder / "runs").mkdir(parents=True)
    shutil.copy(empty_database, folder / "runs" / "mlflow.db")
    toy.install(folder)
    monkeypatch.chdir(folder)
    for name in ("RLX_MLFLOW", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
        monkeypatch.delenv(name, raising=False)
    with mock.patch.dict(os.environ):  # Commands set their process up for MLflow.
        yield folder
    logging.disable(logging.NOTSET)


@pytest.fixture
def client(project):
    from tests.plugins.mlflow.stores import client_of

    return client_of(project)


@pytest.fixture
def sync(project, monkeypatch, capsys):
    """`rlx sync` in this process. Runs start no sender, which does the same but takes seconds to import MLflow."""
    start = subprocess.Popen

    def without_sender(arguments, **options):
        return mock.Mock() if "MLFLOW_TRACKING_URI" in (options.get("env") or {}) else start(arguments, **options)

    def sync(folder="runs", status=0):
        result = command(capsys, "sync", folder)
        assert result.status == status, result.err
        return result.err if status else result.out.split()[-1]

    monkeypatch.setattr(subprocess, "Popen", without_sender)
    return sync
