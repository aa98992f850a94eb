"""Runs that a release stored must go on opening. Never make those in `released/` again: add a migration instead.

Each run's own release wrote its JSON file, with `behaviour.py`. The losses of 0.1.0's `bfm_zero` are those of 0.2.0,
which mended the pace of its expert rollouts.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rlx
from tests.integration.behaviour import first_action, next_losses, response, resumed

RELEASED = Path(__file__).with_name("released")
STORED = sorted(path.parent for path in RELEASED.glob("*/*/recipe.yaml"))
each_run = pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")


def expected(stored):
    return json.loads(stored.with_suffix(".json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@each_run
def test_it_acts_as_it_did_in_its_release_and_stays_as_it_is(stored):
    before, run = contents(stored), rlx.load(stored)
    np.testing.assert_allclose(first_action(run), expected(stored)["first_action"], atol=1e-4)
    np.testing.assert_allclose(response(run), expected(stored)["response"], atol=1e-4, rtol=1e-4)
    assert contents(stored) == before


@each_run
def test_it_goes_on_training_with_the_same_losses(stored, tmp_path):
    before, run = rlx.load(stored).summary, resumed(stored, tmp_path / "run")
    assert next_losses(stored, run) == pytest.approx(expected(stored)["next_losses"], rel=2e-3, abs=1e-5)
    assert run.summary["env_steps"] == 2 * before["env_steps"]
    assert run.summary["updates"] >= 2 * before["updates"]
    # A later release may give more metrics.
    assert run.summary["first"].items() >= before["first"].items()
    assert (run.folder / "recipe.yaml").read_text().startswith("format: 2\n")
    np.testing.assert_allclose(response(rlx.load(run.folder)), expected(stored)["response"], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["0.1.0/defmarl", "0.2.0/mujoco_motors", "0.2.0/legged"])
def test_its_own_recipe_starts_a_new_run_from_its_weights(name, tmp_path):
    stored = RELEASED / name
    run = rlx.run(stored / "recipe.yaml", {"train.init_from": stored, "train.env_steps": 0}, tmp_path / "run")
    np.testing.assert_array_equal(first_action(run), first_action(rlx.load(stored)))
    np.testing.assert_array_equal(response(run), response(rlx.load(stored)))


def test_an_old_checkpoint_opens_beside_a_new_recipe(tmp_path):
    stored = RELEASED / "0.1.0/cheetah"
    (old,) = (stored / "checkpoints").iterdir()
    folder = shutil.copytree(stored, tmp_path / "run")
    rlx.resume(folder, {"train.env_steps": 64, "train.keep_checkpoints": None})
    run = rlx.resume(folder / "checkpoints" / old.name)
    assert next_losses(stored, run) == pytest.approx(expected(stored)["next_losses"], rel=2e-3, abs=1e-5)


def test_a_run_of_a_later_format_asks_for_an_upgrade(tmp_path):
    recipe = shutil.copytree(RELEASED / "0.2.0/sac", tmp_path / "run") / "recipe.yaml"
    recipe.write_text("format: 3\n" + recipe.read_text())
    with pytest.raises(rlx.InputError, match="has format 3; this rlx reads up to 2, so upgrade it"):
        rlx.resume(tmp_path / "run")


@pytest.mark.parametrize(
    ("env", "step"),
    [
        ({"type": "mujoco", "model": "a.xml", "drive_followers": False}, "list the driven joints in `motors`"),
        ({"type": "g1", "randomization": {"push_speed": 0}}, "It is now env.pushes.linear"),
        ({"type": "safe_cheetah", "rescale": True}, "scaling: constants"),
    ],
)
def test_an_old_key_gets_its_upgrade_step(env, step):
    with pytest.raises(rlx.InputError, match=step):
        rlx.make_env({"env": env})
