"""A working folder with the things that the manual's placeholders stand for."""

import shutil
import sys
from dataclasses import replace
from importlib import resources

import pytest

import rlx
from rlx_humanoid import starter_motions
from tests.docs.pages import ROOT
from tests.docs.reader import Reader
from tests.docs.shrinking import shrink_runs
from tests.plugins.humanoid.g1_helpers import write_motions
from tests.plugins.legged import dog
from tests.plugins.world.models import WALKER

SECONDS = {"wave_both": 1.1, "squat_deep": 6.1}
"""As much of the starter library as the pages name."""
RUNS = ("RUN", "runs/RUN")
MOTIONS = ("my_motions", "held_out", "takes", "LAFAN1")


@pytest.fixture(scope="session")
def short_motions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("motions")
    named = [motion for motion in starter_motions() if motion.name in SECONDS]
    write_motions([replace(each, qpos=each.qpos[: int(SECONDS[each.name] * each.fps)]) for each in named], folder)
    return folder


@pytest.fixture(scope="session")
def placeholders(tmp_path_factory, short_motions):
    folder = tmp_path_factory.mktemp("placeholders")
    with pytest.MonkeyPatch.context() as patch:
        shrink_runs(patch, short_motions)
        rlx.run("bfm_zero", out=folder / RUNS[0])
    shutil.copytree(folder / RUNS[0], folder / RUNS[1])
    for name in MOTIONS:
        shutil.copytree(short_motions, folder / name)
    for name in ("examples", "recipes"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / "robot.xml").write_text(WALKER)
    dog.write(folder, "go2_description.urdf", "dog_motions")
    example = resources.files("rlx.testing._examples").joinpath("env.py").read_text(encoding="utf-8")
    (folder / "my_file.py").write_text(example.replace("Example", "My"))
    return folder


@pytest.fixture
def reader(tmp_path, monkeypatch, placeholders, short_motions):
    shutil.copytree(placeholders, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.setenv("MLFLOW_PASSWORD", "secret")
    shrink_runs(monkeypatch, short_motions)
    yield Reader(monkeypatch)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
