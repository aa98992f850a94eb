import logging
import os
import shutil
from unittest import mock

import pytest

from rlx_mlflow.process import QUIET

os.environ.update(QUIET)  # Before any test imports MLflow.
os.environ["MLFLOW_SQLALCHEMYSTORE_POOLCLASS"] = "NullPool"  # Tests delete and move stores that they have open.


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Made once, because MLflow's migrations take seconds."""
    from rlx_mlflow.store import Store

    file = tmp_path_factory.mktemp("template") / "mlflow.db"
    Store(f"sqlite:///{file}")
    return file


@pytest.fixture
def project(tmp_path, monkeypatch, empty_database):
    """A working folder, with logging on and an empty default store."""
    folder = tmp_path / "my prøject 100%25"
    (folder / "runs").mkdir(parents=True)
    shutil.copy(empty_database, folder / "runs" / "mlflow.db")
    monkeypatch.chdir(folder)
    for name in ("RLX_MLFLOW", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def client(project):
    from mlflow import MlflowClient

    from rlx_mlflow.uris import sqlite_uri

    return MlflowClient(sqlite_uri(project / "runs" / "mlflow.db"))


@pytest.fixture
def listen(project, monkeypatch):
    """Starts a listener on a folder under runs/."""
    from tests.plugins.mlflow import logging_here

    monkeypatch.setattr("rlx_mlflow.listener.SenderProcess", logging_here.SenderHere)
    return logging_here.start


@pytest.fixture
def command_here():
    """For a test that calls a command in this process, which the command sets up for MLflow."""
    with mock.patch.dict(os.environ):
        yield
    logging.disable(logging.NOTSET)
