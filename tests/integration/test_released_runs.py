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


def test_a_replaced_recipe_is_read_as_it_was_for_weights_of_its_release():
    def nearest(*overrides):
        return rlx.check("defmarl_spread", overrides).recipe["agent"]["network"]["nearest"]

    assert nearest(f"train.init_from={RELEASED / '0.1.0/defmarl'}") == 3
    assert nearest(f"train.init_from={RELEASED / '0.2.0/defmarl_spread'}") == [2, 3, 2]
    assert nearest("agent.type=informarl") == [2, 3, 2]
