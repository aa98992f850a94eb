import copy
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

import rlx
from rlx_buffers import Episodes

SPEC = rlx.EnvSpec(
    num_envs=2,
    observation_space=spaces.Dict(x=spaces.Box(-99, 99, (1,)), unused=spaces.Box(0, 1, (5,))),
    action_space=spaces.Box(-1, 1, (1,)),
)


def storage(window=3, groups=("x",)):
    return rlx.Storage(source=rlx.EpisodeSource, groups=groups, extras={"tag": rlx.Column((), "int64")}, window=window)


def filled(times, window=3):
    buffer = Episodes(Episodes.Settings(), SimpleNamespace(spec=SPEC), storage(window), rlx.Context())
    add(buffer, times)
    return buffer


def add(buffer, times):
    for time in times:
        x = np.array([[time], [10 + time]], np.float32)
        ended = np.array([time == 1, False])
        step = rlx.Step(obs={"x": -x}, next_obs={"x": x + 1}, reward=2 * x[:, 0], terminated=ended, truncated=~ended)
        buffer.add({"x": x}, rlx.Decision(x / 100, {"tag": np.array([time, -time])}), step)


def test_it_hands_over_a_rollout_by_environment_and_step():
    buffer = filled([0, 1])
    assert isinstance(buffer, rlx.EpisodeSource)
    assert not buffer.is_full()
    add(buffer, [2])
    assert buffer.is_full()
    batch = buffer.take()
    add(buffer, [7, 8])
    assert list(batch.obs) == ["x"]
    assert batch.obs["x"][..., 0].tolist() == [[0, 1, 2], [10, 11, 12]]
    assert batch.next_obs["x"][..., 0].tolist() == [[1, 2, 3], [11, 12, 13]]
    assert batch.reward.tolist() == [[0, 2, 4], [20, 22, 24]]
    assert batch.terminated.tolist() == (~batch.truncated).tolist() == [[0, 1, 0], [0, 0, 0]]
    assert batch.extras["tag"].tolist() == [[0, 1, 2], [0, -1, -2]]
    assert buffer.take().obs["x"][0, :, 0].tolist() == [7, 8]


def test_a_partial_rollout_is_restored():
    restored = filled([5])
    restored.load_state_dict(copy.deepcopy(filled([0, 1]).state_dict()))
    add(restored, [2])
    assert restored.is_full()
    assert restored.take().reward[0].tolist() == [0, 2, 4]


def test_mistakes_are_named():
    with pytest.raises(rlx.RunError, match="did not take"):
        filled(range(4))
    with pytest.raises(rlx.InputError, match="does not fit"):
        filled([], window=1).load_state_dict(filled([0, 1]).state_dict())
    with pytest.raises(rlx.InputError, match="'nodes'"):
        Episodes.plan(Episodes.Settings(), SPEC, storage(groups=("nodes",)))
