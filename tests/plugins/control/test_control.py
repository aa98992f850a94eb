"""The walker and the cheetah against dm_control."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import rlx
from tests.plugins.control import original

DOMAINS = ["walker", "cheetah"]
TASKS = {
    "walker": ["stand", "walk", "run", "spin", "flip"],
    "cheetah": ["walk", "run", "walk_backward", "run_backward"],
}


def make(domain, seed=0, **settings):
    return rlx.make_env({"seed": seed, "env": {"type": domain, "threads": 1, "num_envs": 1, **settings}})


@pytest.mark.parametrize(("domain", "period"), [("walker", 0.025), ("cheetah", 0.01)])
def test_an_episode_is_that_of_dm_control(domain, period):
    theirs, ours = original.episode(domain, 100, seed=1), make(domain, task="run")
    assert ours.spec.control_period == pytest.approx(period)
    assert ours.start_from(theirs["physics"][:1])["state"] == pytest.approx(theirs["observation"][:1], abs=1e-6)
    steps = [ours.step(action[None]) for action in theirs["action"][1:]]
    for name, values in {
        "observation": [step.next_obs["state"][0] for step in steps],
        "physics": [step.info["physics"][0] for step in steps],
        "reward": [step.reward for step in steps],
    }.items():
        np.testing.assert_allclose(values, theirs[name][1:], atol=1e-5, err_msg=name)
    assert theirs["reward"].max() > 0.01
    np.testing.assert_allclose(ours.observe_physics(theirs["physics"])["state"], theirs["observation"], atol=1e-6)


@pytest.mark.parametrize("domain", DOMAINS)
def test_starts_are_distributed_as_in_dm_control(domain):
    env = original.load(domain)
    env.task.random.seed(0)
    theirs = np.array([env.reset() and env.physics.get_state() for _ in range(150)])
    ours = make(domain, num_envs=150).task_starts()
    assert min(stats.ks_2samp(a, b).pvalue for a, b in zip(ours.T, theirs.T, strict=True)) > 1e-3
    assert np.abs(np.corrcoef(ours[:, 3:9].T) - np.corrcoef(theirs[:, 3:9].T)).max() < 0.35


def momentum_and_speed(physics):
    """About and of the centre of mass, summed over the bodies."""
    bodies, mass = range(1, physics.model.nbody), physics.model.body_mass[1:]
    linear, angular = np.array([physics.data.object_velocity(body, "body") for body in bodies]).swapaxes(0, 1)
    places, frames = physics.data.xipos[1:], physics.data.ximat[1:].reshape(-1, 3, 3)
    own = np.einsum("bij,bj,bkj,bk->i", frames, physics.model.body_inertia[1:], frames, angular)
    orbital = mass @ np.cross(places - mass @ places / mass.sum(), linear)
    return (own + orbital)[1], mass @ linear[:, 0] / mass.sum()


def expected_rewards(domain, state):
    env = original.load(domain)
    original.put(env, state)
    momentum, speed = momentum_and_speed(env.physics)
    if domain == "cheetah":
        return np.clip([speed / 2, env.task.get_reward(env.physics), -speed / 2, -speed / 10], 0, 1)
    stand, walk, run = (original.load(domain, task).task.get_reward(env.physics) for task in ("stand", "walk", "run"))
    return stand, walk, run, np.clip(momentum / 10, 0, 1), stand * (5 * np.clip(momentum / 5, 0, 1) + 1) / 6


@pytest.mark.parametrize("domain", DOMAINS)
def test_rewards_of_stored_states(domain):
    rng = np.random.default_rng(0)
    states = np.concatenate([rng.uniform(-1, 1, (150, 9)), rng.normal(0, 6, (150, 9))], axis=1)
    expected = np.array([expected_rewards(domain, state) for state in states]).T
    assert ((expected > 0.1) & (expected < 0.9)).sum(axis=1).min() >= 5
    # More states than one pass takes.
    rewards = make(domain).rewards(TASKS[domain], np.tile(states, (8, 1)))
    np.testing.assert_allclose(rewards, np.tile(expected, 8), atol=1e-6)


@pytest.mark.parametrize(("domain", "task"), [("walker", "stand"), ("walker", "flip"), ("cheetah", "walk_backward")])
def test_a_task_changes_only_the_reward_and_is_the_reward_task(domain, task):
    plain, rewarded, total = make(domain, num_envs=3), make(domain, num_envs=3, task=task), 0
    plain.reset(), rewarded.reset()
    actions = np.random.default_rng(0).uniform(-1, 1, (20, 3, 6)).astype(np.float32)
    pairs = [(plain.step(action), rewarded.step(action)) for action in actions]
    for without, step in pairs:
        assert not without.reward.any()
        assert (without.info["physics"] == step.info["physics"]).all()
        total += step.reward.sum()
    physics, rewards = zip(*((step.info["physics"], step.reward) for _, step in pairs), strict=True)
    np.testing.assert_allclose(plain.rewards([task], np.concatenate(physics))[0], np.concatenate(rewards), atol=1e-5)
    assert total > 0.5


def test_episodes_last_1000_steps_and_tasks_do_so_even_if_episodes_are_shorter():
    env = make("cheetah")
    env.reset()
    steps = [env.step(np.ones((1, 6), np.float32)) for _ in range(1000)]
    assert [index for index, step in enumerate(steps) if step.ended[0]] == [999]
    assert not steps[-1].terminated[0]
    short = make("walker", episode_steps=50)
    assert (short.spec.episode_steps, short.spec.task_steps) == (50, 1000)
    assert short.reward_tasks() == ["stand", "walk", "run", "spin"]
    assert env.reward_tasks() == TASKS["cheetah"]


def test_mistakes_are_named():
    with pytest.raises(rlx.InputError, match=r"env\.task.*'walk_backward'"):
        make("cheetah", task="stand")
    with pytest.raises(rlx.InputError, match="either `task` or `reward`"):
        make("walker", task="stand", reward="rlx_control._tasks:stand")
    with pytest.raises(rlx.InputError, match="walker has no task 'hop'; it has stand, walk, run, spin, flip"):
        make("walker").rewards(["hop"], np.zeros((1, 18)))


def test_neither_dm_control_nor_opengl_is_imported():
    code = "import rlx, sys; rlx.make_env({'env': {'type': 'walker'}}).reset(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "rlx_control" in modules
    assert not {"dm_control", "OpenGL"} & set(modules)


def test_a_subgroup_is_some_columns_of_the_state():
    theirs, ours = original.episode("walker", 1, seed=1), make("walker", subgroups={"torso": [14, 0]})
    assert ours.spec.groups["torso"].shape == (2,)
    ours.start_from(theirs["physics"][:1])
    wanted = pytest.approx(theirs["observation"][1:, [14, 0]], abs=1e-5)
    assert ours.step(theirs["action"][1:]).obs["torso"] == wanted
    assert ours.observe_physics(theirs["physics"][1:])["torso"] == wanted


@pytest.mark.parametrize(
    ("subgroups", "message"),
    [({"torso": [24]}, "subgroups.torso: .* columns 0 to 23"), ({"state": [0]}, "already"), ({"torso": []}, "torso")],
)
def test_a_subgroup_that_cannot_be_made_is_refused(subgroups, message):
    with pytest.raises(rlx.InputError, match=message):
        make("walker", subgroups=subgroups)
