"""The agent of the recipe `bfm_zero` learns, through the real loop, what its prompts' poses alone do not give."""

import numpy as np
import pytest

import rlx
from tests.plugins.bfm_lite.skater import BUFFERS, Skater, final_state

NETWORK = {"inputs": ["state", "gait"], "width": 32}
SMALL = {
    "forward": NETWORK | {"lr": 3e-3},
    "actor": NETWORK | {"lr": 2e-3},
    "backward": {"lr": 5e-3, "spheres": [[0, 2, 6]]},
    "discriminator": {"inputs": ["pd_targets"], "width": 8},
    **{name: {"inputs": ["state"], "width": 8} for name in ("critic", "aux_critic")},
    "practice": {"forward": [-0.8, 0.8], "sideways": 0, "turn": 1.5, "p_steady": 0.8, "p_join": 0, "p_own": 0.1},
    "aux_weights": {},
    "z_dim": 5,  # the three numbers of its gait that vary, a constant, and one more for the sphere
    "batch_size": 64,
    "discount": 0.5,
    "return_steps": 2,
    "warmup_steps": 16,
    "burst_every": 16,
    "burst_updates": 2,
    "lr_decay_updates": 1600,
    "precision": "float32",
}
SPEED, TURN = 3, 4
# Wide, as rounding changes the course of training. An actor that does not learn reaches none of the velocity.
ROUGHLY_ALL = pytest.approx(1, abs=0.65)


def train(folder, env_steps):
    agent = rlx.check("bfm_zero").recipe["agent"]
    agent |= {key: agent[key] | value if value and isinstance(value, dict) else value for key, value in SMALL.items()}
    env = {"type": f"{Skater.__module__}:Skater", "num_envs": 16}
    recipe = {"device": "cpu", "env": env, "agent": agent, "buffers": BUFFERS, "train": {"env_steps": env_steps}}
    return rlx.run(recipe, out=folder / "run")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("skater"), 12_800)


@pytest.mark.parametrize(("column", "wanted"), [(SPEED, 0.3), (SPEED, -0.4), (TURN, 1.0), (TURN, -1.0)])
def test_a_reward_that_training_never_saw_sets_the_velocity(run, column, wanted):
    states = run.agent.visited_states().copy()
    reward = np.exp(-np.square((states[:, column] - wanted) / 0.2))
    states[:, :2] = 0  # The bent legs of the rewarding states would drive it without any learning.
    (prompt,) = run.agent.reward_prompts(run.make_env(0).observe_physics(states), reward[None])
    assert final_state(run, [prompt] * 30)[column] / wanted == ROUGHLY_ALL


def test_a_motion_is_tracked_only_after_training(run, tmp_path):
    clip = run.make_env(0).demonstrations()[1]
    before, after = (
        final_state(each, each.agent.tracking_prompts(clip.obs, window=2))[SPEED] for each in (train(tmp_path, 0), run)
    )
    assert before == pytest.approx(0, abs=0.01)
    assert after / clip.physics[-1, SPEED] == ROUGHLY_ALL


def test_b_becomes_nearly_orthonormal(run):
    """On the sphere of five dimensions the loss is 7.5 for a constant B, and at least -2.5."""
    losses = [row["train/ortho_loss"] for row in run.history() if "train/ortho_loss" in row]
    assert losses[-1] < -1.8 < losses[0]
