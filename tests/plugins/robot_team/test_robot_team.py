import shutil
from contextlib import closing

import numpy as np
import pytest

import rlx
from rlx_robot_team import RobotTeam, RobotTeamSettings
from tests.plugins.robot_team import walkers
from tests.plugins.robot_team.gliders import STANDING, Gliders

FAR_GOALS, FAR_OBSTACLES = [(20, 0), (20, 5), (20, 10)], [(-20, 0), (-20, 5), (-20, 10)]


@pytest.fixture
def run(tmp_path_factory):
    return walkers.shared_run(tmp_path_factory)


def make(run, **settings):
    return closing(rlx.make_env({"env": {"type": "robot_team", **walkers.small_team(run), **settings}}))


@pytest.fixture
def gliders(tmp_path, monkeypatch):
    walker = Gliders(tmp_path)
    monkeypatch.setattr(rlx, "load", lambda path: walker)
    return walker


def team_of(gliders, **settings):
    settings = {"run": str(gliders.checkpoint), "num_envs": 1, "step_seconds": 0.25} | settings
    return RobotTeam(RobotTeamSettings(**settings), rlx.Context())


@pytest.mark.parametrize(
    ("action", "heading", "command"),
    [
        (1j, np.pi / 2, (0.8, 0, 0)),
        (0.5, 0, (0.4, 0, 0)),
        (0, 1, (0, 0, 0)),
        (1j, 0, (0, 0.3, 1)),
        (1 - 1j, 0, (0.3, -0.3, -1)),
        (1 + 1j, np.pi / 4, (0.8, 0, 0)),
        (-1 + 0.5j, 0, (-0.3, 0.15, 1)),
        (0.1875j, 0, (0, 0.15, 0.5)),
        (1, -0.35, (0.8 * np.cos(0.35), 0.8 * np.sin(0.35), 0.5)),
    ],
)
def test_a_robot_sets_off_in_the_direction_of_its_action_and_turns_to_face_it(gliders, action, heading, command):
    env = team_of(gliders)
    env.place([(0, 0, 0), (1, 2, heading), (4, 4, 0)], FAR_GOALS, FAR_OBSTACLES)
    env.step(np.array([[(0, 0), (action.real, action.imag), (0, 0)]]))
    np.testing.assert_allclose(gliders.action, [(0, 0, 0), command, (0, 0, 0)], atol=1e-6)


def test_a_prompt_comes_from_the_states_that_move_as_commanded_upright_and_in_the_usual_pose(gliders):
    gliders.states = states = np.tile(STANDING, (6000, 1))
    states[:, 7:10] = np.random.default_rng(0).uniform((-0.6, -0.6, -2), (1.1, 0.6, 2), (len(states), 3))
    states[:600, 2], states[600:1200, 10] = 0.5, 2.5
    means = []

    def reward_prompts(obs, rewards):
        means.append(rewards @ obs["state"] / rewards.sum(axis=1, keepdims=True))
        return means[0][:, 7:10]

    gliders.reward_prompts = reward_prompts
    env = team_of(gliders)
    env.place([(0, 0, 0)] * 3, FAR_GOALS, FAR_OBSTACLES)
    env.step(np.array([[(0.875, 0), (-1, 0.5), (0, -0.1875)]]))
    np.testing.assert_allclose(gliders.action, [(0.7, 0, 0), (-0.3, 0.15, 1), (0, -0.15, -0.5)], atol=0.12)
    np.testing.assert_allclose(means[0][:, [2, 10]], np.tile([1, 0], (45, 1)), atol=0.005)


def test_prompts_that_lie_on_a_sphere_are_interpolated_on_it(gliders):
    directions = np.random.default_rng(0).normal(size=(45, 3))
    gliders.reward_prompts = lambda obs, rewards: 2 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    team_of(gliders).step(np.full((1, 3, 2), 0.2))
    np.testing.assert_allclose(np.linalg.norm(gliders.action, axis=1), 2, rtol=1e-6)


def test_each_robot_is_placed_in_its_own_world(gliders):
    env = team_of(gliders)
    obs = env.place([(1, 2, np.pi / 2), (3, 1, 0), (4, 4, -2)], FAR_GOALS, FAR_OBSTACLES)
    np.testing.assert_allclose(obs["nodes"][0, :3, :2], [(1, 2), (3, 1), (4, 4)])
    expected = [(1, 2, 0.5**0.5, 0.5**0.5), (3, 1, 1, 0), (4, 4, np.cos(1), -np.sin(1))]
    np.testing.assert_allclose(gliders.physics[:, [0, 1, 3, 6]], expected, atol=1e-12)


def test_a_step_is_a_whole_number_of_the_walkers_held_actions(run):
    with make(run, step_seconds=0.13) as env:
        assert env.spec.control_period == pytest.approx(3 * 2 * 0.02)


def test_a_robot_whose_world_diverges_stays_where_it_was_and_has_fallen(gliders):
    env = team_of(gliders)
    env.place([(1, 2, 0), (3, 1, 0), (4, 4, 0)], FAR_GOALS, FAR_OBSTACLES)
    for gliders.diverges in (False, True, False), False:
        step = env.step(np.ones((1, 3, 2), np.float32))
        assert (step.info["constraints"][0, :, 2] > 0).tolist() == [False, True, False]
        assert step.obs["nodes"][0, 1, :4].tolist() == [3, 1, 0, 0]


def test_a_step_by_hand(gliders):
    """The first two robots pass 0.6 m apart in the middle of the step, and are 1 m apart at both of its ends."""
    env, gliders.height = team_of(gliders, num_obstacles=1, step_seconds=1), (1, 0.9, 0.4)
    env.place([(0, 0, 0), (0.8, 0.6, np.pi), (5, 0, 0)], [(1.2, 0), (0, 3.6), (5, -1)], [(5.55, 0)])
    step = env.step(np.array([[(1, 0), (-1, 0), (0, 0)]], np.float32))
    nodes = [(0.8, 0, 0.8, 0, 0, 0, 1), (0, 0.6, -0.8, 0, 0, 0, 1), (5, 0, 0, 0, 0, 0, 1)]
    nodes += [(1.2, 0, 0, 0, 0, 1, 0), (0, 3.6, 0, 0, 0, 1, 0), (5, -1, 0, 0, 0, 1, 0), (5.55, 0, 0, 0, 1, 0, 0)]
    np.testing.assert_allclose(step.obs["nodes"][0], nodes, atol=1e-6)
    assert [np.flatnonzero(row).tolist() for row in step.obs["edges"][0]] == [[1, 3], [0, 4], [5, 6]]
    assert step.reward[0] == pytest.approx(-(0.02 * (0.4 + 3 + 1) / 5 + 2 * 0.002 + 2 * 0.0005) / 3)
    assert step.info["measures"][0, 0] == pytest.approx(1 / 3)
    constraints = [(0.1, -2.5, -0.5), (0.1, -2.5, -0.4), (-2.5, 0.1, 0.1)]
    np.testing.assert_allclose(step.info["constraints"][0], constraints, 1e-5)


def test_layouts_keep_their_distances(gliders):
    points = team_of(gliders, num_envs=500).reset()["nodes"][..., :2] @ (1, 1j)
    least = np.abs(points[:, :, None] - points[:, None]).min(axis=0)
    for pair, distance in {
        (0, 1): 1,
        (1, 2): 1,
        (3, 5): 1,
        (0, 3): 2.5,
        (2, 5): 2.5,
        (1, 6): 0.95,
        (4, 8): 0.95,
    }.items():
        assert distance <= least[pair] < distance + 0.1
    assert 0 <= min(points.real.min(), points.imag.min()) <= max(points.real.max(), points.imag.max()) <= 5


def test_the_surrogate_model_moves_like_the_robots_that_it_was_fitted_to(gliders):
    gliders.gain, starts, ends = 0.4, np.array([(1, 1, 0), (0, 0, 2), (0, -2, -1)]), []
    for stand_in in (False, True):
        env = team_of(gliders, stand_in=stand_in, measured_robots=64, episode_steps=32)
        env.place(starts, FAR_GOALS, FAR_OBSTACLES)
        ends.append([env.step(np.array([[(0, 1), (-1, 0), (0.6, 0.3)]])) for _ in range(12)][-1].obs["nodes"][0, :3])
    assert np.linalg.norm(ends[0][:, :2] - starts[:, :2], axis=1).min() > 1
    np.testing.assert_allclose(*ends, atol=0.05)


def test_the_surrogate_model_is_as_noisy_as_those_robots(gliders):
    gliders.noise = 0.1, 0.03, 0.2
    env = team_of(gliders, stand_in=True, num_envs=700, measured_robots=64, episode_steps=32)
    env.place([(0, 0, 0)] * 3, FAR_GOALS, FAR_OBSTACLES)
    velocities = env.step(np.zeros((700, 3, 2))).obs["nodes"][:, :3, 2:4]
    np.testing.assert_allclose(velocities.std(axis=(0, 1)), (0.1, 0.03), rtol=0.1)


def test_the_surrogate_model_meets_the_same_starts_as_the_physics(run):
    starts = []
    for stand_in in (False, True):
        with make(run, stand_in=stand_in) as env:
            starts.append([env.step(np.ones((2, 3, 2), np.float32)) for _ in range(4)][-1].obs["nodes"])
    np.testing.assert_allclose(*starts, atol=1e-6)


def team_recipe(run, env_steps):
    return {
        "extends": "robot_team",
        "device": "cpu",
        "env": walkers.small_team(run),
        "agent": {"chunk_steps": 2, "minibatches": 2, "lr_decay_updates": 4, "network": {"width": 8, "graph_width": 8}},
        "evaluators": {"safety": {"episodes": 2}},
        "train": {"env_steps": env_steps},
    }


def test_a_team_keeps_its_own_copy_of_the_run_and_resumes_exactly_without_the_original(run, tmp_path):
    shutil.copytree(run, tmp_path / "walker")
    (tmp_path / "link").symlink_to(tmp_path / "walker")
    unbroken = rlx.run(team_recipe(run, 24), out=tmp_path / "unbroken")
    rlx.run(team_recipe(tmp_path / "link", 12), out=tmp_path / "team")
    shutil.rmtree(tmp_path / "walker")
    with pytest.raises(rlx.InputError, match=r"env\.stand_in cannot change"):
        rlx.resume(tmp_path / "team", ["env.stand_in=false", "train.env_steps=24"])
    resumed = rlx.resume(tmp_path / "team", ["train.env_steps=24"])
    for part in ("agent.safetensors", "env.safetensors"):
        assert (resumed.checkpoint / part).read_bytes() == (unbroken.checkpoint / part).read_bytes()
    assert resumed.summary["last"]["eval/safety/cost"] == unbroken.summary["last"]["eval/safety/cost"]
    assert [path.name for path in (tmp_path / "team/kept_inputs").rglob("*.safetensors")] == ["agent.safetensors"]


def test_a_team_can_go_on_from_the_surrogate_model_to_the_physics(run, tmp_path):
    first = rlx.run(team_recipe(run, 8), out=tmp_path / "first")
    second = rlx.run(team_recipe(run, 8), {"env.stand_in": False, "train.init_from": first.folder}, tmp_path / "second")
    costs = [second.summary[when]["eval/safety/cost"] for when in ("first", "last")]
    assert first.summary["last"]["eval/safety/cost"] == costs[0] != costs[1]


def test_a_checkpoint_can_be_named(run):
    first = min((run / "checkpoints").iterdir())
    assert first != rlx.load(run).checkpoint
    assert [file for file in RobotTeam.files_at(str(first)) if file.suffix == ".safetensors"] == [
        first / "agent.safetensors"
    ]


def test_what_cannot_drive_a_team_is_refused(run, tmp_path):
    rlx.store("defmarl", {}, out=tmp_path / "particles")
    unprompted = {"env": rlx.load(run).recipe["env"], "agent": {"type": "random"}, "train": {"updates": 1}}
    rlx.run(unprompted, out=tmp_path / "random")
    refusals = {
        f"env.run={tmp_path / 'nowhere'}": r"^env\.run: .*nowhere is not a run: there is no such folder$",
        f"env.run={tmp_path / 'particles'}": r"^env\.run: the env of .*particles, target, is not a legged robot\.",
        f"env.run={tmp_path / 'random'}": r"^env\.run: the agent of .*random, random, takes no prompts\.",
        "env.run_env={nose: false}": r"^env\.run_env: .*nose",
        "env.run_env={num_envs: 2}": "num_envs follows from the team's own",
        "env.side=1.5": r"^env\.side: a square of 1\.5 m has too little room",
    }
    for override, message in refusals.items():
        with pytest.raises(rlx.InputError, match=message):
            rlx.check(team_recipe(run, 8), [override])


def draw(function, *arguments):
    try:
        return function(*arguments)
    except rlx.InputError as error:
        pytest.skip(str(error))


def test_a_picture_shows_every_robot_where_it_is_and_marks_the_unsafe(gliders):
    with closing(team_of(gliders, num_agents=2, num_obstacles=1, obstacle_radius=0.01)) as env:
        env.place([(1, 2.5, 0), (4, 2.5, 0)], [(0, 50)] * 2, [(4, 2.5)])
        both, gliders.height = draw(env.picture, 0, 96, 72), -9
        env.step(np.zeros((1, 2, 2)))
        sunk = env.picture(0, 96, 72).astype(int)
    red = sunk[..., 0] - sunk[..., 1:].max(axis=2) > 100
    assert red[:, 48:].any()
    assert not red[:, :48].any()
    bodies = (both != sunk).any(axis=2)[:32]  # above the discs
    assert min(bodies[:, :48].sum(), bodies[:, 48:].sum()) > 10


def test_the_pictures_of_a_step_end_where_the_step_does(gliders):
    with closing(team_of(gliders, num_envs=2, step_seconds=0.5)) as env:
        env.step(np.ones((2, 3, 2), np.float32))
        now, (_, _, middle, _, _, end) = draw(env.picture, 1, 96, 72), env.pictures_of_step(1, 96, 72)
    np.testing.assert_array_equal(end, now)
    assert (middle != end).any()
