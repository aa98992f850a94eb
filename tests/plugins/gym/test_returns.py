from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

import rlx
from rlx_gym import GymnasiumEnv, Returns


def spec(num_envs, episode_steps):
    box = spaces.Box(-1, 1, (1,))
    return rlx.EnvSpec(
        num_envs=num_envs, observation_space=spaces.Dict(state=box), action_space=box, episode_steps=episode_steps
    )


class Staggered:
    """Environment i terminates every i + 1 steps, unless the limit of 3 comes first. The reward is the action."""

    def __init__(self, seed, num_envs):
        self.spec, self.count = spec(num_envs, 3), np.zeros(num_envs)

    def reset(self):
        return {"state": self.count[:, None].copy()}

    def step(self, action):
        self.count += 1
        terminated, truncated = self.count > np.arange(len(self.count)), self.count == 3
        self.count[terminated | truncated] = 0
        obs = self.reset()
        return rlx.Step(obs=obs, next_obs=obs, reward=action[:, 0], terminated=terminated, truncated=truncated)

    def close(self):
        pass


class Counter(rlx.Actor):
    """Acts 1, 2, 3 and so on, but only if it is shown each step."""

    seen = 0

    def act(self, obs):
        return rlx.Decision(np.full((len(obs["state"]), 1), self.seen + 1.0))

    def observe(self, step):
        self.seen += 1


AGENT = SimpleNamespace(actor=lambda num_envs: Counter())


def evaluate(make_env=Staggered, context=None, **settings):
    return Returns(Returns.Settings(**settings), make_env, context or rlx.Context()).evaluate(AGENT)


def test_each_environment_counts_its_first_episode_only():
    result = evaluate(episodes=4)
    assert [row["return"] for row in result.table] == [1, 3, 6, 6]
    assert result.metrics == {"return": 4, "return_std": pytest.approx(4.5**0.5), "length": 2.25, "terminated": 0.75}


def test_episodes_can_be_cut_short_and_run_in_rounds():
    assert [row["length"] for row in evaluate(episodes=5, num_envs=3, episode_steps=2).table] == [1, 2, 2, 1, 2]


@pytest.mark.parametrize(("rank", "episodes", "own"), [(0, 5, 3), (1, 5, 2), (1, 1, 0)])
def test_ranks_share_the_episodes(rank, episodes, own):
    group = SimpleNamespace(rank=rank, size=2, gather=lambda mine: [mine, [[100.0, 1.0, 0.0]]])
    table = evaluate(context=rlx.Context(group=group), episodes=episodes).table
    assert [row["return"] for row in table] == [*[1, 3, 6][:own], 100]


def test_every_evaluation_starts_from_the_same_states_and_they_differ_between_rounds():
    def make_env(seed, **settings):
        return GymnasiumEnv(GymnasiumEnv.Settings(id="Pendulum-v1", **settings), rlx.Context(seed=seed))

    evaluator = Returns(Returns.Settings(episodes=4, num_envs=2, episode_steps=5), make_env, rlx.Context())
    first = evaluator.evaluate(AGENT)
    assert first == evaluator.evaluate(AGENT)
    assert len({row["return"] for row in first.table}) == 4


def test_an_env_without_a_time_limit_needs_episode_steps():
    with pytest.raises(rlx.InputError, match="set episode_steps"):
        Returns.plan(Returns.Settings(), spec(1, None), rlx.Env, rlx.Agent)
    assert not Returns.plan(Returns.Settings(episode_steps=5), spec(1, None), rlx.Env, rlx.Agent).gives_scores
