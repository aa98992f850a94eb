import pytest

import rlx
from rlx_mlflow import uris


@pytest.mark.parametrize("password", ["hun@ter/2", "hunter?2", "hunter#2"])
def test_a_password_that_a_client_would_take_for_a_host_is_refused(password, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:{password}@127.0.0.1:5000")
    with pytest.raises(rlx.InputError, match="MLFLOW_TRACKING_URI: it is unclear where the login ends") as refused:
        uris.choose(None)
    assert "hun" not in str(refused.value)


def test_an_escaped_password_is_used_as_it_is(monkeypatch):
    uri = "http://me:hun@ter%2F2@127.0.0.1:5000/team"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert uris.choose(None) == uri
