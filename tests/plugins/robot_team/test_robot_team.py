import shutil
from contextlib import closing

import mujoco
import numpy as np
import pytest

import rlx
from rlx_robot_team import _stand_in
from rlx_robot_team._layout import draw_layouts
from rlx_robot_team._prompts import WalkingPrompts
from rlx_robot_team._robots import Track
from rlx_robot_team._scene import Scene
from rlx_robot_team._steering import CommandGrid, steer
from rlx_robot_team._walker import Walker
from rlx_robot_team.settings import RobotTeamSettings, Speeds
from tests.plugins.robot_team import walkers

FAR_GOALS, FAR_OBSTACLES = [(20, 0), (20, 5), (20, 10)], [(-20, 0), (-20, 5), (-20, 10)]


@pytest.fixture
def run(tmp_path_factory):
    return walkers.shared_run(tmp_path_factory)


def make(run, **settings):
    return closing(rlx.make_env({"env": {"type": "robot_team", **walkers.small_team(run), **settings}}))


class Gliders:
    """Robots whose velocity closes a share `gain` of its gap to the command in each step."""

    def __init__(self, seconds=1.0, gain=1.0):
        self.seconds, self.gain, self.height = seconds, gain, 1.0

    def place(self, position, heading):
        self.position, self.heading, self.velocity = position, heading, np.zeros((len(position), 3))

    def walk(self, commands):
        self.velocity = self.velocity + self.gain * (commands - self.velocity)
        times = np.linspace(0, self.seconds, 5)[:, None]
        position = self.position + times * (self.velocity[:, :2] @ (1, 1j)) * np.exp(1j * self.heading)
        heading = self.heading + times * self.velocity[:, 2]
        self.position, self.heading = position[-1], heading[-1]
        return Track(position, heading, np.broadcast_to(self.height, heading.shape))

    def close(self):
        pass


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
def test_a_robot_sets_off_in_the_direction_of_its_action_and_turns_to_face_it(action, heading, command):
    np.testing.assert_allclose(steer(np.array([action + 0j]), np.array([heading]), Speeds())[0], command, atol=1e-12)


def test_the_grid_interpolates_between_its_nearest_commands():
    grid = CommandGrid(Speeds(forward=0.9))
    weights = grid.weights(np.array([[0.4, 0, -0.25]]))[0]
    used = {tuple(command.round(2)): weight for command, weight in zip(grid.commands, weights, strict=True) if weight}
    assert used == pytest.approx({(0.3, 0, -1): 1 / 6, (0.3, 0, 0): 1 / 2, (0.6, 0, -1): 1 / 12, (0.6, 0, 0): 1 / 4})


def test_a_prompt_comes_from_the_states_that_move_as_commanded_upright_and_in_the_usual_pose(run):
    walker, rng = Walker(str(run), {}, Speeds()), np.random.default_rng(0)
    states = np.tile(walker.standing, (6000, 1))
    # The quadruped has 19 coordinates, and then its base's velocity.
    states[:, [19, 20, 24]] = rng.uniform((-0.6, -0.6, -2), (1.1, 0.6, 2), (len(states), 3))
    states[:600, 2] *= 0.5
    states[600:1200, 7] += 2.5

    class Averager:
        def visited_states(self):
            return states

        def reward_prompts(self, obs, rewards):
            return rewards @ states[:, [19, 20, 24, 2, 7]] / rewards.sum(axis=1, keepdims=True)

    commands = np.array([[0.7, 0, 0], [-0.3, 0.1, 0], [0.1, -0.3, 0.6]])
    with closing(walker.make_env(0, 1)) as env:
        prompts = WalkingPrompts(Averager(), env, walker.grid)(commands)
    np.testing.assert_allclose(prompts[:, :3], commands, atol=0.08)
    np.testing.assert_allclose(prompts[:, 3:], np.tile(walker.standing[[2, 7]], (3, 1)), atol=0.002)


def test_each_robot_is_placed_in_its_own_world_and_given_its_own_prompt(run):
    with make(run, num_envs=1, run_env={"randomize": False}) as env:
        obs = env.place([(1, 2, np.pi / 2), (3, 1, 0), (4, 4, -2)], FAR_GOALS, FAR_OBSTACLES)
        np.testing.assert_allclose(obs["nodes"][0, :3, :2], [(1, 2), (3, 1), (4, 4)])
        np.testing.assert_allclose(env._robots._env.simulator.qpos[0, [0, 1, 3, 6]], [1, 2, 0.5**0.5, 0.5**0.5], 1e-6)
        np.testing.assert_allclose(env._robots.heading, [np.pi / 2, 0, -2], atol=1e-6)
        step = env.step(np.array([[(0, 1), (0, 1), (0, 0)]], np.float32))
        prompts = env._robots._actor.prompt
        np.testing.assert_allclose(step.obs["nodes"][0, :3, :2], env._robots._env.simulator.qpos[:, :2], 1e-6)
        assert env._robots._env.simulator.time == pytest.approx(0.08)
        expected = env._walker.prompts(np.array([(0.8, 0, 0), (0, 0.3, 1), (0, 0, 0)]))
    np.testing.assert_allclose(prompts, expected, atol=1e-4)
    assert np.linalg.norm(env._walker.prompts(np.array([(0.1, 0.15, 0.5)]))) == pytest.approx(2)  # FB's sphere


def test_a_robot_whose_world_diverges_stays_where_it_was_and_has_fallen(run):
    with make(run, num_envs=1) as env:
        env.place([(1, 2, 0), (3, 1, 0), (4, 4, 0)], FAR_GOALS, FAR_OBSTACLES)
        env._robots._env.simulator.qvel[1, 0] = 1e5
        steps = [env.step(np.zeros((1, 3, 2), np.float32)) for _ in range(2)]
    for step in steps:
        assert (step.info["constraints"][0, :, 2] > 0).tolist() == [False, True, False]
        assert step.obs["nodes"][0, 1, :4].tolist() == [3, 1, 0, 0]


def test_a_step_by_hand(run):
    """The first two robots pass 0.6 m apart in the middle of the step, and are 1 m apart at both of its ends."""
    with make(run, num_envs=1, num_obstacles=1, step_seconds=1) as env:
        env._robots = Gliders()
        env._robots.height = np.array([1, 0.9, 0.4])
        env.place([(0, 0, 0), (0.8, 0.6, np.pi), (5, 0, 0)], [(1.2, 0), (0, 3.6), (5, -1)], [(5.55, 0)])
        step = env.step(np.array([[(1, 0), (-1, 0), (0, 0)]], np.float32))
    nodes = [(0.8, 0, 0.8, 0, 0, 0, 1), (0, 0.6, -0.8, 0, 0, 0, 1), (5, 0, 0, 0, 0, 0, 1)]
    nodes += [(1.2, 0, 0, 0, 0, 1, 0), (0, 3.6, 0, 0, 0, 1, 0), (5, -1, 0, 0, 0, 1, 0), (5.55, 0, 0, 0, 1, 0, 0)]
    np.testing.assert_allclose(step.obs["nodes"][0], nodes, atol=1e-6)
    assert [np.flatnonzero(row).tolist() for row in step.obs["edges"][0]] == [[1, 3], [0, 4], [5, 6]]
    assert step.reward[0] == pytest.approx(-(0.02 * (0.4 + 3 + 1) / 5 + 2 * 0.002 + 2 * 0.0005) / 3)
    assert step.info["measures"][0, 0] == pytest.approx(1 / 3)
    constraints = [(0.1, -2.5, -0.5), (0.1, -2.5, -0.4), (-2.5, 0.1, 0.1)]
    np.testing.assert_allclose(step.info["constraints"][0], constraints, 1e-6)


def test_layouts_keep_their_distances():
    points = draw_layouts(RobotTeamSettings(run="unused"), np.random.default_rng(0), 500)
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


def test_the_stand_in_moves_like_the_robots_that_it_was_fitted_to(run):
    walker, lagging = Walker(str(run), {}, Speeds()), Gliders(seconds=0.25, gain=0.4)
    stand_in = _stand_in.StandIn(walker, 0, 0, 0, seed=0)
    stand_in._response = _stand_in.fit(walker, lagging, 64, 32)
    for robots in (lagging, stand_in):
        robots.place(np.array([1 + 1j, 0, -2j]), np.array([0.0, 2, -1]))
        for _ in range(12):
            robots.walk(steer(np.array([1j, -1, 0.6 + 0.3j]), robots.heading, Speeds()))
    assert np.abs(lagging.position - [1 + 1j, 0, -2j]).min() > 1
    np.testing.assert_allclose(stand_in.position, lagging.position, atol=0.05)
    np.testing.assert_allclose(stand_in.heading, lagging.heading, atol=0.05)


def test_the_stand_in_is_as_noisy_as_those_robots(run):
    class Shaken(Gliders):
        def walk(self, commands):
            return super().walk(commands + rng.normal(0, (0.1, 0.03, 0.2), commands.shape))

    walker, rng = Walker(str(run), {}, Speeds()), np.random.default_rng(0)
    stand_in = _stand_in.StandIn(walker, 0, 0, 0, seed=0)
    stand_in._response = _stand_in.fit(walker, Shaken(), 64, 32)
    stand_in.place(np.zeros(2000, complex), np.zeros(2000))
    stand_in.walk(np.zeros((2000, 3)))
    spread = np.std([stand_in.position.real, stand_in.position.imag, stand_in.heading], axis=1)
    np.testing.assert_allclose(spread, (0.1, 0.03, 0.2), rtol=0.1)


def test_the_stand_in_meets_the_same_starts_as_the_physics(run):
    starts = []
    for stand_in in (False, True):
        with make(run, stand_in=stand_in) as env:
            steps = [env.step(np.ones((2, 3, 2), np.float32)) for _ in range(4)]
            starts.append(np.append(steps[-1].obs["nodes"], np.cos(env._robots.heading)))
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


def test_a_team_can_go_on_from_the_stand_in_to_the_physics(run, tmp_path):
    first = rlx.run(team_recipe(run, 8), out=tmp_path / "first")
    second = rlx.run(team_recipe(run, 8), {"env.stand_in": False, "train.init_from": first.folder}, tmp_path / "second")
    costs = [second.summary[when]["eval/safety/cost"] for when in ("first", "last")]
    assert first.summary["last"]["eval/safety/cost"] == costs[0] != costs[1]


def test_a_checkpoint_can_be_named(run):
    first = min((run / "checkpoints").iterdir())
    with make(first) as env:
        assert first / "agent.safetensors" in env.files_at(str(first))
        assert env._walker._run.checkpoint == first != rlx.load(run).checkpoint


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


def test_a_picture_shows_every_robot_where_it_is_and_marks_the_unsafe():
    tetrahedron = '<mesh name="body" vertex="-.4 -.4 -.3  .4 -.4 -.3  0 .4 -.3  0 0 .6"/>'
    body = '<body><freejoint/><geom type="mesh" mesh="body" rgba="1 1 1 1"/></body>'
    model = mujoco.MjModel.from_xml_string(
        f"<mujoco><asset>{tetrahedron}</asset><worldbody>{body}</worldbody></mujoco>"
    )
    physics = np.array([(1, 2.5, 1, 1, 0, 0, 0), (4, 2.5, 1, 1, 0, 0, 0)], float)
    with closing(Scene(model, 1, RobotTeamSettings(run="unused", num_agents=2, num_obstacles=0))) as scene:
        both = draw(scene.picture, physics, np.full(2, 50j), np.array([False, False]), 96, 72)
        physics[:, 2] = -9
        sunk = scene.picture(physics, np.full(2, 50j), np.array([False, True]), 96, 72).astype(int)
    red = sunk[..., 0] - sunk[..., 1:].max(axis=2) > 100
    assert red[:, 48:].any()
    assert not red[:, :48].any()
    bodies = (both != sunk).any(axis=2)[:32]  # above the discs
    assert min(bodies[:, :48].sum(), bodies[:, 48:].sum()) > 10


def test_the_pictures_of_a_step_end_where_the_step_does(run):
    with make(run, step_seconds=0.16) as env:
        env.step(np.ones((2, 3, 2), np.float32))
        now, (middle, end) = draw(env.picture, 1, 96, 72), env.pictures_of_step(1, 96, 72)
    np.testing.assert_array_equal(end, now)
    assert (middle != end).any()
