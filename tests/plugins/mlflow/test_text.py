import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.utils.validation import _validate_length_limit, _validate_metric_name

import rlx
from rlx_mlflow import text, uris
from rlx_mlflow.location import store_of


@given(st.text(alphabet="a./ [=é\n", max_size=8) | st.text(max_size=400))
def test_mlflow_accepts_every_key(name):
    key = text.as_key(name or "x")
    _validate_metric_name(key)
    _validate_length_limit("key", 250, key)


@pytest.mark.parametrize("name", ["=A1", "+1", "-x", "@SUM(1)", "\t=1", "  =1"])
def test_formulas_become_text_in_cells_and_headings(name):
    assert text.as_csv([{name: name, "n": -1.5}]).decode() == f"'{name},n\r\n'{name},-1.5\r\n"


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://me:hunter2@host/mlflow", "https://host/mlflow"),
        ("https://hunter2@host", "https://host"),
        ("postgresql://me:hunter2@/x@host:5432/db", "postgresql://host:5432/db"),
        ("mysql+pymysql://host/db?password=x@hunter2&charset=utf8", "mysql+pymysql://host/db?charset=utf8"),
    ],
)
def test_secrets_are_kept_out_of_uris_and_messages(uri, shown):
    assert uris.public(uri) == shown
    assert "hunter2" not in uris.scrub(f"no answer from {uri}/api", uri)


def test_which_uri_applies(tmp_path, monkeypatch):
    def resumed(earlier):
        return store_of(tmp_path / "run", {"uri": earlier, "id": "0"})

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert uris.choose(None) == f"sqlite:///{tmp_path}/runs/mlflow.db"
    assert uris.choose("sqlite:///a.db?timeout=9") == f"sqlite:///{tmp_path}/a.db?timeout=9"
    assert resumed("sqlite:////moved/away.db") == f"sqlite:///{tmp_path}/runs/mlflow.db"

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:hunter2@team")
    assert uris.choose(None) == "http://me:hunter2@team"
    assert uris.choose("http://other") == "http://other"
    assert resumed("http://earlier") == "http://earlier"
    assert uris.choose("http://you:yours@team") == "http://you:yours@team"
    assert uris.choose("http://team") == resumed("http://team") == "http://me:hunter2@team"


@pytest.mark.parametrize("uri", ["localhost:5000", "htp://me:hunter2@host", "me:hunter2@host", "runs", "sqlite://a.db"])
def test_what_is_no_tracking_uri_is_refused(uri):
    with pytest.raises(rlx.InputError, match="is not a tracking URI") as error:
        uris.check(uri)
    assert "hunter2" not in str(error.value)
