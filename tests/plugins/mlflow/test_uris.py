"""Which store a run logs to, and that no secret is stored."""

import pytest

import rlx
from tests.plugins.mlflow.stores import resume, train

pytestmark = pytest.mark.usefixtures("sync")  # No sender starts, so no host is contacted.


def store_of(name, *overrides):
    return train(name, *overrides, steps=0).summary["mlflow"]["uri"]


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://me:hunter2@127.0.0.1/mlflow", "https://127.0.0.1/mlflow"),
        ("https://hunter2@127.0.0.1", "https://127.0.0.1"),
        ("http://me:hun@ter2%2Fhunter2@127.0.0.1/team", "http://127.0.0.1/team"),
        ("postgresql://me:hunter2@/x@127.0.0.1:5432/db", "postgresql://127.0.0.1:5432/db"),
        ("mysql+pymysql://127.0.0.1/db?password=x@hunter2&charset=utf8", "mysql+pymysql://127.0.0.1/db?charset=utf8"),
    ],
)
def test_secrets_are_not_stored(project, monkeypatch, uri, shown):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert store_of("a") == shown
    assert not [path for path in project.glob("runs/a/**/*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_which_uri_applies(client, monkeypatch):
    assert store_of("a") == client.tracking_uri
    given = store_of("b", "mlflow.uri=sqlite:///runs/b.db?timeout=9")
    assert given == client.tracking_uri.replace("mlflow.db", "b.db?timeout=9")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1/team")
    assert store_of("c", "mlflow.uri=http://127.0.0.1/other") == "http://127.0.0.1/other"
    assert resume("a", 0).summary["mlflow"]["uri"] == client.tracking_uri
    assert resume("b", 0, "mlflow.uri=http://127.0.0.1/new").summary["mlflow"]["uri"] == "http://127.0.0.1/new"


@pytest.mark.parametrize(
    "uri", ["localhost:5000", "htp://me:hunter2@127.0.0.1", "me:hunter2@127.0.0.1", "runs", "sqlite://a.db"]
)
def test_what_is_no_tracking_uri_is_refused(uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(rlx.InputError, match="is not a tracking URI") as refused:
        train()
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("password", ["hun@ter/2", "hunter?2", "hunter#2"])
def test_a_password_that_a_client_would_take_for_a_host_is_refused(password, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:{password}@127.0.0.1:5000")
    with pytest.raises(rlx.InputError, match="MLFLOW_TRACKING_URI: it is unclear where the login ends") as refused:
        train()
    assert "hun" not in str(refused.value)
