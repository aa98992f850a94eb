import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rlx
from tests.plugins.particles.helpers import TASKS, apart, bodies, make


def still(env):
    return np.zeros((env.spec.num_envs, *env.spec.action_space.shape), np.float32)


@pytest.mark.parametrize("agents", [2, 3, 5])
@pytest.mark.parametrize("task", TASKS)
def test_every_start_is_safe_and_inside_the_declared_spaces(task, agents):
    env = make(task, num_envs=200, num_agents=agents)
    obs = env.reset()
    assert all(env.spec.observation_space.contains({name: rows[i] for name, rows in obs.items()}) for i in range(20))
    assert not obs["nodes"][..., 2:4].any()
    step = env.step(still(env))
    assert step.info["constraints"].shape == (200, *env.spec.info["constraints"].shape)
    assert step.info["constraints"].dtype == step.reward.dtype == np.float32
    assert step.info["constraints"].max() <= -0.5


def test_open_arenas_keep_their_clearances_and_use_the_whole_square():
    agents, goals, obstacles = bodies(make(num_envs=500).reset())
    assert 0.1 < apart(goals).min() < 0.11
    assert 0.1 < apart(agents, obstacles).min() < 0.11
    assert 0.15 < apart(goals, obstacles).min() < 0.16
    assert (obstacles.min(), obstacles.max()) == pytest.approx((0.15, 1.35), abs=0.01)
    assert (agents.min(), agents.mean(), agents.max()) == pytest.approx((0, 0.75, 1.5), abs=0.02)


def test_goals_within_a_range_fill_its_disc_and_stay_apart_in_the_arena():
    agents, goals, _ = bodies(make(num_envs=100, num_agents=30, keep_density=True, goal_range=0.6).reset())
    trips = np.linalg.norm(goals - agents, axis=2)
    assert (trips.max(), trips.mean()) == pytest.approx((0.6, 0.4), abs=0.02)
    assert trips.max() <= 0.6
    assert_allclose((goals - agents).mean(axis=(0, 1)), 0, atol=0.02)
    assert 0 <= goals.min() < goals.max() <= 1.5 * 10**0.5
    assert apart(goals).min() > 0.1


def test_obstacles_avoid_the_goals_of_a_formation():
    _, landmark, obstacles = bodies(make("Formation", num_envs=300, num_agents=4, full_observation=True).reset())
    assert (landmark.min(), landmark.max()) == pytest.approx((0.6, 0.9), abs=0.01)
    assert apart(landmark + np.array([[0.5, 0], [0, 0.5], [-0.5, 0], [0, -0.5]]), obstacles).min() > 0.15


@pytest.mark.parametrize(("agents", "length"), [(3, 0.75), (5, 0.9)])
def test_a_lines_landmarks_are_far_enough_apart(agents, length):
    _, landmarks, _ = bodies(make("Line", num_envs=400, num_agents=agents).reset())
    assert length < apart(landmarks).min() < length + 0.02
    assert_allclose(landmarks[:, 0].mean(axis=0), 0.75, atol=0.07)


@pytest.mark.parametrize(("task", "strip", "spacing"), [("Corridor", 0.225, 0.1), ("ConnectSpread", 0.175, 0.115)])
def test_crossing_tasks_start_below_the_obstacles_and_end_above(task, strip, spacing):
    agents, goals, obstacles = bodies(make(task, num_envs=300).reset())
    assert strip - 0.01 < agents[..., 1].max() <= strip
    assert 1 - strip <= goals[..., 1].min() < 1.01 - strip
    assert min(apart(agents).min(), apart(goals).min()) > spacing
    assert_allclose(obstacles[..., 1], 0.5)
    if task == "Corridor":
        assert_allclose(obstacles[0, :, 0], [0.2, 0.8])
    else:
        assert apart(goals).min(axis=2).max() <= 0.45


def test_a_lone_agent_without_obstacles_is_as_safe_as_can_be():
    env = make(num_agents=1, num_obstacles=0)
    assert env.step(still(env)).info["constraints"].tolist() == [[[-1, -1]]]


def test_full_observation_shows_all_but_oneself_and_the_goals_of_others():
    edges = make(num_agents=2, num_obstacles=1, side=50, full_observation=True).reset()["edges"][0]
    assert edges.tolist() == [[0, 1, 1, 0, 1], [1, 0, 0, 1, 1]]


def test_keep_density_grows_area_and_obstacles_with_the_team():
    agents, _, obstacles = bodies(make(num_envs=20, num_agents=48, keep_density=True).reset())
    assert obstacles.shape[1] == 48
    assert 5.9 < agents.max() <= 6


def test_an_episode_is_truncated_on_time_and_hands_over_its_last_state():
    env = make(num_envs=2, episode_steps=3)
    steps = [env.step(still(env) + 0.5) for _ in range(6)]
    assert [step.truncated.all() for step in steps] == [False, False, True] * 2
    assert not any(step.terminated.any() for step in steps)
    assert_allclose(steps[2].next_obs["nodes"][:, :3, 2:4], 3 * 0.15, rtol=1e-6)
    assert not steps[2].obs["nodes"][..., 2:4].any()


def test_a_share_of_episodes_goes_on_from_the_last_ones():
    env = make(num_envs=8, episode_steps=1, continue_share=0.5)
    step = env.step(still(env))
    assert [(nodes == step.next_obs["nodes"]).all(axis=(1, 2)).any() for nodes in step.obs["nodes"]].count(True) == 4


@pytest.mark.parametrize("task", TASKS)
def test_a_restored_env_goes_on_identically(task):
    first, second = (make(task, seed, num_envs=3, episode_steps=4) for seed in (1, 2))
    action = still(first) + 0.3
    first.step(action)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    for _ in range(6):
        one, other = first.step(action), second.step(action)
        assert_array_equal(one.obs["nodes"], other.obs["nodes"])
        assert_array_equal(one.reward, other.reward)


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("Target", {"num_agents": 512}, "keep_density"),
        ("Target", {"side": 0.2}, "env.side"),
        ("Line", {"num_agents": 8}, "at least 1.8"),
        ("Formation", {"circle_radius": 0.7}, "circle_radius"),
        ("Corridor", {"num_agents": 60}, "no way to place"),
        ("Corridor", {"gap": 1}, "env.gap"),
        ("ConnectSpread", {"num_agents": 1}, "at least 2"),
        ("ConnectSpread", {"link_radius": 0.1}, "link_radius"),
        ("ConnectSpread", {"obstacle_radius": 0.45}, "no room"),
    ],
)
def test_an_impossible_arena_is_refused(task, settings, message):
    with pytest.raises(rlx.InputError, match=message):
        make(task, **settings)


def test_a_picture_shows_violating_agents_in_red_with_y_up():
    env = make(num_agents=2, num_obstacles=1)
    env.place([[0.2, 0.2, 0, 0], [1.3, 1.3, 0, 0]], [[0.7, 0.7], [0.9, 0.7]], [[1.3, 1.35]])
    picture = env.picture(width=200, height=170)
    assert (picture.shape, picture.dtype) == ((170, 200, 3), np.uint8)
    # 1.7 units fill 170 pixels, and the arena's centre is the picture's.
    assert tuple(picture[85 + 55, 100 - 55]) == (31, 119, 180)  # blue
    assert tuple(picture[85 - 55, 100 + 55]) == (214, 39, 40)  # red
