"""Runs that a release stored must go on opening. Never make those in `released/` again: add a migration instead."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import rlx

RELEASED = Path(__file__).with_name("released")
STORED = sorted(path.parent for path in RELEASED.glob("*/*/recipe.yaml"))
each_run = pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")


def first_action(run):
    with closing(run.make_env(0, num_envs=1)) as env:
        return run.agent.actor(1).act(env.reset()).action


@each_run
def test_it_acts_as_it_did_in_its_release(stored):
    expected = json.loads(stored.with_suffix(".json").read_text())
    np.testing.assert_allclose(first_action(rlx.load(stored)), expected, atol=1e-4)


@each_run
def test_it_goes_on_training(stored, tmp_path):
    before = rlx.load(stored).summary
    after = rlx.resume(shutil.copytree(stored, tmp_path / "run"), {"train.env_steps": 2 * before["env_steps"]}).summary
    assert after["env_steps"] == 2 * before["env_steps"]
    assert after["updates"] >= 2 * before["updates"]
    # A later release may give more metrics.
    assert after["first"].items() >= before["first"].items()


def test_its_own_recipe_starts_a_new_run_from_its_weights(tmp_path):
    stored = RELEASED / "0.1.0/defmarl"
    run = rlx.run(stored / "recipe.yaml", {"train.init_from": stored, "train.env_steps": 0}, tmp_path / "run")
    np.testing.assert_array_equal(first_action(run), first_action(rlx.load(stored)))
