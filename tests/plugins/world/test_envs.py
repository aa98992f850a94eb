import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rlx
from rlx_world import CartPoleEnv, DoublePendulumEnv, MujocoEnv, PendulumEnv, World
from tests.plugins.world.models import BALL, random_actions


def build(env_type, seed=0, **settings):
    return env_type(env_type.Settings(**settings), rlx.Context(seed=seed))


@pytest.mark.parametrize("env_type", [MujocoEnv, PendulumEnv, DoublePendulumEnv, CartPoleEnv])
def test_an_env_is_its_world_and_resumes_exactly(env_type, walker_file):
    settings = {"num_envs": 3, "episode_steps": 7, "initial_noise": 0.1}
    if env_type is MujocoEnv:
        settings |= {"model": str(walker_file), "observe": ["joint_velocities", "link_transforms"]}
    env, world = build(env_type, 4, **settings), World(env_type.task, seed=4, **settings)
    assert env.spec == env_type.plan(env_type.Settings(**settings))
    assert isinstance(env, rlx.HasPhysics)
    assert isinstance(env, rlx.HasPictures)
    assert_array_equal(env.reset()["state"], world.reset())
    for count, action in enumerate(random_actions(world, 20)):
        if count == 10:
            saved, env = copy.deepcopy(env.state_dict()), build(env_type, 5, **settings)
            env.load_state_dict(saved)
        step, outcome = env.step(action), world.step(action)
        assert_array_equal([step.obs["state"], step.next_obs["state"]], [outcome.obs, outcome.next_obs])
        assert_array_equal(step.truncated, outcome.truncated)
        assert_allclose(env.observe_physics(step.info["physics"])["state"], outcome.next_obs, atol=1e-5)


def test_after_start_from_only_divergence_ends_an_episode():
    env = build(CartPoleEnv, num_envs=2, episode_steps=3)
    states = np.array([[5, 0, 0, 0], [0, 1, 0, 0]], np.float32)
    assert_array_equal(env.start_from(states)["state"], states)
    assert not any(env.step(np.zeros((2, 1))).ended.any() for _ in range(6))
    env.world.simulator.qvel[1] = np.nan
    step = env.step(np.zeros((2, 1)))
    assert step.ended.tolist() == step.info["diverged"].tolist() == [False, True]
    env.reset()
    assert [env.step(np.zeros((2, 1))).ended.all() for _ in range(3)] == [False, False, True]


@pytest.mark.parametrize("count", [0, 2500])
def test_any_number_of_states_can_be_observed_without_moving_the_env(count):
    env = build(PendulumEnv, num_envs=1, observe=["link_transforms"])
    before, angles = env.world.get_state(), np.linspace(-3, 3, count)
    obs = env.observe_physics(np.column_stack([angles, angles]))["state"]
    assert_allclose(obs[:, 5], np.sin(angles / 2), atol=1e-6)
    assert_array_equal(env.world.get_state(), before)


def test_a_pose_leaves_out_the_free_joint(walker_file):
    env = build(MujocoEnv, model=str(walker_file), num_envs=1)
    assert env.pose(np.arange(env.spec.physics_size)[None]).tolist() == [[7, 8, 9, 10, 11]]


def test_a_model_without_actuators_is_refused(tmp_path):
    (tmp_path / "ball.xml").write_text(BALL)
    with pytest.raises(rlx.InputError, match=r"ball\.xml has no actuators"):
        MujocoEnv.plan(MujocoEnv.Settings(model=str(tmp_path / "ball.xml")))


def test_the_files_of_a_folder_of_clips_are_those_of_either_reader(tmp_path):
    for name in ("plain.txt", "table.csv", "retargeted.pkl", "README.md"):
        (tmp_path / name).touch()
    assert [file.name for file in MujocoEnv.files_at(str(tmp_path))] == ["plain.txt", "retargeted.pkl", "table.csv"]
