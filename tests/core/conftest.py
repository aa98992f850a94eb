from importlib.metadata import entry_points

import pytest

from tests.core.helpers import install


@pytest.fixture(autouse=True)
def _only_toys(tmp_path, monkeypatch):
    """Every test, and every process that it starts, sees the toy plugin alone and works in an empty folder."""
    others = entry_points(group="rlx").names - {"toolkit"}  # which joins the ranks under torchrun
    monkeypatch.setenv("RLX_DISABLE_PLUGINS", ",".join(others))
    install(monkeypatch, tmp_path, "toys", "tests.core.toy_plugin")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
