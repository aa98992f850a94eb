"""The replay buffers, fed by an env whose observations count."""

import copy
from collections import Counter

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import rlx
from rlx_buffers import Trajectories, Transitions

STORAGE = rlx.Storage(source=rlx.TransitionSource, groups=("count",), info=("aux",), extras={"z": rlx.Column((1,))})
both = pytest.mark.parametrize("kind", [Transitions, Trajectories])


class Counting:
    """Observes (environment, episode, step). Even environments terminate and odd ones time out."""

    def __init__(self, lengths):
        self.lengths = np.array(lengths)
        self.count = np.zeros((len(lengths), 3), np.float32)
        self.count[:, 0] = range(len(lengths))
        self.spec = rlx.EnvSpec(
            num_envs=len(lengths),
            observation_space=spaces.Dict({"count": spaces.Box(0, np.inf, (3,))}),
            action_space=spaces.Box(-1, 1, (3,)),
            aux_terms={"step": 1.0},
        )

    def feed(self, buffer, steps):
        """Returns the observations on which it acted."""
        seen = []
        for _ in range(steps):
            obs, final = self.count, self.count + np.float32([0, 0, 1])
            ended, even = final[:, 2] == self.lengths, obs[:, 0] % 2 == 0
            self.count = np.where(ended[:, None], obs * [1, 1, 0] + [0, 1, 0], final).astype(np.float32)
            step = rlx.Step(
                obs={"count": self.count},
                next_obs={"count": final},
                reward=obs[:, 2],
                terminated=ended & even,
                truncated=ended & ~even,
                info={"aux": obs[:, 2:]},
            )
            buffer.add({"count": obs}, rlx.Decision(-obs, {"z": obs[:, 1:2]}), step)
            seen += map(tuple, obs.tolist())
        return seen


def build(kind, env, capacity, seed=0):
    return kind(kind.Settings(capacity=capacity), env, STORAGE, rlx.Context(seed=seed))


@both
@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.integers(8, 40), st.integers(1, 50))
def test_no_pair_spans_a_reset_or_the_cursor(kind, lengths, capacity, steps):
    env = Counting(lengths)
    buffer = build(kind, env, capacity)
    for _ in range(steps):
        newest = env.feed(buffer, 1)
        batch = buffer.sample(1000)
        obs, next_obs = batch.obs["count"], batch.next_obs["count"]
        assert (next_obs - obs == [0, 0, 1]).all()
        assert (batch.action == -obs).all()
        assert (batch.extras["z"][:, 0] == obs[:, 1]).all()
        assert (batch.info["aux"][:, 0] == obs[:, 2]).all()
        assert (batch.reward == obs[:, 2]).all()
        ended = next_obs[:, 2] == env.lengths[obs[:, 0].astype(int)]
        assert (batch.terminated == ended & (obs[:, 0] % 2 == 0)).all()
        assert (batch.truncated == ended & (obs[:, 0] % 2 == 1)).all()
    drawn = set(map(tuple, obs.tolist()))
    assert drawn >= set(newest)
    assert len(drawn) == len(buffer)


@both
def test_every_transition_is_drawn_equally_often_whatever_its_episode_length(kind):
    env = Counting([1, 2, 10])
    buffer = build(kind, env, 100)
    seen = env.feed(buffer, 10)
    counts = Counter(map(tuple, buffer.sample(60_000).obs["count"].tolist()))
    assert set(counts) == set(seen)
    assert list(counts.values()) == pytest.approx([2000] * 30, rel=0.1)


@both
def test_the_oldest_transitions_go_first(kind):
    env = Counting([1000])
    buffer = build(kind, env, 10)
    env.feed(buffer, 25)
    assert set(buffer.sample(500).obs["count"][:, 2]) == set(range(25 - len(buffer), 25))
    assert len(buffer) >= 9


@both
@pytest.mark.parametrize("steps", [3, 40])
def test_a_restored_buffer_goes_on_alike(kind, steps):
    env = Counting([3, 5])
    buffer, restored = build(kind, env, 20), build(kind, env, 20, seed=1)
    env.feed(buffer, steps)
    restored.load_state_dict(copy.deepcopy(buffer.state_dict()))
    copy.deepcopy(env).feed(restored, 4)
    env.feed(buffer, 4)
    np.testing.assert_equal(vars(restored.sample(50)), vars(buffer.sample(50)))


def test_planned_memory_and_too_small_a_capacity():
    spec = Counting([3, 5]).spec
    assert Transitions.plan(Transitions.Settings(capacity=10), spec, STORAGE) == 10 * (4 * (3 + 3 + 3 + 1 + 1 + 1) + 2)
    assert Trajectories.plan(Trajectories.Settings(capacity=10), spec, STORAGE) == 10 * (4 * (3 + 3 + 1 + 1 + 1) + 3)
    with pytest.raises(rlx.InputError, match="at least 4"):
        Trajectories.plan(Trajectories.Settings(capacity=3), spec, STORAGE)


def test_a_sequence_runs_on_until_its_episode_or_the_data_ends():
    env = Counting([4, 100])
    buffer = Trajectories(Trajectories.Settings(capacity=24), env, STORAGE, rlx.Context())
    env.feed(buffer, 30)
    counts = buffer.read("obs.count", buffer.sample_sequences(200, 3))
    first = counts[0]
    # Environment 0 is two steps into its eighth episode.
    last_step = np.where(first[:, 0] == 1, 30, np.where(first[:, 1] == 7, 2, 4))
    assert (counts[..., :2] == first[:, :2]).all()
    np.testing.assert_array_equal(counts[..., 2], np.minimum(first[:, 2] + np.arange(4)[:, None], last_step))
