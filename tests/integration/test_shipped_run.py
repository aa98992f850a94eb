"""The trained run `g1` that comes with rlx."""

import json
from pathlib import Path

import numpy as np
import pytest

import rlx
from rlx_prompts import Prompter
from tests.core.helpers import command
from tests.integration.behaviour import first_action
from tests.integration.test_released_runs import contents

FOLDER = Path(rlx.run_path("g1"))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """No command may write in the package."""
    monkeypatch.chdir(tmp_path)
    before = contents(FOLDER)
    yield
    assert contents(FOLDER) == before


def scores(*overrides, velocity=(0.6, 0, 0)):
    with Prompter(rlx.load("g1", ["env.threads=1", *overrides]), episodes=6) as prompter:
        result = prompter.play(prompter.velocity(*velocity, steps=200))
    return result.scores[0] | {"last": result.states[-1]}


def test_it_is_small_and_knows_only_the_built_in_motions():
    assert sum(map(len, contents(FOLDER).values())) <= 3_000_000
    assert rlx.load("g1").recipe["env"]["motions"] == "starter_gaits"


def test_it_walks_and_turns_with_noise_and_pushes():
    walk, turn = scores(), scores(velocity=(0, 0, -1))
    assert (walk["falls"], turn["falls"]) == (0, 0)
    assert walk["forward_speed"] == pytest.approx(0.6, rel=0.25)
    assert turn["turn_rate"] == pytest.approx(-1, rel=0.25)


def test_it_meets_the_payload_and_the_ground_of_the_overrides():
    assert scores("env.payload=60")["falls"] == 1
    uphill = scores("env.terrain={kind: slope, size: 0.05}", "env.pushes=null")
    assert uphill["falls"] == 0
    assert uphill["last"][:, 0].mean() > 1
    # It has climbed 5 cm or more, and its height is still that above the ground.
    assert uphill["height"] == pytest.approx(scores("env.pushes=null")["height"], abs=0.015)


def test_commands_take_its_name(capsys):
    result = command(
        capsys, "eval", "g1", "env.motions=starter", "env.clip_seconds=1", "env.min_clip_height=0.76", "--json"
    )
    assert json.loads(result.out)["eval/tracking/completed"] > 0.8
    assert "eval/tracking/completed" in command(capsys, "compare", "g1", "--metric", "eval/tracking/completed").out
    result = command(capsys, "resume", "g1")
    assert (result.status, "use train.init_from=g1" in result.err) == (2, True)


def test_recipes_take_its_name():
    quick = ["train.init_from=g1", "train.env_steps=0", "evaluators=null", "prioritizer=null", "train.overlap=false"]
    np.testing.assert_array_equal(first_action(rlx.run("bfm_zero", quick)), first_action(rlx.load("g1")))
    assert rlx.check("robot_team", ["env.run=g1"]).recipe["env"]["run"] == str(FOLDER)


def test_a_folder_of_that_name_comes_first():
    Path("g1").mkdir()
    with pytest.raises(rlx.InputError, match=r"g1 is not a run: it has no recipe\.yaml"):
        rlx.load("g1")
