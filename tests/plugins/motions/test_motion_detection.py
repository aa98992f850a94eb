import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import rlx
from rlx_humanoid import JOINT_NAMES, ReadOptions, read_motions, starter_motions
from tests.plugins.motions.samples import (
    ISAAC,
    WRITERS,
    assert_same_poses,
    read,
    refusal,
    said,
    save_rows,
    sway,
    unitree_rows,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "walk1_subject1.csv"


def scaled(qpos, lengths=1, angles=1):
    return unitree_rows(qpos) * ([lengths] * 3 + [1] * 4 + [angles] * 29)


UNUSUAL = {
    ("quaternion", "wxyz"): lambda qpos: qpos,
    ("angles", "degrees"): lambda qpos: scaled(qpos, angles=180 / np.pi),
    ("lengths", "cm"): lambda qpos: scaled(qpos, lengths=100),
    ("lengths", "mm"): lambda qpos: scaled(qpos, lengths=1000),
    ("joint_order", "isaac"): lambda qpos: unitree_rows(np.c_[qpos[:, :7], qpos[:, 7:][:, ISAAC]]),
}


@pytest.mark.parametrize(("name", "value"), UNUSUAL)
def test_an_unusual_convention_is_detected_with_a_notice_that_the_setting_ends(path, name, value):
    qpos = sway()
    save_rows(path, UNUSUAL[name, value](qpos))
    detected, told = read(path), read(path, **{name: value})
    assert_same_poses(detected.qpos, qpos)
    assert_same_poses(told.qpos, qpos)
    (notice,) = detected.notices
    assert value in notice
    assert f"env.motion_format.{name}" in notice
    assert told.notices == ()


def test_all_conventions_at_once(path):
    qpos = sway()
    save_rows(path, np.c_[100 * qpos[:, :3], qpos[:, 3:7], np.degrees(qpos[:, 7:])[:, ISAAC]])
    assert_same_poses(read(path).qpos, qpos)


@pytest.mark.parametrize(("name", "value"), UNUSUAL)
def test_real_clips_in_an_unusual_convention_are_never_misread_in_silence(path, real_data, name, value):
    right = 0
    for file in sorted((real_data / "motions" / "lafan1").iterdir()):
        rows = np.loadtxt(file, delimiter=",", skiprows=1000, max_rows=300)
        qpos = rows[:, [0, 1, 2, 6, 3, 4, 5, *range(7, 36)]]
        save_rows(path, UNUSUAL[name, value](qpos))
        try:
            motion = read(path)
            right += np.allclose(motion.qpos, qpos, atol=1e-4)
            message = said(motion)
        except rlx.InputError as error:
            message = str(error)
        assert f"env.motion_format.{name}" in message
    assert right >= 9


def test_the_starter_clips_are_not_taken_for_another_convention(path):
    for motion in starter_motions():
        save_rows(path, unitree_rows(motion.qpos[:150]))
        assert_same_poses(read(path, fps=motion.fps).qpos, motion.qpos[:150])


def test_a_doubtful_quaternion_order_is_asked_for(path):
    # Facing backwards, the robot is nearly upright in both orders.
    qpos = sway(yaw=3.0)
    save_rows(path, qpos)
    assert "env.motion_format.quaternion (--quaternion)" in refusal(path)
    assert_same_poses(read(path, quaternion="wxyz").qpos, qpos)


def test_a_setting_is_obeyed_even_when_it_looks_wrong(path):
    qpos = sway()
    motion = read(save_rows(path, unitree_rows(qpos)), quaternion="wxyz")
    assert_same_poses(motion.qpos, unitree_rows(qpos))
    assert "as the settings say, though" in said(motion)


def test_doubtful_units_are_asked_for(path):
    qpos = sway()
    qpos[:, 7:] %= 2 * np.pi
    assert "env.motion_format.angles (--angles)" in refusal(save_rows(path, unitree_rows(qpos)))
    assert "env.motion_format.lengths (--lengths)" in refusal(save_rows(path, scaled(sway(), lengths=39.37)))


def test_bones_seed_has_120_fps_and_asks_about_small_angles(path):
    qpos = sway()
    WRITERS["bones-seed"](path, qpos, 120)
    assert read(path).fps == 120
    qpos[:, 7:] = np.radians(qpos[:, 7:])
    WRITERS["bones-seed"](path, qpos, 120)
    assert "--angles" in refusal(path)


def test_euler_angles_turn_about_the_fixed_axes(path):
    # A quarter turn about x and then about z takes x to y, y to z and z to x: a third of a turn about (1, 1, 1).
    names = ["x", "y", "z", "roll (deg)", "pitch (deg)", "yaw (deg)", *JOINT_NAMES]
    pd.DataFrame([[0, 0, 0.2, 90, 0, 90] + [0.0] * 29] * 3, columns=names).to_csv(path)
    np.testing.assert_allclose(read(path).qpos[:, 3:7], 0.5)


def test_euler_angles_in_another_unit_than_the_joints_are_detected(path):
    qpos = sway()
    euler = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).as_euler("xyz", degrees=True)
    names = ["x", "y", "z", "roll", "pitch", "yaw", *JOINT_NAMES]
    pd.DataFrame(np.c_[qpos[:, :3], euler, qpos[:, 7:]], columns=names).to_csv(path)
    assert_same_poses(read(path).qpos, qpos)


@pytest.mark.parametrize(
    ("frames", "column", "change", "words"),
    [
        (slice(20, 25), 7 + 5, 0.5, "left_ankle_roll_joint is 0."),
        (slice(20, None), 7 + 19, -1.0, "frame 20 (line 21): left_wrist_roll_joint jumps by"),
        (slice(20, None), 0, 0.2, "frame 20 (line 21): the pelvis position jumps by 0.2"),
        (slice(None), 2, -0.3, "under the ground"),
        (slice(None), 2, 0.5, "above the ground"),
    ],
)
def test_suspect_values_are_kept_and_give_one_warning(path, frames, column, change, words):
    qpos = sway()
    qpos[frames, column] += change
    motion = read(save_rows(path, unitree_rows(qpos)))
    assert_same_poses(motion.qpos, qpos)
    (notice,) = motion.notices
    assert notice.startswith(f"{path}: frame ")
    assert words in notice


def test_a_sudden_turn_is_a_jump_but_a_change_of_sign_is_not(path):
    qpos = sway()
    qpos[::2, 3:7] *= -1
    assert read(save_rows(path, unitree_rows(qpos))).notices == ()
    qpos[30:] = sway(yaw=1.4)[30:]
    assert "frame 30 (line 31): the pelvis rotation jumps" in said(read(save_rows(path, unitree_rows(qpos))))


def test_a_spike_does_not_change_the_unit(path):
    qpos = sway()
    qpos[9, 20:] = 50
    motion = read(save_rows(path, unitree_rows(qpos)))
    assert_same_poses(motion.qpos, qpos)
    assert "frame 9 (line 10)" in said(motion)


def test_what_holds_for_many_files_is_said_once(tmp_path):
    for number in range(6):
        save_rows(tmp_path / f"take{number}_30fps.csv", unitree_rows(sway(5)))
    (notice,) = [notice for motion in read_motions(str(tmp_path), ReadOptions()) for notice in motion.notices]
    assert "take0_30fps.csv (and likewise take1_30fps.csv, take2_30fps.csv, take3_30fps.csv and 2 more)" in notice
