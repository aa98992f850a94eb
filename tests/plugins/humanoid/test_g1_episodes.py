import copy
import json

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.spatial.transform import Rotation

import rlx
from rlx_humanoid import G1Settings
from tests.plugins.humanoid.g1_helpers import (
    live_physics,
    make_env,
    posed,
    random_actions,
    random_states,
    standing,
    write_motion,
)

STILL = np.zeros((4, 29), np.float32)


def arrays(step):
    groups = [*step.obs.values(), *step.next_obs.values()]
    return [*groups, step.reward, step.terminated, step.truncated, *step.info.values()]


def assert_same(first, second):
    for one, other in zip(arrays(first), arrays(second), strict=True):
        np.testing.assert_array_equal(one, other)


def test_it_has_the_capabilities():
    env = make_env()
    for capability in (rlx.HasDemonstrations, rlx.CanFall, rlx.AcceptsPriorities, rlx.HasPictures):
        assert isinstance(env, capability)


def test_episodes_start_in_a_frame_of_a_clip_and_some_start_lying():
    env = make_env(num_envs=400)
    env.reset()
    frames = np.concatenate([clip.physics for clip in env.demonstrations()])
    frame_of = {frame[7:].tobytes(): frame for frame in frames}
    states = live_physics(env).astype(np.float32)
    sources = np.array([frame_of[state[7:].tobytes()] for state in states])
    lying = states[:, 2] == 0.5
    assert lying.mean() == pytest.approx(0.3, abs=0.07)
    np.testing.assert_array_equal(states[~lying], sources[~lying])
    turned, source = (Rotation.from_quat(rows[lying, 3:7], scalar_first=True) for rows in (states, sources))
    turns = (turned * source.inv()).as_rotvec(degrees=True)
    np.testing.assert_allclose(np.abs(turns), np.tile([90, 0, 0], (lying.sum(), 1)), atol=1e-3)
    assert (turns[:, 0] > 0).mean() == pytest.approx(0.5, abs=0.15)


def test_a_share_of_episodes_starts_standing():
    env = make_env(num_envs=400, lying_probability=0, standing_probability=0.25)
    env.reset()
    is_standing = (live_physics(env).astype(np.float32) == env.task_starts()).all(axis=1)
    assert is_standing.mean() == pytest.approx(0.25, abs=0.07)


def test_priorities_reach_resets_whatever_the_lengths_and_the_order(tmp_path):
    for name, frames, height in (("a", 300, 0.8), ("b", 40, 0.9), ("c", 100, 1.0)):
        write_motion(tmp_path / f"{name}.csv", frames, height)
    env = make_env(num_envs=600, motions=str(tmp_path), lying_probability=0, episode_steps=1, groups=["pose"])

    def shares(obs):
        return [np.isclose(obs["pose"][:, -1], height).mean() for height in (0.8, 0.9, 1.0)]

    assert shares(env.reset()) == pytest.approx([1 / 3] * 3, abs=0.06)
    env.set_priorities({"c": 0, "b": 4, "a": 1})
    obs = env.step(np.zeros((600, 29))).obs
    assert shares(obs) == pytest.approx([0.2, 0.8, 0], abs=0.05)
    assert shares(obs)[2] == 0
    # The elbow bends steadily through each clip, so it tells the time.
    assert np.percentile(obs["pose"][:, 18], [10, 50, 90]) == pytest.approx([0.1, 0.5, 0.9], abs=0.06)
    with pytest.raises(rlx.InputError, match="'c'"):
        env.set_priorities({"a": 1, "b": 1})
    with pytest.raises(rlx.InputError, match="negative"):
        env.set_priorities({"a": 1, "b": 1, "c": -1})


def test_a_time_out_hands_over_the_final_observation_and_starts_anew():
    env = make_env(episode_steps=3)
    env.reset()
    steps = [env.step(action) for action in random_actions(env, 6)]
    assert [step.truncated.tolist() for step in steps] == [[end] * 4 for end in (False, False, True) * 2]
    assert not any(step.terminated.any() or step.reward.any() for step in steps)
    last = steps[-1]
    for obs, physics in ((last.next_obs, last.info["physics"]), (last.obs, live_physics(env))):
        for name, values in env.observe_physics(physics).items():
            np.testing.assert_allclose(obs[name], values, atol=1e-4)
    assert np.abs(last.obs["pose"] - last.next_obs["pose"]).max(axis=1).min() > 0.1


def test_steps_are_not_changed_afterwards():
    env = make_env(episode_steps=3, noise=True, randomize=True)
    env.reset()
    steps = [(step, copy.deepcopy(step)) for step in map(env.step, random_actions(env, 5))]
    env.reset()
    for step, snapshot in steps:
        assert_same(step, snapshot)


def test_fallen_robots_are_truncated_after_that_many_steps_in_a_row():
    env = make_env(fallen_steps=3)
    env.reset()
    heights = {0: [0.3] * 6, 1: [0.3, 0.3, 2, 0.3, 0.3, 0.3], 2: [0.45] * 6, 3: [2] * 6}
    ends = []
    for column in np.array(list(heights.values())).T:
        env.simulator.qpos[:, 2:7] = [(height, 0.5**0.5, 0, 0.5**0.5, 0) for height in column]
        env.simulator.qpos[:, 7:], env.simulator.qvel[:] = env.default_pose, 0
        ends.append(env.step(STILL).truncated)
    assert [np.flatnonzero(row).tolist() for row in np.transpose(ends)] == [[2, 5], [5], [], []]


def test_after_start_from_nothing_ends_until_a_reset():
    env = make_env(episode_steps=2, fallen_steps=1, fallen_height=10)
    env.start_from(standing(env))
    assert not any(env.step(STILL).ended.any() for _ in range(4))
    env.reset()
    assert env.step(STILL).truncated.all()


def test_upright_compares_height_and_tilt_but_not_heading():
    env = make_env()

    def state(height, *turns):
        physics = env.task_starts()[0]
        physics[2], physics[3:7] = height, Rotation.from_euler("xyz", turns, degrees=True).as_quat(scalar_first=True)
        return physics

    cases = [
        (state(0.8, 0, 0, 170), state(0.8, 0, 0, 0), True),
        (state(0.56, 0, 44, 0), state(0.8, 0, 0, 0), True),
        (state(0.54, 0, 0, 0), state(0.8, 0, 0, 0), False),
        (state(0.8, 46, 0, 0), state(0.8, 0, 0, 0), False),
        (state(0.1, 0, 90, 120), state(0.1, 0, 80, 0), True),
        (state(0.1, 0, 90, 0), state(0.1, 0, -90, 0), False),
        (state(0.8, 0, 0, 0), state(0.1, 0, 0, 0), False),
    ]
    physics, reference, expected = map(np.array, zip(*cases, strict=True))
    np.testing.assert_array_equal(env.upright(physics, reference), expected)


def assert_fills(values, low, high):
    margin = 0.1 * (high - low)
    assert low - 1e-6 <= np.min(values) < low + margin
    assert high - margin < np.max(values) <= high + 1e-6


def test_robots_differ_within_the_ranges_and_stay_as_they_are():
    env = make_env(num_envs=100, randomize=True)
    model, parameter = env.simulator.model, env.simulator.get_parameter
    masses = parameter("body_mass")
    assert_fills(masses[:, 1:] / model.body_mass[1:], 0.95, 1.05)
    assert_fills(parameter("geom_friction")[:, -1, 0], 0.5, 1.25)
    shifts, torso = parameter("body_ipos") - model.body_ipos, model.body("torso_link").id
    assert_fills(shifts[:, torso], -0.02, 0.02)
    assert not np.delete(shifts, torso, axis=1).any()
    env.reset()
    np.testing.assert_array_equal(parameter("body_mass"), masses)


def test_friction_below_the_floors_takes_effect():
    env = make_env(randomize=True, randomization={"friction": (0.3, 0.3)})
    model, state = copy.copy(env.simulator.model), env.task_starts()[0]
    model.geom_friction = env.simulator.get_parameter("geom_friction")[0]
    state[2] = 0.78
    assert set(posed(model, state).contact.friction[:, 0]) == {0.3}


def test_the_joint_offset_shifts_target_and_sensor_alike_and_changes_with_the_episode():
    env = make_env(randomize=True)
    first = env.start_from(standing(env))
    offset = first["pose"][:, :29] - first["state"][:, :29]
    assert_fills(offset, -0.02, 0.02)
    obs = env.step(STILL).obs
    np.testing.assert_allclose(env.simulator.ctrl, env.default_pose + offset, atol=1e-6)
    np.testing.assert_allclose(obs["pose"][:, :29] - obs["state"][:, :29], offset, atol=1e-6)
    assert np.abs(env.start_from(standing(env))["state"] - first["state"]).max() > 0.01


@pytest.mark.parametrize("randomize", [True, False])
def test_pushes_come_at_the_stated_intervals_unless_randomisation_is_off(randomize):
    settings = {"randomization": {"joint_offset": 0}, "pushes": {"interval": (0.1, 0.3), "angular": 0}}
    env = make_env(num_envs=16, randomize=randomize, groups=["pose"], **settings)
    states = standing(env)
    states[:, 2] = 100
    env.start_from(states)
    velocity = [states[:, 36:39], *(env.step(np.zeros((16, 29))).info["physics"][:, 36:39] for _ in range(60))]
    kicks = np.diff(velocity, axis=0) + np.array([0, 0, 9.81 * 0.02])
    pushed = np.abs(kicks).max(axis=-1) > 1e-3
    assert pushed.any() == randomize
    if randomize:
        assert_fills(kicks[..., :2], -0.5, 0.5)
        assert np.abs(kicks[..., 2]).max() < 1e-3
        gaps = np.concatenate([np.diff(np.flatnonzero(column)) for column in pushed.T])
        assert (gaps.min(), gaps.max()) == (5, 15)


def as_saved(state):
    """As a checkpoint gives it back: read-only arrays, and the rest through JSON."""
    if isinstance(state, dict):
        return {key: as_saved(value) for key, value in state.items()}
    if isinstance(state, np.ndarray):
        return np.frombuffer(state.tobytes(), state.dtype).reshape(state.shape)
    return json.loads(json.dumps(state))


@pytest.mark.parametrize("timed", [True, False])
def test_a_restored_env_goes_on_bit_for_bit_at_any_thread_count(timed):
    settings = {"noise": True, "randomize": True, "pushes": {"interval": (0.05, 0.2)}}
    settings |= {"episode_steps": 9, "fallen_steps": 5, "fallen_height": 0.6}
    env, restored = make_env(seed=1, **settings), make_env(seed=2, threads=2, **settings)
    env.set_priorities({name: index**2 for index, name in enumerate(env.spec.demonstration_frames)})
    env.reset() if timed else env.start_from(standing(env))
    actions = random_actions(env, 30)
    for action in actions[:12]:
        env.step(action)
    restored.load_state_dict(as_saved(env.state_dict()))
    for action in actions[12:]:
        assert_same(env.step(action), restored.step(action))


def test_a_state_saved_with_other_motions_is_refused(tmp_path):
    with pytest.raises(rlx.InputError, match=r"env\.motions"):
        make_env(motions=write_motion(tmp_path / "a.csv", 40)).load_state_dict(make_env().state_dict())


def test_the_seed_decides_everything():
    first, same, other = (make_env(seed, noise=True, randomize=True).reset()["state"] for seed in (3, 3, 4))
    np.testing.assert_array_equal(first, same)
    assert (first != other).all()


@pytest.mark.parametrize("speed", [3e3, 1e9])
def test_a_world_that_diverges_ends_alone_and_gives_sound_numbers(speed):
    env, twin, states = make_env(), make_env(), random_states(4)
    env.start_from(states), twin.start_from(states)
    env.simulator.qvel[2, 6:] = speed
    step, expected = env.step(STILL), twin.step(STILL)
    assert step.terminated.tolist() == [False, False, True, False]
    assert not step.truncated.any()
    for values, undisturbed in zip(arrays(step), arrays(expected), strict=True):
        assert np.isfinite(values).all()
        np.testing.assert_array_equal(values[[0, 1, 3]], undisturbed[[0, 1, 3]])
    assert not step.info["aux"][2].any()
    np.testing.assert_allclose(step.info["physics"][2, :36], states[2, :36], atol=1e-6)
    assert not env.step(STILL).ended.any()


def test_bad_actions_and_states_are_refused():
    env = make_env()
    env.reset()
    with pytest.raises(rlx.RunError, match="NaN"):
        env.step(STILL * np.nan)
    with pytest.raises(rlx.InputError, match="shape"):
        env.step(STILL[0])
    for states, message in ((random_states(3), "each of 4"), (np.ones((4, 36)), "71"), (np.zeros((4, 71)), "zero")):
        with pytest.raises(rlx.InputError, match=message):
            env.start_from(states)


@pytest.mark.parametrize(
    "settings",
    [{"groups": []}, {"groups": ["pose", "pose"]}, {"groups": ["stat"]}, {"randomization": {"friction": (1, 0.5)}}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        G1Settings(**settings)
