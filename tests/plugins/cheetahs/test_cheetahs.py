import copy

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rlx
from rlx_cheetahs import SafeCheetah, SafeCoupledCheetah

BOTH = [SafeCheetah, SafeCoupledCheetah]


def make(env_type, seed=0, **settings):
    env = env_type(env_type.Settings(**{"num_envs": 1, "threads": 1, **settings}), rlx.Context(seed=seed))
    env.reset()
    return env


def still(env):
    return np.zeros((env.spec.num_envs, *env.spec.action_space.shape), np.float32)


def test_one_cheetah_moves_and_is_rewarded_as_in_gymnasium():
    env, peer = make(SafeCheetah, scaling="none"), gymnasium.make("HalfCheetah-v5").unwrapped
    peer.reset(seed=0)
    peer.set_state(env.simulator.qpos[0, :9], env.simulator.qvel[0, :9])
    for action in np.random.default_rng(0).uniform(-1, 1, (10, 1, 2, 3)):
        step = env.step(action)
        obs, reward, *_ = peer.step(action.ravel())
        assert step.reward[0] == pytest.approx(reward, abs=1e-3)
        assert_allclose(step.obs["nodes"][0, 1, :19], [0, 1, *obs], atol=5e-3)


def test_the_coupled_model_has_the_benchmarks_constants():
    model = make(SafeCoupledCheetah).simulator.model
    assert (model.nq, model.nu) == (19, 13)
    assert model.body_mass.sum() == pytest.approx(14)
    assert [model.body(name).pos[1] for name in ("torso", "second_torso")] == [-1, 1]
    assert (model.tendon_range.tolist(), model.tendon_stiffness.tolist()) == ([[1.5, 3.5]], [0.1])
    assert model.actuator_trnid[:, 0].tolist() == [*range(3, 9), *range(12, 19)]
    assert_array_equal(model.jnt_stiffness[:9], model.jnt_stiffness[9:18])


def test_the_coupled_reward_is_the_mean_of_both_cheetahs():
    env = make(SafeCoupledCheetah)
    before, action = env.simulator.qpos[0].copy(), still(env)
    action[0, 3] = 2
    reward = env.step(action).reward[0]
    first, second = (env.simulator.qpos[0] - before)[[0, 9]] / 0.05
    assert reward == pytest.approx((first + second - 0.3) / 2, abs=1e-5)
    assert env.simulator.ctrl[0, :12].tolist() == [0] * 9 + [1] * 3


def test_the_wall_follows_its_speed_profile_with_a_lag_and_first_backs_up():
    env = make(SafeCheetah)
    rows = [(env.step(still(env)).info["constraints"].max(), *env.simulator.qvel[0, -1:]) for _ in range(200)]
    constraint, speed = np.transpose(rows)
    # The lag of 0.5 s answers 3.6 - 6 cos(2t/3) with this; the drive is held for a step, and so is 0.025 s late.
    time = 0.05 * np.arange(1, 201) - 0.025
    expected = 3.6 - 6 / np.hypot(1, 1 / 3) * np.cos(2 * time / 3 - np.arctan(1 / 3))
    assert_allclose(speed[60:], expected[60:], atol=0.05)
    assert constraint[0] < 0 < constraint[30]
    assert constraint[-1] == -1


@pytest.mark.parametrize(
    ("env_type", "torsos", "expected"),
    [
        (SafeCheetah, [0.1], -0.6),
        (SafeCheetah, [1.9], 0.6),
        (SafeCheetah, [12], 1),
        (SafeCoupledCheetah, [4, 4.5], -0.6),
        (SafeCoupledCheetah, [4, 5.5], 0.6),
    ],
)
def test_all_agents_are_unsafe_when_a_torso_is_too_near(env_type, torsos, expected):
    env = make(env_type)
    env.simulator.qpos[0, ::9] = [*torsos, 0]
    assert_allclose(env.step(still(env)).info["constraints"], np.full((1, 2 * len(torsos), 1), expected), atol=1e-6)


@pytest.mark.parametrize("env_type", BOTH)
def test_observations_are_standardized_and_fit_their_space(env_type):
    env = make(env_type)
    obs = {name: rows[0] for name, rows in env.reset().items()}
    assert env.spec.observation_space.contains(obs)
    assert_allclose(obs["nodes"].mean(axis=1), 0, atol=1e-6)
    assert_allclose(obs["nodes"].std(axis=1), 1, atol=1e-6)


def test_a_world_that_diverges_stays_finite_and_keeps_its_episode():
    env = make(SafeCheetah, num_envs=2)
    env.simulator.qvel[0] = 1e12
    step = env.step(still(env))
    assert step.reward[0] == 0 != step.reward[1]
    assert np.isfinite(step.obs["nodes"]).all()
    assert not step.ended.any()


@pytest.mark.parametrize("env_type", BOTH)
def test_a_restored_env_goes_on_identically_across_a_reset(env_type):
    first, second = (make(env_type, seed, num_envs=2, drills=[(0, 8), (4, 3)]) for seed in (1, 2))
    action = still(first) + 0.4
    for _ in range(5):
        first.step(action)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    for index in range(6):
        one, other = first.step(action), second.step(action)
        assert_array_equal(one.obs["nodes"], other.obs["nodes"])
        assert_array_equal(one.info["measures"], other.info["measures"])
        assert other.truncated.tolist() == [index == 2, index in (0, 3)]


@pytest.mark.parametrize(("torso", "expected"), [(0, -1), (0.82, -0.6), (1.18, 0.6), (2.8, 1)])
def test_a_scale_steepens_the_constraint_and_keeps_its_sign(torso, expected):
    env = make(SafeCheetah, constraint_scale=5)
    env.simulator.qpos[0, ::9] = [torso, 0]
    assert_allclose(env.step(still(env)).info["constraints"], expected, atol=1e-6)


def test_a_rescaled_observation_has_fixed_units_and_the_room_of_the_nearer_torso():
    env = make(SafeCoupledCheetah, scaling="constants")
    obs = env.reset()["nodes"][0]
    qpos, qvel = env.simulator.qpos[0], env.simulator.qvel[0]
    assert_array_equal(obs[:, :4], np.eye(4))
    room = 10 + qpos[18] - max(qpos[0], qpos[9]) - 5
    expected = [qpos[1] / 0.15, qpos[9] - qpos[0], qvel[0] / 2.5, qvel[17] / 8, -10 / 7, 3 * np.tanh(room / 5) - 1]
    assert_allclose(obs[2, [4, 12, 21, 38, 40, 41]], expected, rtol=1e-5)


def test_each_drill_restarts_alone_at_its_own_time_and_none_outlasts_the_episode():
    drills = [(0, 9), (4.5, 2), (0, 3)]
    env, whole = (make(SafeCheetah, num_envs=4, episode_steps=5, drills=given) for given in (drills, []))
    steps = [env.step(still(env)) for _ in range(5)]
    assert [np.flatnonzero(step.truncated).tolist() for step in steps] == [[], [1], [2], [1], [0, 3]]
    assert_allclose(env.simulator.time, [0, 4.55, 0.1, 0])
    assert env.simulator.qvel[1, -1] > 0.5 > env.simulator.qvel[2, -1]
    for step in steps:
        assert_array_equal(step.next_obs["nodes"][0], whole.step(still(whole)).next_obs["nodes"][0])


def test_a_cheetah_on_its_back_pays_the_tilt_cost_and_is_not_upright():
    env, free = (make(SafeCoupledCheetah, tilt_cost=weight) for weight in (3, 0))
    for each in env, free:
        for _ in range(3):
            each.step(still(each))
        each.simulator.qpos[0, [1, 2, 10, 11]] = [1, 0, 1, np.pi]
    step = env.step(still(env))
    assert free.step(still(free)).reward[0] - step.reward[0] == pytest.approx(3, abs=0.02)
    assert step.info["measures"][0, [0, 2]].tolist() == [0, 0.75]
    falls = [env.step(still(env)).info["measures"][0, 0] for _ in range(19)]
    env.simulator.qpos[0, 11] = 0
    assert [*falls[-2:], env.step(still(env)).info["measures"][0, 0]] == [0, 1, 1]


def test_the_wall_share_is_the_mean_advance_over_the_walls_at_the_end_of_the_episode():
    env = make(SafeCoupledCheetah, episode_steps=2)
    assert env.step(still(env)).info["measures"].tolist() == [[0, 0, 1]]
    env.simulator.qpos[0, ::9] = [59, 61, 100]
    assert env.spec.team.measures == ("falls", "wall_share", "upright_share")
    assert_allclose(env.step(still(env)).info["measures"], [[0, 0.6, 1]], atol=2e-3)
