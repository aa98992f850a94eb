"""The maze, and the reward tasks of the maze and the pendulum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rlx
from rlx_world import World


def make(kind, **settings):
    return rlx.make_env({"env": {"type": kind, "threads": 1, **settings}})


def test_episodes_start_at_rest_and_uniformly_over_the_free_floor():
    obs = World("maze", num_envs=4000, threads=1).reset()
    ring = np.abs(obs[:, :2]).max(axis=1)
    assert not obs[:, 2:].any()
    assert 0.45 <= ring.min() < ring.max() <= 0.95
    assert np.mean(ring < 0.7) == pytest.approx((0.7**2 - 0.45**2) / (0.95**2 - 0.45**2), abs=0.03)
    assert_allclose(np.histogram(np.arctan2(obs[:, 1], obs[:, 0]), 8, (-np.pi, np.pi))[0], 500, atol=80)


def test_waves_are_a_group_of_steps_states_and_demonstrations():
    env = make("maze", waves=2, num_envs=1)
    half = np.sqrt(0.5)
    # Sines and then cosines, of 45 and -90 degrees and then of twice those.
    expected = [[half, -1, 1, 0, half, 0, 0, -1]]
    assert_allclose(env.observe_physics(np.array([[0.5, -1, 3, 3]]))["waves"], expected, atol=1e-6)
    env.reset()
    step, clip = env.step(np.ones((1, 2))), env.demonstrations()[0]
    assert_allclose(step.obs["waves"], env.observe_physics(step.info["physics"])["waves"], atol=1e-6)
    assert_array_equal(clip.obs["waves"], env.observe_physics(clip.physics)["waves"])
    with pytest.raises(rlx.InputError, match="`waves` needs joint_positions"):
        make("maze", waves=2, observe=["joint_velocities"])


def test_the_block_and_the_walls_stop_the_mass():
    world = World("maze", num_envs=3, start="west")
    for _ in range(30):
        obs = world.step([[1, 0], [-1, 0], [0, 1]]).obs
    assert_allclose(obs[:, :2], [[-0.45, 0], [-0.95, 0], [-0.7, 0.95]], atol=0.01)


def test_every_demonstration_crosses_by_the_north_and_stops():
    clips = make("maze").demonstrations()
    assert len(clips) == 16
    for clip in clips:
        x, y = clip.physics[:, :2].T
        way = 1 if clip.name.startswith("eastward") else -1
        assert way * x[0] < -0.5 < 0.5 < way * x[-1]
        assert (y[np.abs(x) < 0.4] > 0.44).all()
        assert np.abs(clip.physics[-1, 2:]).max() < 0.1
        assert_array_equal(clip.obs["state"], clip.physics)


def test_the_auxiliary_terms_are_the_puddles_and_the_effort():
    env = make("maze", num_envs=4)
    env.start_from(np.array([[0, 0.6, 0, 0], [0, -0.6, 0, 0], [0, 0.85, 0, 0], [0.6, 0.6, 0, 0]]))
    aux = env.step(np.array([[0, 0], [0.5, 0], [0, 0], [3, -1]])).info["aux"]
    assert list(env.spec.aux_terms) == ["puddle", "effort"]
    assert aux.tolist() == [[1, 0], [1, 0.25], [0, 0], [0, 2]]


@pytest.mark.parametrize(
    ("kind", "task", "states", "expected"),
    [
        ("maze", "east", [[0.7, 0, 1, 1], [0.7, 0.2, 0, 0], [-0.7, 0, 0, 0]], [1, np.exp(-0.5), 0]),
        ("maze", "north", [[0, 0.7, 0, 0], [0, -0.7, 0, 0]], [1, 0]),
        ("maze", "south-east", [[0.7, -0.7, 0, 0], [0.7, 0.7, 0, 0]], [1, 0]),
        ("maze", "north-west", [[-0.7, 0.7, 0, 0], [0.7, 0.7, 0, 0]], [1, 0]),
        ("maze", "clockwise", [[0, 0.7, 0.5, 1], [0, 0.7, -1, 0], [0.7, 0, 0, -2]], [0.5, 0, 1]),
        ("maze", "anticlockwise", [[0, 0.7, -0.5, 1], [0, 0.7, 1, 0]], [0.5, 0]),
        ("pendulum", "swing-up", [[2 * np.pi, 3], [np.pi / 2, 0], [np.pi, 0]], [1, 0.5, 0]),
        ("pendulum", "spin-forward", [[1, 4], [1, 9], [1, -4]], [0.5, 1, 0]),
        ("pendulum", "spin-back", [[1, 4], [1, -2]], [0, 0.25]),
        ("pendulum", "hold", [[np.radians(-200), 0], [np.radians(160) + 0.2, 0], [0, 0]], [1, np.exp(-0.5), 0]),
    ],
)
def test_rewards(kind, task, states, expected):
    env = make(kind)
    assert isinstance(env, rlx.HasRewardTasks)
    assert task in env.reward_tasks()
    assert_allclose(env.rewards([task], np.array(states)), [expected], atol=1e-6)


def test_an_unknown_task_is_refused():
    with pytest.raises(rlx.InputError, match="maze has no task 'up'; it has east, north"):
        make("maze").rewards(["up"], np.zeros((1, 4)))


def test_the_maze_reads_other_clips_from_files(tmp_path):
    (tmp_path / "walk.csv").write_text("time,x,y\n0,0.7,0\n0.2,0.7,0.1\n")
    (clip,) = make("maze").demonstrations(str(tmp_path))
    assert_allclose(clip.physics, [[0.7, 0, 0, 0.5], [0.7, 0.05, 0, 0.5], [0.7, 0.1, 0, 0.5]], atol=1e-6)
