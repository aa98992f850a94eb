import copy

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rlx
from rlx_world import World
from rlx_world._streams import Streams
from tests.plugins.world.models import BALL, SLIDER, assert_same_outcome, height_less_effort, is_late, random_actions

EVERYTHING = {
    "num_envs": 4,
    "episode_steps": 15,
    "initial_noise": 0.05,
    "observe": ["joint_positions", "joint_velocities", "link_transforms", "contact_forces"],
    "reward": height_less_effort,
    "terminate_below_height": 0.3,
    "randomization": {"mass": [0.8, 1.2], "friction": [0.5, 1], "center_of_mass": 0.01, "gain": [0.9, 1.1]},
    "pushes": {"interval": [0.03, 0.1]},
}


def from_text(text, **settings):
    return World(model=mujoco.MjSpec.from_string(text), **settings)


def steps_until_terminated(world):
    for _ in range(500):
        outcome = world.step(np.zeros((1, world.model.nu)))
        if outcome.terminated[0]:
            return outcome.episode_length[0]
    return None


@pytest.mark.parametrize("threads", [1, 3])
def test_a_world_with_all_its_sensors_moves_and_observes_as_a_plain_loop(walker, threads):
    model = walker.compile()
    world = World(model=walker, num_envs=3, threads=threads, observe=EVERYTHING["observe"][::-1])
    plain, touched = [mujoco.MjData(model) for _ in range(3)], False
    for action in np.sign(random_actions(world, 40)):
        obs = world.step(action).obs
        for index, data in enumerate(plain):
            data.ctrl = world.simulator.ctrl[index]
            mujoco.mj_step(model, data, 4)
            mujoco.mj_rnePostConstraint(model, data)
            forces = data.cfrc_ext[1:, 3:].copy()
            mujoco.mj_kinematics(model, data)
            expected = np.concatenate([data.qpos, data.qvel, np.hstack([data.xpos, data.xquat])[1:].ravel()])
            assert_array_equal(world.simulator.qpos[index], data.qpos)
            assert_array_equal(obs[index, :-9], expected.astype(np.float32))
            assert_allclose(obs[index, -9:], forces.ravel(), rtol=1e-5, atol=1e-6)
            touched |= forces.any()
    assert touched


def test_a_restored_world_goes_on_as_if_it_had_never_stopped(walker):
    world, other = World(model=walker, threads=1, **EVERYTHING), World(model=walker, seed=9, threads=3, **EVERYTHING)
    actions = random_actions(world, 60)
    for action in actions[:20]:
        world.step(action)
    other.load_state_dict(copy.deepcopy(world.state_dict()))
    for action in actions[20:]:
        assert_same_outcome(world.step(action), other.step(action))


def test_one_world_driven_to_nan_is_reported_and_reset_and_the_others_never_notice(walker, caplog):
    world, twin = World(model=walker, **EVERYTHING), World(model=walker, **EVERYTHING)
    for count, action in enumerate(random_actions(world, 50)):
        if count == 3:
            world.simulator.qvel[2, 4] = np.nan
        outcome = world.step(action)
        assert_same_outcome(outcome, twin.step(action), [0, 1, 3])
        assert all(np.isfinite(values).all() for values in vars(outcome).values())
        assert outcome.diverged.tolist() == [False, False, count == 3, False]
        if count == 3:
            assert (outcome.terminated[2], outcome.reward[2], world.simulator.time[2]) == (True, 0, 0)
        if count == 4:
            assert outcome.episode_length[2] == 1
    assert "diverged in worlds [2]" in caplog.text


def test_stepping_some_worlds_leaves_the_rest_and_gives_the_same_rows(walker):
    whole, parts = World(model=walker, **EVERYTHING), World(model=walker, **EVERYTHING)
    for action in random_actions(whole, 35):
        expected, waiting = whole.step(action), parts.get_state([1, 2])
        first = parts.step(action[[0, 3]], [0, 3])
        assert_array_equal(parts.get_state([1, 2]), waiting)
        second = parts.step(action[1:3], np.array([False, True, True, False]))
        for name, values in vars(expected).items():
            assert_array_equal(np.concatenate([getattr(first, name), getattr(second, name)]), values[[0, 3, 1, 2]])


def test_some_worlds_can_be_reset_or_set(walker):
    world = World(model=walker, num_envs=3, observe=["link_transforms"])
    start = world.reset()
    moved = world.step(random_actions(world, 1)[0]).obs
    assert_array_equal(world.reset([1]), start[[1]])
    assert_array_equal(world.set_state(world.get_state([2]), [0]), moved[[2]])
    assert_array_equal(world.observe(), [moved[2], start[1], moved[2]])
    assert world.step(np.zeros((3, 2))).episode_length.tolist() == [2, 1, 2]


def test_an_ended_world_hands_over_its_last_observation_and_totals(walker):
    world = World(model=walker, episode_steps=3, reward=lambda model, state, action: action[:, 0])
    endless, start = World(model=walker), world.reset()
    outcomes = [world.step([[value, 0]]) for value in (0.25, 0.5, 7)]
    last = [endless.step([[value, 0]]) for value in (0.25, 0.5, 1)][-1]
    assert [each.truncated[0] for each in outcomes] == [False, False, True]
    assert [each.episode_return[0] for each in outcomes] == [0.25, 0.75, 1.75]
    assert [each.episode_length[0] for each in outcomes] == [1, 2, 3]
    assert_array_equal(outcomes[-1].next_obs, last.obs)
    assert_array_equal(outcomes[-1].obs, start)


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({}, 1000),
        ({"frame_skip": 10}, 500),
        ({"time_limit": 0.056}, 7),
        ({"time_limit": 0.057}, 8),
        ({"episode_steps": None}, 1250),
        ({"episode_steps": None, "time_limit": None}, None),
    ],
)
def test_the_earlier_limit_truncates(settings, steps):
    assert World("pendulum", **settings).episode_steps == steps


def test_a_model_keeps_its_options_unless_a_setting_overrides_them(walker):
    def options(world):
        option = world.model.opt
        return option.timestep, option.gravity[2], mujoco.mjtSolver(option.solver).name, option.iterations

    model = walker.compile()
    changed = {"timestep": 0.001, "gravity": [0, 0, -1], "solver": "newton", "iterations": 7}
    assert options(World(model=model, **changed)) == (0.001, -1, "mjSOL_NEWTON", 7)
    assert options(World(model=model)) == (0.004, -9, "mjSOL_CG", 30)
    assert options(World("cartpole")) == (0.002, -9.81, "mjSOL_PGS", 100)


@pytest.mark.parametrize(
    ("settings", "action", "controls"),
    [
        ({}, [-1, 1], [-0.5, 2]),
        ({}, [0, -5], [0.1, -2]),
        ({"action_scale": 0.5}, [1, 0.5], [0.4, 0.5]),
        ({"normalize_actions": False, "action_scale": 0.5}, [1, 3], [0.5, 1.5]),
    ],
)
def test_actions_map_to_controls(walker, settings, action, controls):
    world = World(model=walker, **settings)
    world.step([action])
    assert_allclose(world.simulator.ctrl[0], controls)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (np.zeros(2), r"shape \(2, 1\), not \(2,\)"),
        (np.zeros((1, 1)), r"shape \(2, 1\), not \(1, 1\)"),
        ([[0], [np.nan]], "row 1, column 0 is nan"),
        ([[np.inf], [0]], "row 0, column 0 is inf"),
        ([[0], [0, 1]], "differ in length"),
        ([["left"], ["right"]], "real numbers"),
    ],
)
def test_bad_actions_are_refused_before_anything_moves(action, message):
    world = World("cartpole", num_envs=2)
    before = world.get_state()
    with pytest.raises(rlx.InputError, match=message):
        world.step(action)
    assert_array_equal(world.get_state(), before)


@pytest.mark.parametrize(
    ("text", "rule", "drop"),
    [
        (BALL, {"terminate_on_contact": ["ball"]}, 0.4),
        (BALL, {"terminate_below_height": 0.3}, 0.2),
        (SLIDER, {"terminate_below_height": 0.9}, 0.1),
        (SLIDER, {"terminate_at_joint_limit": True}, 0.3),
    ],
    ids=["contact", "height of a free root", "height of a sliding root", "joint limit"],
)
def test_a_falling_body_ends_its_episode_when_it_has_dropped_far_enough(text, rule, drop):
    substeps = np.arange(1, 500)
    fallen = 9.81 * 0.002**2 * substeps * (substeps + 1) / 2
    assert steps_until_terminated(from_text(text, frame_skip=1, **rule)) == substeps[fallen > drop][0]
    assert steps_until_terminated(from_text(text, frame_skip=1)) is None


def test_only_the_named_bodies_end_an_episode_by_contact(walker):
    leg, torso = (
        steps_until_terminated(World(model=walker, initial_noise=0.02, terminate_on_contact=[name]))
        for name in ("left", "torso")
    )
    assert leg < 10 < torso


def test_a_ball_joint_can_reach_its_limit(walker):
    world = World(model=walker, keyframe="raised", num_envs=2, terminate_at_joint_limit=True, frame_skip=1)
    world.simulator.qpos[:, 8:] = [[np.cos(half), np.sin(half), 0, 0] for half in (0.19, 0.21)]
    assert world.step(np.zeros((2, 2))).terminated.tolist() == [False, True]


def test_a_resting_ball_feels_its_weight():
    world = from_text(BALL, observe=["contact_forces"], frame_skip=1000)
    assert_array_equal(world.reset(), [[0, 0, 0]])
    assert_allclose(world.step(np.zeros((1, 0))).obs, [[0, 0, 2 * 9.81]], atol=1e-3)


def test_noise_keeps_quaternions_unit_and_joints_in_range(walker):
    world = World(model=walker, num_envs=500, initial_noise=0.6)
    qpos, qvel = world.simulator.qpos, world.simulator.qvel
    assert_allclose(np.linalg.norm([qpos[:, 3:7], qpos[:, 8:]], axis=2), 1, atol=1e-12)
    assert qpos[:, 7].min() == -0.5
    assert_allclose((2 * np.arccos(qpos[:, 8])).max(), 0.4)
    assert_allclose([qvel.min(), qvel.max(), qvel.std()], [-0.6, 0.6, 0.6 / 3**0.5], atol=0.01)
    moved = np.zeros(world.model.nv)
    for row in qpos:
        mujoco.mj_differentiatePos(world.model, moved, 1, world.model.qpos0, row)
        assert 0 < np.abs(moved[3:6]).max() <= 0.6


def test_a_worlds_draws_depend_on_the_seed_and_not_on_how_many_worlds_there_are():
    few, many = World("cartpole", num_envs=2, seed=1).reset(), World("cartpole", num_envs=50, seed=1).reset()
    assert_array_equal(few, many[:2])
    assert len(np.unique(np.concatenate([many, World("cartpole", num_envs=50, seed=2).reset()]), axis=0)) == 100


def test_streams_are_splitmix64():
    streams, row = Streams(1), np.array([0])
    drawn = [*streams.uniform(row, 2, 0, 2**53)[0], *streams.uniform(row, 1, 0, 2**53)[0]]
    assert drawn == [value >> 11 for value in (0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F)]


def test_randomization_fills_its_ranges_and_lasts_through_resets(walker):
    world = World(model=walker, num_envs=300, randomization=EVERYTHING["randomization"])
    model, parameter = world.model, world.simulator.get_parameter
    masses = parameter("body_mass")
    world.reset()
    assert_array_equal(parameter("body_mass"), masses)
    for values, bounds in [
        (masses[:, 1:] / model.body_mass[1:], [0.8, 1.2]),
        (parameter("geom_friction")[..., 0], [0.5, 1]),
        (100 * (parameter("body_ipos") - model.body_ipos), [-1, 1]),
        (parameter("actuator_gainprm")[:, 0, 0] / 8, [0.9, 1.1]),
    ]:
        assert_allclose([values.min(), values.max()], bounds, atol=0.02)
    assert_array_equal(parameter("actuator_biasprm")[:, 0, 1], -parameter("actuator_gainprm")[:, 0, 0])


def test_pushes_come_at_their_interval_and_size():
    pushes = {"interval": [0.024, 0.024], "linear": 0.3, "angular": 0}
    world = from_text(BALL, num_envs=200, gravity=[0, 0, 0], pushes=pushes)
    changes = np.abs(np.diff([world.step(np.zeros((200, 0))).obs[:, 7:] for _ in range(8)], axis=0, prepend=0))
    assert np.flatnonzero(changes.any(axis=(1, 2))).tolist() == [3, 6]
    assert_allclose(changes.max(axis=(0, 1)), [0.3, 0.3, 0, 0, 0, 0], atol=0.01)


def test_functions_may_be_named_and_see_the_new_state(walker):
    module = height_less_effort.__module__
    world = World(model=walker, num_envs=2, reward=f"{module}:height_less_effort", termination=f"{module}:is_late")
    outcome = world.step([[0.5, 0], [0, 0]])
    assert_array_equal(outcome.reward, world.simulator.qpos[:, 2] - [0.25, 0])
    assert steps_until_terminated(World(model=walker, termination=is_late)) == 3


def test_fields_that_mujoco_computes_only_on_demand_are_right_for_each_world():
    def observation(model, state):
        return np.hstack([state.cfrc_ext[:, 1, 5:], state.subtree_linvel[:, 1, :1], state.energy[:, :1]])

    world = from_text(BALL, num_envs=2, threads=1, frame_skip=1000, observation=observation)
    world.simulator.qpos[1, 2], world.simulator.qvel[1, 0] = 100, 3
    obs = world.step(np.zeros((2, 0))).obs
    assert_allclose(obs[:, :2], [[19.62, 0], [0, 3]], atol=1e-3)
    assert_allclose(obs[:, 2], 19.62 * world.simulator.qpos[:, 2], rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reward": lambda model, state, action: state.qpos[:, :1]}, r"reward .* shape \(2,\), not .* \(2, 1\)"),
        ({"reward": lambda model, state, action: 1.0}, r"shape \(2,\)"),
        ({"reward": lambda state: 0}, "failed on the starting state.*positional"),
        ({"reward": lambda model, state, action: state.height}, "'height' is not a fixed-size field"),
        ({"reward": lambda model, state, action: state.qpos.fill(0)}, "read-only"),
        ({"reward": "no_such_module:reward"}, "no_such_module"),
        ({"termination": lambda model, state: state.time}, "must give booleans"),
        ({"terminate_on_contact": ["head"]}, "no body 'head'; it has world, torso, left"),
        ({"keyframe": "home"}, "no 'home'; it has raised"),
        ({"frame_skip": 0}, "frame_skip"),
        ({"frameskip": 2}, "frameskip"),
        ({"randomization": {"mass": [2, 1]}}, "lower bound"),
        ({"floating_base_height": 1}, "no fixed root"),
    ],
)
def test_mistakes_in_settings_are_named(walker, settings, message):
    with pytest.raises(rlx.InputError, match=message):
        World(model=walker, num_envs=2, **settings)


def test_a_field_first_read_late_is_refused_rather_than_stale(walker):
    world = World(model=walker, reward=lambda model, state, action: state.xpos[:, 1, 2] if action.any() else state.time)
    with pytest.raises(rlx.InputError, match=r"state\.xpos"):
        world.step([[1, 1]])


def test_a_reward_that_is_not_finite_never_reaches_the_learner():
    world = World("cartpole", num_envs=2, reward=lambda model, state, action: np.where(action[:, 0], np.nan, 0))
    with pytest.raises(rlx.RunError, match="reward of world 1"):
        world.step([[0], [1]])


PLAIN_BALL = '<mujoco><worldbody><body><freejoint/><geom size=".1"/></body></worldbody></mujoco>'


def test_the_centre_of_mass_of_a_plain_ball_can_be_randomised():
    world = World(model=mujoco.MjSpec.from_string(PLAIN_BALL), num_envs=3, randomization={"center_of_mass": 0.02})
    centres = world.simulator.bind("xipos")
    world.simulator.forward()
    assert centres[:, 1].all()
    assert_allclose(centres[:, 1], world.simulator.get_parameter("body_ipos")[:, 1])


def test_parameters_that_mujoco_refuses_change_nothing():
    world, untouched = (World(model=mujoco.MjModel.from_xml_string(PLAIN_BALL)) for _ in range(2))
    with pytest.raises(rlx.InputError, match=r"body_ipos.*simple"):
        world.simulator.set_parameters({"body_ipos": [[0, 0, 0], [0.01, 0, 0]]})
    assert not world.simulator.get_parameter("body_ipos").any()
    assert_array_equal(world.step(np.zeros((1, 0))).obs, untouched.step(np.zeros((1, 0))).obs)


def test_worlds_without_a_seed_still_differ():
    world = World("cartpole", seed=None, num_envs=2, randomization={"mass": [0.5, 2]})
    for first, second in (world.reset(), world.simulator.get_parameter("body_mass")[:, 1:]):
        assert (first != second).all()
