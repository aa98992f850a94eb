"""Runs that a release stored must go on opening. Never make those in `released/` again: add a migration instead."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import rlx

STORED = sorted(path.parent for path in Path(__file__).with_name("released").glob("*/*/recipe.yaml"))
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
