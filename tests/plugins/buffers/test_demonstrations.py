from collections import Counter

import numpy as np
import pytest

import rlx
from rlx_buffers import Demonstrations
from tests.plugins.fb.point import Point


class CountingClips(Point):
    """Each frame holds (clip, frame)."""

    def demonstrations(self, source=None):
        frames = [np.float32([[clip, frame] for frame in range(length)]) for clip, length in enumerate([6, 40, 4])]
        return [rlx.Demonstration(name="abc"[i], obs={"position": x}, physics=x) for i, x in enumerate(frames)]


def storage(window=4, group="position"):
    return rlx.Storage(source=rlx.WindowSource, groups=(group,), window=window)


@pytest.fixture
def buffer():
    env = CountingClips(Point.Settings(), rlx.Context())
    return Demonstrations(Demonstrations.Settings(), env, storage(), rlx.Context())


def test_windows_are_consecutive_and_reach_the_last_frame(buffer):
    windows = buffer.sample_windows(4000, 4)["position"]
    assert windows.shape == (4000, 5, 2)
    assert (np.diff(windows, axis=1) == [0, 1]).all()
    assert set(map(tuple, windows[:, 0].tolist())) == {(0, 0), (0, 1)} | {(1, start) for start in range(36)}


def test_clips_are_drawn_by_priority_and_name_not_by_length(buffer):
    def share_of_first():
        return Counter(buffer.sample_windows(10_000, 4)["position"][:, 0, 0].tolist())[0] / 10_000

    assert share_of_first() == pytest.approx(0.5, abs=0.02)
    buffer.set_priorities({"c": 0.5, "b": 0.1, "a": 0.4})
    assert share_of_first() == pytest.approx(0.8, abs=0.02)


def test_what_cannot_be_drawn_is_refused_in_the_plan():
    spec = Point.plan(Point.Settings())
    with pytest.raises(rlx.InputError, match="22 frames, but the longest demonstration has 21"):
        Demonstrations.plan(Demonstrations.Settings(), spec, storage(window=21))
    with pytest.raises(rlx.InputError, match="last_action"):
        Demonstrations.plan(Demonstrations.Settings(), spec, storage(group="last_action"))
