import re
from pathlib import Path

import pytest

from tests.plugins.world.models import WALKER

ROOT = Path(__file__).resolve().parents[3]


def run_examples(page):
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(example, names)
    return names


def test_the_readmes_controller_keeps_every_pole_up():
    assert run_examples("plugins/world/README.md")["world"].simulator.time == pytest.approx(100 * 0.008)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    pytest.importorskip("stable_baselines3")
    (tmp_path / "robot.xml").write_text(WALKER)
    monkeypatch.chdir(tmp_path)
    names = run_examples("docs/world.md")
    assert names["world"].simulator.get_parameter("opt.gravity")[2:5, 2].tolist() == [-9, -1.62, -9]
    assert names["obs"].shape == (256, 4)
