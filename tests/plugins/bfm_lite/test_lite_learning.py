"""The laptop method learns, through the real loop, what its prompts' poses alone do not give."""

import numpy as np
import pytest
import torch

import rlx
from tests.plugins.bfm_lite.skater import AGENT, BUFFERS, NETWORK, SAG, Skater, final_state

QUICKER = {
    "actor": NETWORK | {"lr": 2e-3},
    "critic": NETWORK | {"lr": 3e-3},
    "practice": {"sideways": 0, "p_steady": 0.6},
    "nearness": {"legs": {"weight": 0.3, "scale": 0.4}},
}
RECIPE = {
    "device": "cpu",
    "env": {"type": f"{Skater.__module__}:Skater", "num_envs": 16},
    "agent": {"type": "bfm_lite", **AGENT, "discount": 0.7, "return_steps": 1, "lr_decay_updates": 2000} | QUICKER,
    "buffers": BUFFERS,
    "train": {"env_steps": 16_000, "overlap": True},
}
ARM, SPEED, TURN = 2, 3, 4
PROMPT_SPEED = 7
# Wide, as rounding changes the course of training. An actor that does not learn reaches none of the velocity.
ROUGHLY_ALL = pytest.approx(1, abs=0.5)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return rlx.run(RECIPE, out=tmp_path_factory.mktemp("skater") / "run")


@pytest.mark.parametrize(("column", "wanted"), [(SPEED, 0.6), (SPEED, -0.4), (TURN, 1.0), (TURN, -1.0)])
def test_a_reward_that_training_never_saw_sets_the_velocity(run, column, wanted):
    states = run.agent.visited_states()
    reward = np.exp(-np.square((states[:, column] - wanted) / 0.2))
    (prompt,) = run.agent.reward_prompts(run.make_env(0).observe_physics(states), reward[None])
    prompt[:ARM] = 0  # The bent legs of the rewarding states would drive it without any learning.
    assert final_state(run, [prompt] * 30)[column] / wanted == ROUGHLY_ALL


def test_a_motion_is_tracked_in_speed_and_with_the_arm_held_against_its_sag(run):
    clip = run.make_env(0).demonstrations()[1]
    state = final_state(run, run.agent.tracking_prompts(clip.obs, window=2))
    assert state[SPEED] / clip.physics[-1, SPEED] == ROUGHLY_ALL
    assert state[ARM] == pytest.approx(clip.physics[-1, ARM], abs=SAG / 3)


def test_before_training_the_same_prompts_go_nowhere(tmp_path):
    run = rlx.run(RECIPE, {"train.env_steps": 0}, tmp_path / "run")
    clip = run.make_env(0).demonstrations()[1]
    state = final_state(run, run.agent.tracking_prompts(clip.obs, window=2))
    assert state[SPEED] == pytest.approx(0, abs=0.01)
    assert state[ARM] == pytest.approx(clip.physics[-1, ARM] - SAG, abs=0.03)


def test_the_velocity_gain_scales_steady_prompts_and_leaves_motions_alone(run):
    eager = rlx.load(run.folder, {"agent.velocity_gain": [2, 1, 1]}, trust_code=True)
    clip = run.make_env(0).demonstrations()[1]
    motion = run.agent.tracking_prompts(clip.obs, window=2)
    assert np.array_equal(final_state(eager, motion), final_state(run, motion))
    slow, fast = motion[0].copy(), motion[0].copy()
    slow[[PROMPT_SPEED, -1]], fast[[PROMPT_SPEED, -1]] = (0.25, 1), (0.5, 1)
    assert np.array_equal(final_state(eager, [slow] * 10), final_state(run, [fast] * 10))
    assert final_state(eager, [slow] * 10)[SPEED] > final_state(run, [slow] * 10)[SPEED] + 0.1


def test_an_estimator_learns_the_velocity_so_that_the_policy_acts_without_it(tmp_path):
    overrides = {"agent.estimator": {"inputs": ["state"], "width": 32}, "train.env_steps": 2400, "train.overlap": False}
    run = rlx.run(RECIPE, overrides, tmp_path / "run")
    agent, env = run.agent, run.make_env(0, num_envs=1)
    assert agent.networks_for_export().actor_groups == ("state", "clock")
    # Settled states, in which the legs give the speed and the turn.
    for state in [(0.1, 0.1, 0, 0.4, 0), (-0.05, -0.05, 0, -0.2, 0), (-0.05, 0.05, 0, 0, 0.4)]:
        obs = {name: torch.tensor(x) for name, x in env.start_from(np.array([state])).items()}
        z = torch.tensor(agent.goal_prompts(env.observe_physics(np.array([state]))))
        truth = agent.readers["actor"](obs, z)
        unknown = agent.readers["actor"](obs | {"root_velocity": torch.zeros(1, 6)}, z)
        estimated = agent.estimator({name: obs[name] for name in ("state", "clock")}, z)
        assert (estimated - truth).norm() < 0.6 * (unknown - truth).norm()


def test_the_backward_gain_scales_only_a_backward_speed(run):
    eager = rlx.load(run.folder, {"agent.backward_gain": 2}, trust_code=True)
    prompts = np.tile(run.agent.tracking_prompts(run.make_env(0).demonstrations()[1].obs, window=2)[0], (3, 10, 1))
    prompts[..., PROMPT_SPEED], prompts[..., -1] = [[0.25], [-0.25], [-0.5]], 1
    forward, back, fast_back = prompts
    assert np.array_equal(final_state(eager, forward), final_state(run, forward))
    assert np.array_equal(final_state(eager, back), final_state(run, fast_back))
    assert not np.array_equal(final_state(eager, back), final_state(run, back))
