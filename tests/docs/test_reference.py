import runpy

import pytest

from tests.docs.pages import ROOT


@pytest.fixture(scope="module")
def pages():
    return runpy.run_path(str(ROOT / "docs/reference/generate.py"))["pages"]()


def test_the_references_are_current(pages):
    stale = [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `make reference`"


def test_they_reach_nested_commands_and_settings(pages):
    commands, settings, python, _ = pages.values()
    assert "## rlx_fb_cpr\n" in python
    assert "| `WorldVecEnv` |" in python
    assert "| `Storage.groups` | Observation groups to keep. |" in python
    assert "## rlx motions convert" in commands
    assert "| `--weighted`, `--no-weighted` | on |" in commands
    assert "| `keep_checkpoints` | `2` | whole number > 0, or null |" in settings
    assert "| `pushes.interval` | `[1.0, 3.0]` |" in settings
