"""Layouts that bipeds' makers publish: a base under keys of its own, and AMP JSON with Euler angles."""

import json

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rlx
from rlx_motions import ReadOptions, read_motions, skeleton_of_model
from tests.plugins.motions.samples import assert_same_poses, save_npz

LEG = """<body pos="0 {y} -.05"><joint name="{s}_roll" axis="1 0 0" range="-.5 .5"/><joint name="{s}_hip"/>
<geom size=".02"/><body pos="0 0 -.2"><joint name="{s}_knee" range="-.1 2.2"/><geom size=".02"/>
<body pos="0 0 -.2"><joint name="{s}_ankle" range="-1 1"/><geom size=".02"/></body></body></body>"""
BIPED = f"""<mujoco><compiler angle="radian"/><default><joint axis="0 1 0"/></default><worldbody>
<body><freejoint/><geom size=".1"/>
{LEG.format(s="l", y=0.08)}{LEG.format(s="r", y=-0.08)}</body></worldbody></mujoco>"""
ROBOT = skeleton_of_model(mujoco.MjModel.from_xml_string(BIPED), range(1, 9))
POSITION, ANGLES = np.tile([0, 0, 0.482], (31, 1)), np.tile([0, -0.2, 0.4, -0.2], (31, 2))


def amp_json(path, *columns):
    frames = np.hstack(columns).tolist()
    path.write_text(json.dumps({"LoopMode": "Wrap", "FrameDuration": 1 / 30, "Frames": frames}))
    return path


def expected(quaternion):
    return np.c_[POSITION, np.tile(quaternion, (31, 1)), ANGLES]


@pytest.mark.parametrize(
    ("euler", "quaternion"),
    [
        ([0, 0, 0.3], [np.cos(0.15), 0, 0, np.sin(0.15)]),
        # A roll of 0.2 and then a quarter turn about the rolled z: (cos 0.1, sin 0.1, 0, 0) (1, 0, 0, 1) / sqrt 2.
        ([0.2, 0, np.pi / 2], np.array([np.cos(0.1), np.sin(0.1), -np.sin(0.1), np.cos(0.1)]) / np.sqrt(2)),
    ],
)
def test_amp_json_may_have_intrinsic_euler_angles(tmp_path, euler, quaternion):
    path = amp_json(tmp_path / "clip.txt", POSITION, np.tile(euler, (31, 1)), ANGLES, np.zeros((31, 14)))
    (motion,) = read_motions(path, ROBOT, ReadOptions(joint_order="mujoco" if euler[0] else "auto"))
    assert (motion.fps, motion.loops, motion.notices) == (pytest.approx(30), True, ())
    assert_allclose(motion.qpos, expected(quaternion), atol=1e-12)


def test_amp_json_of_the_same_width_without_a_base_is_refused(tmp_path):
    phases = np.arange(31)[:, None] / 5 + np.arange(8)
    path = amp_json(tmp_path / "clip.txt", ANGLES + 0.1 * np.sin(phases), 0.6 * np.cos(phases), np.zeros((31, 12)))
    with pytest.raises(rlx.InputError, match="joint angles and their rates, but no base"):
        read_motions(path, ROBOT)


@pytest.mark.parametrize(
    ("position", "rotation", "stored"),
    [
        ("base_pos_w", "base_quat_w", [0.8, 0, 0, 0.6]),
        ("root_link_pos_w", "root_link_quat_w", [0.8, 0, 0, 0.6]),
        ("base_position", "base_quat_xyzw", [0, 0, 0.6, 0.8]),
    ],
)
def test_a_base_may_stand_under_keys_of_its_own(tmp_path, position, rotation, stored):
    arrays = {position: POSITION, rotation: np.tile(stored, (31, 1)), "joint_pos": ANGLES[:, ::-1], "framerate": 30}
    (motion,) = read_motions(save_npz(tmp_path / "clip.npz", **arrays, joint_names=ROBOT.joint_names[::-1]), ROBOT)
    assert (motion.fps, motion.notices) == (30, ())
    assert_same_poses(motion.qpos, expected([0.8, 0, 0, 0.6]))


def test_a_quaternion_under_a_key_without_a_usual_order_is_not_guessed(tmp_path):
    # Facing backwards, the robot is nearly upright in both orders.
    turn = [np.cos(1.53), 0, 0, np.sin(1.53)]
    arrays = {"base_pos": POSITION, "base_quat": np.tile(turn, (31, 1)), "joint_pos": ANGLES, "fps": 30}
    path = save_npz(tmp_path / "clip.npz", **arrays, joint_names=ROBOT.joint_names)
    with pytest.raises(rlx.InputError, match="--quaternion"):
        read_motions(path, ROBOT)
    assert_same_poses(read_motions(path, ROBOT, ReadOptions(quaternion="wxyz"))[0].qpos, expected(turn))
