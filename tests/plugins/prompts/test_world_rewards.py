"""The function that is a world env's reward, as a reward task."""

import numpy as np
import pytest

import rlx
from rlx_prompts import Prompter, Reward, compute_rewards
from tests.plugins.prompts.homing import Plane

TIP = f"{__name__}:tip"


def tip(model, state, action):
    """The height of a pendulum's mass, and its speed along x."""
    return 1 + state.xipos[:, 1, 2] + 0.1 * state.subtree_linvel[:, 1, 0] - action[:, 0] ** 2


def by_hand(physics, length=1, weight=0.1):
    angle, rate = physics.T
    return 1 + length * np.cos(angle) * (1 + weight * rate)


def test_it_gives_the_prompts_and_scores_of_the_same_reward_of_physics_states(tmp_path):
    networks = {name: {"width": 8} for name in ("forward", "backward", "actor")}
    tasks = ["${env.reward}", f"{__name__}:by_hand"]
    recipe = {
        "env": {"type": "pendulum", "num_envs": 8, "threads": 1, "initial_noise": 3, "reward": TIP},
        "agent": {"type": "fb", "z_dim": 4, "batch_size": 32, "warmup_steps": 64, "burst_every": 64, **networks},
        "buffers": {"replay": {"type": "trajectories", "capacity": 200}},
        "evaluators": {"own": {"type": "reward_tasks", "tasks": tasks, "episodes": 2, "episode_steps": 5}},
        "train": {"env_steps": 128},
    }
    run = rlx.run(recipe, ["agent.burst_updates=1"], tmp_path / "run")
    with Prompter(run, episodes=2) as prompter:
        named, given, expected = prompter.rewards([TIP, tip, by_hand], 5)
        returns = [prompter.play(prompt).scores[0]["return"] for prompt in (named, expected)]
    np.testing.assert_allclose([named.vectors, given.vectors], [expected.vectors] * 2, atol=1e-4)
    assert returns[0] == pytest.approx(returns[1], abs=1e-3)
    assert run.summary["last"][f"eval/own/return/{TIP}"] == pytest.approx(returns[1], abs=1e-3)


def test_it_need_not_be_the_envs_own_and_mixes_with_tasks():
    physics = np.random.default_rng(0).normal(size=(5, 2))
    rewards = compute_rewards(rlx.make_env({"env": {"type": "pendulum"}}), [Reward(f"{TIP} * swing-up")], physics)
    assert rewards[0] == pytest.approx(by_hand(physics) * (1 + np.cos(physics[:, 0])) / 2, abs=1e-6)


def test_mistakes_are_named():
    env = rlx.make_env({"env": {"type": "pendulum"}})
    with pytest.raises(rlx.InputError, match=r"must give numbers of shape \(2,\)"):
        compute_rewards(env, [Reward(lambda model, state, action: state.qpos)], np.zeros((3, 2)))
    with pytest.raises(rlx.InputError, match="takes \\(model, state, action\\), which this env does not offer"):
        compute_rewards(rlx.make_env({"env": {"type": Plane}}), [Reward(tip)], np.zeros((3, 2)))
