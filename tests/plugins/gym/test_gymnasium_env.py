import copy
import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import rlx
from rlx_gym import GymnasiumEnv


class Echo(gymnasium.Env):
    """Observes its last action, in an array that it reuses, and ends on its third step."""

    action_space = spaces.Box(
        np.array([[2, -np.inf], [1, -np.inf]]), np.array([[6, np.inf], [np.inf, -3]]), dtype=float
    )
    observation_space = spaces.Dict(action=action_space, clock=spaces.Dict(count=spaces.Discrete(4)))

    def __init__(self, reward=1.0):
        self.reward, self.last = reward, np.zeros((2, 2))

    def reset(self, *, seed=None, options=None):
        self.count, self.last[:] = 0, 0
        return {"action": self.last, "clock": {"count": 0}}, {}

    def step(self, action):
        assert action in self.action_space
        self.count, self.last[:] = self.count + 1, action
        return {"action": self.last, "clock": {"count": self.count}}, float(self.reward), self.count == 3, False, {}


class Unrepeatable(Echo):
    resets = itertools.count()

    def reset(self, *, seed=None, options=None):
        result = super().reset()
        self.last[:] = next(self.resets)
        return result


gymnasium.register("tests/Echo-v0", Echo)
gymnasium.register("tests/Unrepeatable-v0", Unrepeatable)


def build(seed=0, **settings):
    return GymnasiumEnv(GymnasiumEnv.Settings(**{"num_envs": 2} | settings), rlx.Context(seed=seed))


def test_a_step_is_gymnasiums_own_with_the_action_rescaled():
    env, plain = build(id="Pendulum-v1", kwargs={"g": 3.0}), gymnasium.make("Pendulum-v1", g=3.0)
    assert (env.spec.episode_steps, env.spec.control_period, env.spec.groups) == (
        200,
        0.05,
        {"state": rlx.Column((3,))},
    )
    first = env.reset()["state"]
    assert not np.array_equal(*first)
    assert_array_equal(first[1], plain.reset(seed=int(env.state_dict()["seeds"][1]))[0])
    step, (obs, reward, *_) = env.step(np.array([[0], [0.5]])), plain.step(np.array([1], np.float32))
    assert_array_equal(step.obs["state"][1], obs)
    assert_allclose(step.reward[1], reward, rtol=1e-6)


def test_dict_observations_become_groups_and_any_bounds_are_mapped():
    env = build(id="tests/Echo-v0", unbounded_action_scale=5)
    assert env.spec.groups == {"action": rlx.Column((4,)), "clock.count": rlx.Column((4,))}
    assert len(env.spec.notices) == 2
    env.reset()
    steps = [env.step(np.array([[-1, -1, -1, -1], [0.5, 1, 9, 1]])) for _ in range(3)]
    assert [step.terminated.all() for step in steps] == [False, False, True]
    assert steps[2].next_obs["action"].tolist() == [[2, -5, 1, -13], [5, 5, 11, -3]]
    assert not steps[2].obs["action"].any()
    assert [step.obs["clock.count"][0].argmax() for step in steps] == [1, 2, 0]


@pytest.mark.parametrize("name", ["Pendulum-v1", "Hopper-v5", "tests/Echo-v0"])
def test_a_restored_env_goes_on_as_if_it_had_never_stopped(name, caplog):
    if name == "Hopper-v5":
        pytest.importorskip("gymnasium.envs.mujoco", exc_type=gymnasium.error.DependencyNotInstalled)
    env, other = build(id=name, episode_steps=25), build(1, id=name, episode_steps=25)
    other.load_state_dict(env.state_dict())
    env.reset()
    actions = np.random.default_rng(0).uniform(-1, 1, (80, 2, *env.spec.action_space.shape))
    for action in actions[:40]:
        env.step(action)
    other.load_state_dict(copy.deepcopy(env.state_dict()))
    for action in actions[40:]:
        np.testing.assert_equal(vars(env.step(action)), vars(other.step(action)))
    np.testing.assert_equal(env.state_dict(), other.state_dict())
    assert not caplog.text


def test_an_env_that_ignores_its_seed_is_reported_when_restored(caplog):
    env = build(id="tests/Unrepeatable-v0")
    env.reset()
    build(id="tests/Unrepeatable-v0").load_state_dict(env.state_dict())
    assert "did not repeat its episodes" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"id": "CartPole-v1"}, r"Discrete\(2\), and rlx needs a Box"),
        ({"id": "Pendulm-v1"}, "Did you mean: `Pendulum`"),
        ({"id": "Pendulum-v1", "kwargs": {"wind": 1}}, "wind"),
    ],
)
def test_an_env_that_cannot_work_is_refused(settings, message):
    with pytest.raises(rlx.InputError, match=message):
        GymnasiumEnv.plan(GymnasiumEnv.Settings(**settings))


def test_numbers_that_are_not_finite_pass_in_neither_direction():
    env = build(id="tests/Echo-v0", kwargs={"reward": "nan"})
    env.reset()
    with pytest.raises(rlx.InputError, match="finite"):
        env.step(np.full((2, 4), np.nan))
    with pytest.raises(rlx.InputError, match=r"shape \(2, 4\)"):
        env.step(np.zeros(4))
    with pytest.raises(rlx.RunError, match="not finite"):
        env.step(np.zeros((2, 4)))
