import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rlx
from rlx._recipes.schema import TrainSettings
from rlx._training.display import Progress
from rlx._training.position import Position, Schedule
from tests.core import toys
from tests.core.helpers import TOY, command, install, refusal, write

OFFERS_RING = """
import rlx

@rlx.hookimpl
def rlx_buffers():
    return [rlx.Offer("ring", "tests.core.toys:Ring", "Again")]
"""
ADDS_COMMAND = "import rlx\n@rlx.hookimpl\ndef rlx_commands(app):\n    {}"


@pytest.fixture
def add_plugin(monkeypatch, tmp_path):
    def add(source, requires=None):
        write(install(monkeypatch, tmp_path, "extra", "extra_plugin", requires) / "extra_plugin.py", source)

    yield add
    sys.modules.pop("extra_plugin", None)


def test_run_then_eval_with_an_added_evaluator(capsys):
    assert command(capsys, "run", TOY, "--out", "my run", "name=[bold]=x").status == 0
    done = command(capsys, "eval", "my run", "evaluators.size.type=size", "--json")
    last = rlx.load("my run").summary["last"]
    assert json.loads(done.out) == {name: last[name] for name in last if "eval/" in name} | {"eval/size/envs": 7}
    assert "eval/distance/note.txt" in done.err
    assert Path("my run/eval/distance/note.txt").read_text() == "0 updates"
    only = command(capsys, "eval", "my run", "evaluators.size.type=size", "evaluators.distance=null")
    assert only.out.split() == ["eval/size/envs", "7"]


def test_check_prints_a_recipe_with_its_sizes(capsys):
    done = command(capsys, "check", TOY, "buffers.replay.capacity=1e6")
    assert "# Parameters: 1,234,567" in done.out
    assert ["#", "buffers.replay", "32.0", "MB"] in [line.split() for line in done.out.splitlines()]
    assert command(capsys, "check", write("again.yaml", done.out)).out == done.out


def test_check_prints_the_envs_facts_and_saves_its_portrait(monkeypatch, capsys):
    assert "has no picture" in command(capsys, "check", TOY, "--picture", "env.png").err
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    monkeypatch.setattr(toys.Drift, "portrait", lambda settings: pixels)
    assert "a .png file" in command(capsys, "check", TOY, "--picture", "env.txt").err
    done = command(capsys, "check", TOY, "--picture", "env.png")
    assert done.out.split()[-5:] == ["Env", "#", "mass", "3", "kg"]
    np.testing.assert_array_equal(Image.open("env.png"), pixels)


def test_a_name_that_the_terminal_cannot_show_is_escaped(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = subprocess.run([sys.executable, "-m", "rlx", "check", TOY, "name=é"], capture_output=True, check=True)
    assert rlx.check(write("again.yaml", done.stdout.decode("ascii"))).recipe["name"] == "é"


def test_list_and_describe(capsys):
    listing = json.loads(command(capsys, "list", "--json").out)
    assert listing["agents"][0] == {"name": "regressor", "plugin": "toys", "summary": "The toy [regressor]"}
    assert "The toy [ring]" in command(capsys, "list").out
    described = command(capsys, "describe", "agent", "regressor").out
    assert "optimiser.learning_rate: 0.05  (number > 0)\n    The size of a step." in described
    assert 'file: "builtin"  (path | builtin)' in command(capsys, "describe", "envs", "drift").out
    assert "keep_checkpoints: 2" in command(capsys, "describe", "train").out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["grumble"], 2, "no [such] thing"),
        (["grumble", "--known"], 1, "it broke"),
        (["describe", "agnet", "x"], 2, "'agnet' is not a kind of component. Did you mean 'agent'?"),
        (["run", TOY, "--out", ""], 2, "--out is empty; name a folder, or leave it out for a new one under runs/"),
        (["eval", "nowhere"], 2, "nowhere is not a run: there is no such folder"),
        (
            ["run", TOY, "agent.type=twni"],
            2,
            "override: agent.type: no agent named 'twni' is installed. Did you mean 'twin'?",
        ),
    ],
)
def test_errors_are_one_message_and_a_status(arguments, status, message, capsys):
    done = command(capsys, *arguments)
    assert (done.status, done.out, done.err) == (status, "", f"error: {message}\n")


def test_help_and_list_import_nothing_heavy(monkeypatch):
    monkeypatch.delenv("RLX_DISABLE_PLUGINS")
    for argument in ("--help", "list"):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "rlx", argument], capture_output=True, text=True
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0
        assert "typer" in imported
        assert not imported & {"torch", "mujoco", "mlflow", "numpy", "omegaconf", "pydantic"}


@pytest.mark.parametrize(
    ("source", "requires", "reason"),
    [
        ("import not_installed", None, "No module named 'not_installed'"),
        ("raise SystemExit(3)", None, "SystemExit"),
        ("import rlx\n@rlx.hookimpl\ndef rlx_envs(): return ['drift']", None, "not an rlx.Offer"),
        ("import rlx\n@rlx.hookimpl\ndef rlx_teachers(): pass", None, "built for another version of the core"),
        (OFFERS_RING, "rlx-core>=99", "built for rlx-core>=99, and this is rlx-core 0."),
        (OFFERS_RING + "REQUIRES_CORE = '>=99'", None, "built for rlx-core>=99, and this is rlx-core 0."),
        (ADDS_COMMAND.format("1 / 0"), None, "ZeroDivisionError"),
        (ADDS_COMMAND.format("app.command('run')(lambda: 0)"), None, "'run' is offered by both rlx-core and extra"),
    ],
)
def test_a_broken_plugin_is_reported_and_the_rest_work(source, requires, reason, add_plugin, capsys):
    add_plugin(source, requires)
    listed = command(capsys, "list")
    assert "extra" in listed.err
    assert reason in listed.err
    assert "regressor" in listed.out
    assert command(capsys, "check", TOY).status == 0


def test_a_name_offered_twice_names_both_packages(add_plugin, capsys):
    add_plugin(OFFERS_RING, "rlx-core>=0.1")
    assert "The buffer 'ring' is offered by both extra and toys" in refusal()
    assert "offered by both extra and toys" in command(capsys, "list").err


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_rates_time_left_and_the_last_evaluation(is_terminal, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(is_terminal)))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    position = Position(last={"eval/[red]/error": 0.25})
    progress = Progress("[bold]name", Schedule(TrainSettings(env_steps=8000), position, offline=False), True)
    with progress.display:
        progress.tick()
        position.seconds, position.env_steps, position.updates = 40, 2000, 100
        progress.tick()
        progress.evaluated()
    shown = capsys.readouterr().err
    for text in ("25%", "2,000 env steps (50/s)", "100 updates (2.5/s)", "0:02:00 left", "[red]/error 0.25"):
        assert text in shown
    assert ("\x1b[" in shown) == ("[bold]name" in shown) == is_terminal


def test_the_first_evaluation_does_not_count_in_the_rates(capsys):
    position = Position(last={"eval/a/error": 1, "eval/a/error_std": 2})
    progress = Progress("name", Schedule(TrainSettings(env_steps=8000), position, offline=False), True)
    with progress.display:
        position.seconds = 100
        progress.evaluated()
        progress.tick()
        position.seconds, position.env_steps = 140, 2000
        progress.tick()
    first, second = capsys.readouterr().err.splitlines()
    assert first == "step 0  a/error 1"
    assert "2,000 env steps (50/s)" in second


def test_a_tilde_that_is_no_home_folder_is_part_of_the_name():
    rlx.run(TOY, (), "~nobody-here/run").evaluate("~nobody-here/scores")
    assert Path("~nobody-here/scores/distance/note.txt").is_file()


def test_a_listener_that_does_not_load_is_refused_unless_it_is_disabled(add_plugin):
    add_plugin("import rlx\n@rlx.hookimpl\ndef rlx_listeners(): return [rlx.Offer('log', 'absent:Log', 'A log')]")
    assert "set log.enabled=false" in refusal()
    assert rlx.check(TOY, ["log.enabled=false"]).recipe["log"] == {"enabled": False}
