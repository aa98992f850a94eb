"""What the G1 offers for walking: gaits, its mirror image, the feet, the clock, the action delay, and the measures."""

from typing import get_args

import numpy as np
import pytest

import rlx
from rlx_humanoid import JOINT_RANGES, body_poses
from rlx_legged.settings import Group
from rlx_protocols import travel_tools
from tests.plugins.humanoid.g1_helpers import live_physics, make_env, random_actions, random_states


@pytest.fixture(scope="module")
def env():
    return make_env(motions="starter_gaits", groups=["pose", "foot_lift"])


@pytest.fixture(scope="module")
def clips(env):
    return {clip.name: clip for clip in env.demonstrations()}


def test_the_library_with_gaits_holds_the_starter_clips_unchanged(clips):
    for clip in make_env(groups=["pose"]).demonstrations():
        np.testing.assert_array_equal(clips[clip.name].physics, clip.physics)


@pytest.mark.parametrize(
    ("name", "velocity"),
    [
        ("forward_0.3", (0.3, 0, 0)),
        ("forward_1.2", (1.2, 0, 0)),
        ("back_0.6", (-0.6, 0, 0)),
        ("sidestep_right", (0, -0.3, 0)),
        ("turn_left", (0, 0, 1)),
    ],
)
def test_gaits_go_where_their_names_say(env, clips, name, velocity):
    np.testing.assert_allclose(
        env.heading_velocity(clips[f"gait_{name}"].physics[150:350]).mean(0), velocity, atol=0.04
    )


def test_gaits_lift_each_foot_keep_one_down_and_stay_within_the_joints_ranges(env, clips):
    for name, clip in clips.items():
        if name.startswith("gait_"):
            angles, (places, turns) = env.pose(clip.physics), body_poses(clip.physics[:, :36])
            heels_and_toes = places[:, [6, 12], 2, None] + turns[:, [6, 12], 2] @ [(-0.05, 0.12), (0, 0), (-0.035,) * 2]
            assert np.all((angles > JOINT_RANGES[:, 0]) & (angles < JOINT_RANGES[:, 1])), name
            assert np.abs(heels_and_toes.min(axis=(1, 2))).max() < 0.005, name
            assert clip.obs["foot_lift"].min() < -0.05 < 0.05 < clip.obs["foot_lift"].max(), name


def test_clips_that_go_too_low_are_left_out_of_training_alone():
    env = make_env(groups=["pose"], min_clip_height=0.65)
    assert "squat_deep" not in env.spec.demonstration_frames
    assert "squat_deep" in [clip.name for clip in env.demonstrations("starter")]
    assert env.left_out_clips() == 31 - len(env.spec.demonstration_frames)
    assert "min_clip_height" in env.spec.notices[0]
    with pytest.raises(rlx.InputError, match="in every clip"):
        make_env(min_clip_height=2)


def reflected(x, mirror):
    return x[:, mirror.order] * mirror.signs


def test_the_mirror_image_of_a_robot_observes_the_mirror_image_of_its_observations():
    env, twin = (make_env(groups=get_args(Group), self_collision=False) for _ in range(2))
    robot = env.spec.legged
    states = np.vstack([random_states(2), env.task_starts()[:2] - 0.02 * np.eye(71)[2]])
    images = states * np.r_[1, -1, 1, 1, -1, 1, -1, np.ones(29), 1, -1, 1, -1, 1, -1, np.ones(29)]
    for joints in (slice(7, 36), slice(42, 71)):
        images[:, joints] = reflected(states[:, joints], robot.action_mirror)
    env.start_from(states), twin.start_from(images)
    for action in random_actions(env, 5, size=0.1):
        obs, seen = env.step(action).obs, twin.step(reflected(action, robot.action_mirror)).obs
    assert obs["foot_load"].any()
    # The torso and pelvis are not quite symmetric.
    for name in set(get_args(Group)) - {"clock"}:
        np.testing.assert_allclose(seen[name], reflected(obs[name], robot.mirrors[name]), atol=0.1, err_msg=name)


def test_a_raised_heel_is_no_lifted_foot(env):
    states = env.task_starts()[:2].astype(float)
    states[0, 7 + 4] += 0.3
    states[1, [7, 10, 11]] += -0.3, 0.6, -0.3
    on_tiptoe, lifted = env.observe_physics(states)["foot_lift"][:, 0]
    ankles = body_poses(states[:, :36])[0][1, [6, 12], 2]
    assert on_tiptoe == pytest.approx(-0.12 * np.sin(0.3), abs=0.005)
    assert lifted == pytest.approx(ankles[0] - ankles[1], abs=1e-4)


def test_the_feet_carry_the_weight_and_the_clock_starts_with_the_episode():
    env = make_env(groups=["foot_load", "clock"], stride_rate=1.25)
    obs = env.start_from(env.task_starts())
    assert not obs["foot_load"].any()
    np.testing.assert_allclose(obs["clock"][0], (1, 0))
    steps = [env.step(np.zeros((4, 29))).obs for _ in range(25)]
    np.testing.assert_allclose(steps[9]["clock"][0], (0, 1), atol=1e-6)
    np.testing.assert_allclose(np.mean([obs["foot_load"][0] for obs in steps[10:]], axis=0), 0.5, atol=0.08)


def test_a_delayed_action_reaches_the_drives_up_to_a_whole_step_late():
    same = {"mass": (1, 1), "center_of_mass": 0, "joint_offset": 0}
    action, elbow = np.tile(0.2 * np.eye(29)[18], (60, 1)), 7 + 18

    def elbow_after_a_step(delay):
        env = make_env(num_envs=60, randomize=True, pushes=None, randomization=same | {"action_delay": delay})
        env.start_from(env.task_starts() + np.eye(71)[2])
        env.step(action)
        return np.unique(live_physics(env)[:, elbow].round(5))

    (prompt,), delayed = elbow_after_a_step(0), elbow_after_a_step(0.02)
    assert len(delayed) == 5
    assert (delayed[0], delayed[-1]) == pytest.approx((0, prompt), abs=1e-5)


def test_travel_is_0_for_standing_still_and_1_for_the_clip_at_any_heading(env, clips):
    walk = clips["gait_forward_0.7"].physics
    turned, half = walk.copy(), walk.copy()
    turned[:, 3:7], turned[:, 36:38] = walk[:, [6, 5, 4, 3]] * (-1, -1, 1, 1), -walk[:, 36:38]
    half[:, 36:39] /= 2
    rows = [travel_tools.following(env, states, walk) for states in (env.at_rest(walk), half, turned)]
    assert [row["travel"] for row in rows] == pytest.approx([0, 0.5, 1], abs=1e-4)
    assert travel_tools.pooled([*rows, {"completed": 1}]) == pytest.approx(0.5, abs=1e-4)
    assert "travel" not in travel_tools.following(env, walk, clips["wave_both"].physics)


def test_one_frame_on_the_floor_is_a_fall_unless_the_clip_goes_there(env, clips):
    turn = clips["gait_turn_left"].physics
    fallen = turn.copy()
    fallen[200, 2] = 0.2
    assert [travel_tools.following(env, states, turn)["completed"] for states in (turn, fallen)] == [1, 0]
    assert travel_tools.following(env, turn, fallen) == {}
    assert travel_tools.following(env, env.at_rest(turn), turn)["turn_error"] == pytest.approx(0.7, abs=0.15)
    assert [travel_tools.moving(env, states)["falls"] for states in (turn, fallen)] == [0, 1]
    assert travel_tools.moving(env, turn[100:350])["turn_rate"] == pytest.approx(1, abs=0.05)
