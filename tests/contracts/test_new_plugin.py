"""`rlx new-plugin`, with packages that pip really installs, into a folder that only these tests see."""

import importlib.metadata
import json
import math
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import rlx
from rlx._cli import main
from tests.core import helpers

KINDS = ("env", "agent", "buffer", "evaluator", "prioritizer")
EXAMPLES = (*KINDS, "team")


def rlx_status(*arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(list(map(str, arguments)))
    return exit_info.value.code


def python(*arguments, path=(), cwd=None):
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=variables, cwd=cwd, capture_output=True, text=True)


def install(target, *folders):
    flags = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "--disable-pip-version-check"]
    result = python("-m", "pip", "install", *flags, "--target", target, *folders)
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Has a plugin of each kind, and `site`, in which they are installed."""
    home = tmp_path_factory.mktemp("plugins")
    for kind in EXAMPLES:
        assert rlx_status("new-plugin", home / f"my-{kind}", "--kind", kind) == 0
    install(home / "site", *(home / f"my-{kind}" for kind in EXAMPLES))
    return home


def test_they_show_in_the_list(home, monkeypatch, capsys):
    monkeypatch.syspath_prepend(home / "site")
    found = json.loads(helpers.command(capsys, "list", "--json").out)
    assert found["problems"] == []
    for kind in KINDS:
        assert (f"my_{kind}", f"rlx-my-{kind}") in [(row["name"], row["plugin"]) for row in found[f"{kind}s"]]


def test_they_need_nothing_of_rlx_from_an_index(home):
    packages = list(importlib.metadata.distributions(path=[str(home / "site")]))
    assert len(packages) == len(EXAMPLES)
    assert not [needed for package in packages for needed in package.requires if needed.startswith("rlx")]


def test_they_pass_their_contract_tests(home):
    result = python("-m", "pytest", "-v", *(f"my-{kind}/tests" for kind in EXAMPLES), path=[home / "site"], cwd=home)
    assert result.returncode == 0, result.stdout
    for kind in EXAMPLES:
        assert f"TestMy{kind.capitalize() * 2}::test_state PASSED" in result.stdout


@pytest.mark.parametrize("kind", KINDS)
def test_their_recipes_learn(home, kind, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(home / "site")
    run = rlx.run(home / f"my-{kind}" / "recipe.yaml", out=tmp_path / "run")
    assert f'"type": "my_{kind}"' in json.dumps(run.recipe)
    # The return is the distance gained. Starts are about 0.7 from the centre, and episodes end 0.1 from it.
    assert run.summary["first"]["eval/play/return"] == 0
    assert run.summary["last"]["eval/play/return"] > 0.5


def test_the_teams_recipe_learns_to_arrive_safely(home, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(home / "site")
    shorter = ["train.env_steps=61440", "evaluators.safety.episodes=32"]
    last = rlx.run(home / "my-team" / "recipe.yaml", shorter, out=tmp_path / "run").summary["last"]
    assert last["eval/safety/safety_rate"] > 0.8
    assert last["eval/safety/goals_reached"] > 0.8
    assert last["eval/safety/episode_steps"] < 30


def test_they_work_with_shipped_components(home, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(home / "site")
    shipped = ["env.type=pendulum", "env.threads=1", "env.episode_steps=10", "buffers.replay.type=trajectories"]
    overrides = [*shipped, "evaluators.play.type=returns", "train.env_steps=320", "train.checkpoint_every=320"]
    run = rlx.run(home / "my-agent" / "recipe.yaml", overrides, out=tmp_path / "run")
    assert run.summary["updates"] == 13
    assert math.isfinite(run.summary["last"]["eval/play/return"])


@pytest.mark.parametrize("base", sorted(set(rlx.offers("agent")) - {"random"}))
def test_a_variant_of_a_shipped_agent_passes_its_contract_tests_and_has_a_recipe(base, tmp_path, monkeypatch):
    name = f"my_{base}"
    assert rlx_status("new-plugin", tmp_path / name, "--from", base) == 0
    monkeypatch.syspath_prepend(tmp_path / name / "src")
    helpers.install(monkeypatch, tmp_path, name, f"rlx_{name}.plugin")
    written = runpy.run_path(str(tmp_path / name / f"tests/test_{name}_contract.py"))
    (contract,) = (value() for key, value in written.items() if key.startswith("Test"))
    for check in (key for key in dir(contract) if key.startswith("test_")):
        getattr(contract, check)()

    original = rlx.import_code(rlx.offers("agent")[base].target)
    assert issubclass(rlx.import_code(rlx.offers("agent")[name].target), original)
    assert rlx.check(tmp_path / name / "recipe.yaml").recipe["agent"]["type"] == name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["3d"], "cannot name a plugin"),
        (["my robot"], "cannot name a plugin"),
        (["."], "cannot name a plugin"),
        (["a" * 41], "at most 40"),
        (["core"], "there is a package rlx-core already"),
        (["rlx-fb-cpr"], "there is a package rlx-fb-cpr already"),
        (["pendulum"], "a plugin offers the env 'pendulum' already"),
        (["walk", "--kind", "agnet"], "Did you mean 'agent'"),
        (["walk", "--from", "fb_crp"], "Did you mean 'fb_cpr'"),
        (["walk", "--from", "fb", "--kind", "env"], "leave out --kind env"),
        (["taken"], "taken: it exists already"),
        (["taken/notes.txt/walk"], "cannot make the folder"),
    ],
)
def test_a_mistake_writes_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("taken").mkdir()
    Path("taken/notes.txt").write_text("mine")
    assert rlx_status("new-plugin", *arguments) == 2
    assert message in capsys.readouterr().err
    assert sorted(map(str, Path().rglob("*"))) == ["taken", "taken/notes.txt"]
