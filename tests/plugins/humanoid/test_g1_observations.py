import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import rlx
from tests.plugins.humanoid.g1_helpers import (
    ALL_GROUPS,
    live_physics,
    make_env,
    plain_observations,
    random_actions,
    random_states,
    write_motion,
)


def assert_plain(env, obs, states):
    for row, state in enumerate(states):
        for name, expected in plain_observations(env.simulator.model, state).items():
            np.testing.assert_allclose(obs[name][row], expected, atol=2e-5, rtol=1e-5, err_msg=name)


def test_groups_match_plain_mujoco_at_a_start_and_after_a_step():
    env, states = make_env(), random_states(4)
    assert_plain(env, env.start_from(states), states)
    step = env.step(random_actions(env, 1)[0])
    assert_plain(env, step.obs, live_physics(env))
    np.testing.assert_array_equal(step.info["physics"], live_physics(env).astype(np.float32))
    shapes = {name: rlx.Column(values.shape[1:], str(values.dtype)) for name, values in step.obs.items()}
    assert shapes == env.spec.groups
    assert [shapes[name].shape[0] for name in ALL_GROUPS] == [64, 29, 372, 463, 33, 6]


def test_any_number_of_states_is_observed_without_noise():
    env, states = make_env(noise=True, randomize=True), random_states(600)
    obs, rows = env.observe_physics(states), [0, 511, 512, 599]
    assert_plain(env, {name: values[rows] for name, values in obs.items()}, states[rows])
    assert env.observe_physics(states[:0])["privileged_state"].shape == (0, 463)


def test_expert_frames_equal_simulated_ones_in_the_same_state(tmp_path):
    env = make_env(motions=write_motion(tmp_path / "glide.csv", 60), default_pose="motions_mean")
    assert env.spec.demonstration_groups == ("state", "privileged_state", "pose", "root_velocity")
    for clip in (*env.demonstrations(), *env.demonstrations("starter")[::6]):
        assert tuple(clip.obs) == env.spec.demonstration_groups
        frames = [0, 30, 61, 98]
        simulated = env.start_from(clip.physics[frames])
        for name, values in clip.obs.items():
            np.testing.assert_array_equal(values[frames], simulated[name])


def test_the_legacy_switch_changes_only_the_angular_velocity_of_clips():
    env, legacy, states = make_env(), make_env(legacy_angular_velocity=True), random_states(4)
    old, new = legacy.observe_physics(states)["state"], env.observe_physics(states)["state"]
    spin = Rotation.from_quat(states[:, 3:7], scalar_first=True).apply(states[:, 39:42])
    np.testing.assert_allclose(old[:, 61:], spin, atol=1e-6)
    np.testing.assert_array_equal(old[:, :61], new[:, :61])
    np.testing.assert_array_equal(legacy.start_from(states)["state"], new)


def expected_history(past):
    """From the earlier observations of an episode, oldest first."""
    blank = {name: np.zeros_like(values) for name, values in past[0].items()}
    recent = [*past[::-1], blank, blank, blank][:4]
    parts = [obs["last_action"] for obs in recent]
    for columns in (slice(61, 64), slice(0, 29), slice(29, 58), slice(58, 61)):
        parts += [obs["state"][:, columns] for obs in recent]
    return np.hstack(parts)


def test_history_holds_the_four_steps_before_as_they_were_seen():
    env = make_env(noise=True, randomize=True, episode_steps=7)
    past = [env.reset()]
    for action in random_actions(env, 16, size=1.5):
        if len(past) == 1:
            assert not past[0]["history_actor"].any()
            assert not past[0]["last_action"].any()
        step = env.step(action)
        np.testing.assert_array_equal(step.next_obs["history_actor"], expected_history(past))
        np.testing.assert_array_equal(step.next_obs["last_action"], np.clip(5 * action, -5, 5))
        past = [step.obs] if step.truncated.all() else [*past, step.obs]
    assert len(past) == 3


def test_noise_has_the_stated_size_and_touches_only_the_state():
    env, states = make_env(num_envs=200, noise=True), random_states(200)
    noisy, clean = env.start_from(states), env.observe_physics(states)
    error = noisy["state"] - clean["state"]
    size = np.repeat([0.01, 0.5, 0.05, 0.2 * 0.25], [29, 29, 3, 3])
    for extreme in (error.max(axis=0), -error.min(axis=0)):
        assert np.all((extreme > 0.9 * size) & (extreme < 1.001 * size))
    for name in ("privileged_state", "pose", "root_velocity"):
        np.testing.assert_array_equal(noisy[name], clean[name])


@pytest.mark.parametrize("group", ALL_GROUPS)
def test_a_group_alone_is_what_it_is_among_the_others(group):
    full, single = make_env(episode_steps=2), make_env(episode_steps=2, groups=[group])
    full.reset(), single.reset()
    for action in random_actions(full, 3):
        expected, step = full.step(action), single.step(action)
        assert list(step.obs) == [group]
        np.testing.assert_array_equal(step.obs[group], expected.obs[group])
        np.testing.assert_array_equal(step.info["aux"], expected.info["aux"])


def test_the_mean_pose_centres_observations_and_targets(tmp_path):
    env = make_env(motions=write_motion(tmp_path / "glide.csv", 301), default_pose="motions_mean")
    assert env.default_pose[18] == pytest.approx(0.5, abs=0.002)
    (clip,) = env.demonstrations()
    for name in ("state", "pose"):
        np.testing.assert_allclose(clip.obs[name][:, :29].mean(axis=0), 0, atol=1e-6)
    env.reset()
    env.step(np.zeros((4, 29)))
    np.testing.assert_allclose(env.simulator.ctrl[0], env.default_pose)
