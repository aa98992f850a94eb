"""Installs rlx in each supported way, in new environments outside the checkout. Run it with `make test-packages`.

It needs a package index and takes minutes, so its name keeps it out of the quick tests. The ways of installing all of
rlx share one environment, from which every part is removed in between, so that PyTorch and MLflow are installed once.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PARTS = {
    tomllib.loads(path.read_text())["project"]["name"]
    for path in [ROOT / "core/pyproject.toml", *ROOT.glob("plugins/*/pyproject.toml")]
}
RECIPES = {path.relative_to(ROOT / "recipes").with_suffix("").as_posix() for path in ROOT.glob("recipes/**/*.yaml")}
NEED_FILES = {"fb_offline", "go2", "legged", "robot_team"}
VARIABLES = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "RLX_", "MLFLOW_"))}
VARIABLES["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"

TINY_BFM_ZERO = ["env.num_envs=8", "agent.warmup_steps=64", "agent.burst_every=32", "train.env_steps=512"]
TINY_DEFMARL = ["env.num_envs=4", "env.episode_steps=16", "agent.minibatches=2", "train.env_steps=256"]

TINY_SAC = ["env.num_envs=4", "agent.warmup_steps=64", "train.env_steps=256", "evaluators.returns.episode_steps=20"]


def call(*command, cwd, status=0, **variables):
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=VARIABLES | variables, capture_output=True, text=True)
    assert result.returncode == status, f"{command}\n{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
    return result


def parts(checkout, *names):
    """The folders of these plugins, and of all the parts that they are built on."""
    folders = set()
    for name in names:
        folder = checkout / ("core" if name == "core" else f"plugins/{name}")
        needed = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]
        folders |= {
            folder,
            *parts(checkout, *(re.match(r"rlx-([\w-]+)", x)[1] for x in needed if x.startswith("rlx-"))),
        }
    return sorted(folders)


class Environment:
    """A new virtual environment, and an empty folder to work in."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.bin = self.folder / "venv/bin"
        call(sys.executable, "-m", "venv", "venv", cwd=folder)

    def run(self, program, *arguments, status=0):
        return call(self.bin / program, *arguments, cwd=self.folder, status=status)

    def install(self, *arguments):
        report = self.folder / "report.json"
        self.run("pip", "install", "--no-compile", "--report", report, *arguments)
        for item in json.loads(report.read_text())["install"]:
            if item["metadata"]["name"].startswith("rlx"):
                assert item["download_info"]["url"].startswith("file://")

    def add_control_models(self):
        if sys.version_info >= (3, 13):
            self.install("--no-deps", "dm_control")

    def packages(self):
        code = "from importlib.metadata import distributions; print(*(found.name for found in distributions()))"
        return {name.lower() for name in self.run("python", "-c", code).stdout.split()}

    def parts(self):
        return {name for name in self.packages() if name.startswith("rlx")}

    def listing(self):
        listing = json.loads(self.run("rlx", "list", "--json").stdout)
        assert listing.pop("problems") == []
        assert set(listing.pop("recipes")) == RECIPES
        return {(kind, row["name"]): row["plugin"] for kind, rows in listing.items() for row in rows}

    def train(self, recipe, *overrides):
        out = Path(tempfile.mkdtemp(dir=self.folder)) / "run"
        self.run("rlx", "run", recipe, *overrides, "--out", out)
        summary = json.loads((out / "summary.json").read_text())
        assert summary["status"] == "finished"
        assert summary["updates"] > 0
        return summary


@pytest.fixture(scope="module")
def scratch():
    """Not pytest's own folder, which would keep gigabytes."""
    with tempfile.TemporaryDirectory(prefix="rlx-packages-") as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def repository(scratch):
    """A git repository of the checkout as it is now, committed or not."""
    folder = scratch / "repository"
    names = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.split("\0")
    for name in names:
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=rlx", "-c", "user.email=rlx@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        call("git", *command, cwd=folder)
    return folder


@pytest.fixture
def checkout(repository, scratch):
    """A clone, which a test deletes once it has installed from it."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    call("git", "clone", repository, folder, cwd=scratch)
    return folder


@pytest.fixture(scope="module")
def dist(repository, scratch):
    folder = scratch / "builder"
    call("git", "clone", repository, folder, cwd=scratch)
    # To pip, 0 here means no isolation: the wheels are built with this environment's hatchling.
    call("make", "wheels", f"BIN={Path(sys.executable).parent}", cwd=folder, PIP_NO_BUILD_ISOLATION="0")
    wheels = (folder / "dist").rename(scratch / "dist")
    shutil.rmtree(folder)
    return wheels


@pytest.fixture
def new(scratch):
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        yield Environment(folder)


@pytest.fixture(scope="module")
def shared(scratch):
    return Environment(tempfile.mkdtemp(dir=scratch))


@pytest.fixture
def emptied(shared):
    if present := shared.parts():
        shared.run("pip", "uninstall", "--yes", *present)
    assert not shared.parts()
    assert not (shared.bin / "rlx").exists()
    return shared


def check_main_job(environment):
    summary = environment.train("bfm_zero", *TINY_BFM_ZERO)
    assert summary["last"]["eval/tracking/emd"] > 0
    assert summary["updates"] > 0
    assert summary["mlflow"]["run_id"]
    assert "falls 0" in environment.run("rlx", "prompt", "g1", "--velocity", "0.5,0,0", "--steps", "50").stdout


def test_the_core_alone_then_a_new_plugin_then_the_world(new, checkout):
    new.install(checkout / "core")
    assert new.parts() == {"rlx-core"}
    assert not new.packages() & {"torch", "mujoco", "mlflow"}
    assert new.listing() == {}
    assert "no env named 'g1' is installed" in new.run("rlx", "check", "bfm_zero", status=2).stderr

    new.install(*parts(checkout, "scaffold"))
    new.run("rlx", "new-plugin", "mine", "--kind", "agent")
    new.install("./mine[test]")
    assert new.listing() == {("agents", "mine"): "rlx-mine"}
    assert " passed" in new.run("pytest", "mine").stdout
    assert new.train("mine/recipe.yaml")["last"]["eval/play/return"] > 0.5

    new.install(*parts(checkout, "world"))
    shutil.rmtree(checkout)
    assert "torch" not in new.packages()
    assert "eval/play/return" in new.train("mine/recipe.yaml", "env.type=cartpole")["last"]


def test_defmarl_without_mujoco(new, checkout):
    new.install(*parts(checkout, "buffers", "particles", "defmarl"))
    shutil.rmtree(checkout)
    assert "mujoco" not in new.packages()
    summary = new.train("defmarl", *TINY_DEFMARL, "evaluators.safety.episodes=4")
    assert 0 <= summary["last"]["eval/safety/safety_rate"] <= 1


def test_from_a_checkout(emptied, checkout):
    emptied.install(checkout)
    shutil.rmtree(checkout)
    assert emptied.parts() == PARTS | {"rlx"}
    emptied.run("pip", "check")
    check_main_job(emptied)


def test_from_git(emptied, checkout):
    emptied.install(f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    assert emptied.parts() == PARTS | {"rlx"}
    check_main_job(emptied)


def test_from_wheels_then_without_one_plugin(emptied, dist):
    emptied.install(*dist.glob("*.whl"))
    assert emptied.parts() == PARTS
    check_main_job(emptied)
    emptied.run("python", "-c", "import rlx_play._session")
    emptied.add_control_models()
    emptied.run("python", "-c", f"import rlx\nfor name in {sorted(RECIPES - NEED_FILES)}: rlx.check(name)")
    assert "give one of" in emptied.run("rlx", "check", "fb_offline", status=2).stderr

    before = emptied.listing()
    assert "rlx-emd" in before.values()
    emptied.run("pip", "uninstall", "--yes", "rlx-emd")
    assert emptied.listing() == {component: plugin for component, plugin in before.items() if plugin != "rlx-emd"}
    assert "no evaluator named 'tracking' is installed" in emptied.run("rlx", "check", "bfm_zero", status=2).stderr
    emptied.run("rlx", "check", "defmarl")

    emptied.run("pip", "uninstall", "--yes", *PARTS)
    emptied.install("--no-index", "--find-links", dist, *dist.glob("rlx_bfm_zero-*.whl"))
    assert "rlx-defmarl" not in emptied.parts()
    for command in ("import", "prompt", "export"):
        emptied.run("rlx", command, "--help")
    emptied.run("python", "-c", "import rlx; rlx.check('bfm_zero'); rlx.check('bfm_zero_paper')")


def test_sac_on_the_walker_with_only_its_plugins(emptied, checkout):
    emptied.install(*parts(checkout, "baselines", "buffers", "control", "gym"))
    shutil.rmtree(checkout)
    emptied.add_control_models()
    summary = emptied.train("walker_sac", *TINY_SAC)
    assert 0 < summary["last"]["eval/returns/return"] <= 20
