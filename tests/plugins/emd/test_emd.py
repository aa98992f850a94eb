import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlx
from rlx_emd import EMDPrioritizer, Tracking, emd, tracking_errors
from rlx_protocols import PromptedActor
from tests.plugins.fb.point import Point


@given(st.integers(0, 2**32), st.integers(1, 5))
def test_emd_is_the_cheapest_matching_and_at_most_the_distance(seed, frames):
    poses, reference = np.random.default_rng(seed).normal(size=(2, frames, 3))
    orders = itertools.permutations(range(frames))
    cheapest = min(np.linalg.norm(poses[list(order)] - reference, axis=1).mean() for order in orders)
    errors = tracking_errors(poses, reference)
    assert errors["emd"] == pytest.approx(cheapest)
    assert errors["emd"] <= errors["distance"] + 1e-12


def test_emd_keeps_small_distances_between_large_poses():
    poses = np.full((3, 2), 1000, np.float32)
    assert emd(poses, poses + np.float32([2**-10, 0])) == pytest.approx(2**-10)


def test_a_long_clip_is_scored_in_pieces():
    reference = np.arange(6001.0)[:, None]
    poses = reference + np.where(reference < 3001, 0, 0.25)
    tracemalloc.start()
    try:
        score, peak = tracking_errors(poses, reference)["emd"], tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert score == pytest.approx(0.25 * 3000 / 6001)
    assert peak < 8 * 6001**2 / 2


def test_errors_are_differenced_over_time():
    errors = tracking_errors(np.array([[0.0, 0], [3, 0], [5, 0]]), np.zeros((3, 2)))
    expected = {"emd": 8 / 3, "distance": 8 / 3, "proximity": 0.5, "velocity_error": 2500, "acceleration_error": 1000}
    assert errors == pytest.approx(expected)


@pytest.mark.parametrize(
    ("mode", "raw"), [("lin", [1, 2, 2.5, 4]), ("exp", [2, 4, 2**2.5, 16]), ("bin", [1, 0.5, 0.5, 1])]
)
def test_priorities(mode, raw):
    prioritizer = EMDPrioritizer(EMDPrioritizer.Settings(mode=mode, high=2), rlx.Context())
    weights = prioritizer.weights({"a": 0.1, "b": 1.0, "c": 1.25, "d": 9.0})
    assert weights == pytest.approx(dict(zip("abcd", np.divide(raw, sum(raw)), strict=True)))


class Oracle(PromptedActor):
    """Its prompt is the next position, which it reaches in one step when `gain` is 5."""

    def __init__(self, gain):
        self.gain = gain

    def actor(self, num_envs):
        return self

    def act(self, obs):
        return rlx.Decision(self.gain * (self.prompt - obs["position"]))

    def tracking_prompts(self, frames, window, decay=1.0):
        return frames["position"][1:]

    goal_prompts = reward_prompts = visited_states = NotImplemented


def evaluate(gain, env_type=Point, **settings):
    def make_env(seed, **changes):
        return env_type(Point.Settings(episode_steps=5, clips=4, **changes), rlx.Context(seed=seed))

    return Tracking(Tracking.Settings(num_envs=3, **settings), make_env, rlx.Context()).evaluate(Oracle(gain))


def test_a_perfect_tracker_scores_zero_even_past_the_time_limit():
    assert evaluate(gain=5).scores == pytest.approx({f"ray{index}": 0 for index in range(4)}, abs=1e-6)


def test_standing_still_scores_the_mean_distance_from_the_start():
    result = evaluate(gain=0)
    assert result.metrics["emd"] == pytest.approx(0.45)
    assert [row["item"] for row in result.table] == ["ray0", "ray1", "ray2", "ray3"]


def test_other_motions_and_wrong_prompts_give_metrics_but_no_scores():
    held_out, wrong = evaluate(gain=0, motions="other"), evaluate(gain=5, wrong_prompts=True)
    assert held_out.metrics["emd"] == pytest.approx(0.225)
    assert min(row["distance"] for row in wrong.table) >= 0.45 * 2**0.5 - 1e-6
    assert not held_out.scores
    assert not wrong.scores


def test_a_diverged_robot_is_counted_and_scored_where_it_last_was():
    class Diverging(Point):
        def step(self, action):
            self.limited = True
            return super().step(action)

    metrics = evaluate(gain=5, env_type=Diverging).metrics
    assert metrics["diverged"] == 1
    assert metrics["distance"] == pytest.approx(0.045 * sum(range(17)) / 21)
