"""A made-up motion, and a writer for each format that shares no code with rlx's readers."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import rlx
from rlx_humanoid import JOINT_NAMES, JOINT_RANGES, SKELETON, ReadOptions, body_poses, read_motions

ISAAC = [int(n) for n in "0 6 12 1 7 13 2 8 14 3 9 15 22 4 10 16 23 5 11 17 24 18 25 19 26 20 27 21 28".split()]  # noqa: SIM905
NO_WRISTS = [*range(19), *range(22, 26)]
WRISTS = [19, 20, 21, 26, 27, 28]
ROOT_NAMES = [*(f"root_pos_{axis}" for axis in "xyz"), *(f"root_quat_{axis}" for axis in "xyzw")]
NAMES = [*ROOT_NAMES, *JOINT_NAMES]


def sway(frames=40, seed=0, yaw=0.4):
    """A G1 that bends its knees and swings its arms, with its left foot flat on one spot. Gives qpos."""
    random = np.random.default_rng(seed)
    time = np.arange(frames)[:, None] / 30
    centre, swing = JOINT_RANGES.mean(axis=1), 0.1 * np.ptp(JOINT_RANGES, axis=1)
    centre = centre + random.uniform(-2, 2, 29) * swing
    centre[:12], swing[:12] = [-0.5, 0.05, 0, 1.0, -0.5, 0] * 2, 0.05
    qpos = np.zeros((frames, 36))
    qpos[:, 3] = 1
    qpos[:, 7:] = centre + swing * np.sin(random.uniform(1, 4, 29) * time + random.uniform(0, 6, 29))
    positions, rotations = body_poses(qpos)
    pelvis = Rotation.from_euler("z", yaw) * Rotation.from_matrix(rotations[:, SKELETON.feet[0]]).inv()
    qpos[:, :3] = [0.3, -0.2, 0.035] - pelvis.apply(positions[:, SKELETON.feet[0]])
    qpos[:, 3:7] = pelvis.as_quat(scalar_first=True)
    return qpos


def read(path, **options):
    (motion,) = read_motions(str(path), ReadOptions(**options))
    return motion


def refusal(path, **options):
    with pytest.raises(rlx.InputError) as caught:
        read_motions(str(path), ReadOptions(**options))
    return str(caught.value)


def said(motion):
    return "\n".join(motion.notices)


def assert_same_poses(actual, expected, tolerance=2e-6):
    """q and -q are one rotation."""
    actual = actual.copy()
    actual[:, 3:7] *= np.sign((actual[:, 3:7] * expected[:, 3:7]).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def unitree_rows(qpos):
    return qpos[:, [0, 1, 2, 4, 5, 6, 3, *range(7, qpos.shape[1])]]


def save_rows(path, rows):
    np.savetxt(path, rows, delimiter=",", fmt="%.6f")
    return path


def save_npz(path, **arrays):
    with open(path, "wb") as file:
        np.savez(file, **arrays)
    return path


def _rotation(qpos):
    return Rotation.from_quat(qpos[:, 3:7], scalar_first=True)


def _bodies(qpos, links):
    positions, matrices = body_poses(qpos)
    quaternions = Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_quat(scalar_first=True).reshape(len(qpos), -1, 4)
    return positions[:, links].astype("f4"), quaternions[:, links].astype("f4")


def gmr_record(qpos, fps=30):
    at_origin = qpos.copy()
    at_origin[:, :7] = 0, 0, 0, 1, 0, 0, 0
    return {
        "fps": np.float64(fps),
        "root_pos": qpos[:, :3],
        "root_rot": _rotation(qpos).as_quat(),
        "dof_pos": qpos[:, 7:],
        "local_body_pos": body_poses(at_origin)[0].astype("f4"),
        "link_body_list": [*SKELETON.link_names, "head_mocap"],
    }


def asap_record(qpos, fps=30, joints=range(29)):
    rows = (qpos[:, 7:, None] * SKELETON.joint_axes)[:, joints]
    poses = np.concatenate([_rotation(qpos).as_rotvec()[:, None], rows, np.zeros((len(qpos), 3, 3))], axis=1)
    return {"root_trans_offset": qpos[:, :3], "pose_aa": poses.astype("f4"), "fps": fps}


def beyondmimic_arrays(qpos, fps=30, order=ISAAC, world=False):
    positions, quaternions = _bodies(qpos, [0, *(joint + 1 for joint in order)])
    if world:
        positions, quaternions = (np.pad(array, ((0, 0), (1, 0), (0, 0))) for array in (positions, quaternions))
    return {"fps": [fps], "joint_pos": qpos[:, 7:][:, order], "body_pos_w": positions, "body_quat_w": quaternions}


def amp_arrays(qpos, fps=30):
    links = [6, 19, 0, 12, 26]
    positions, quaternions = _bodies(qpos, links)
    return {
        "fps": fps,
        "dof_names": JOINT_NAMES[::-1],
        "dof_positions": qpos[:, :6:-1],
        "body_names": [SKELETON.link_names[link] for link in links],
        "body_positions": positions,
        "body_rotations": quaternions,
    }


def _tutorial(path, qpos, fps):
    positions, quaternions = _bodies(qpos, list(range(31)))
    save_npz(path, fps=fps, dof_positions=qpos[:, 7:], body_positions=positions, body_rotations=quaternions)


def _bones_seed(path, qpos, fps):
    names = [f"root_{kind}{axis}" for kind in ("translate", "rotate") for axis in "XYZ"]
    values = np.c_[100 * qpos[:, :3], _rotation(qpos).as_euler("xyz", degrees=True), np.degrees(qpos[:, 7:])]
    pd.DataFrame(values, columns=[*names, *(f"{name}_dof" for name in JOINT_NAMES)]).to_csv(path, index_label="Frame")


def _timed_rows(qpos, fps):
    return np.c_[np.arange(len(qpos)) / fps, unitree_rows(qpos)]


def _ufo_csv(path, qpos, fps):
    names = ["time", *ROOT_NAMES, *(f"dof_{n}" for n in range(29))]
    pd.DataFrame(_timed_rows(qpos, fps), columns=names).to_csv(path, index=False)


def _ufo_npz(path, qpos, fps):
    time = np.arange(len(qpos)) / fps
    save_npz(path, time=time, root_pos=qpos[:, :3], root_quat=_rotation(qpos).as_quat(), dof_pos=qpos[:, 7:])


def _mimickit(path, qpos, fps):
    frames = np.c_[qpos[:, :3], _rotation(qpos).as_rotvec(), qpos[:, 7:]].tolist()
    path.write_bytes(pickle.dumps({"loop_mode": 0, "fps": fps, "frames": frames}))


def _npy(path, qpos, fps):
    with open(path, "wb") as file:
        np.save(file, unitree_rows(qpos))


WRITERS = {
    "unitree": lambda path, qpos, fps: save_rows(path, unitree_rows(qpos)),
    "timed rows": lambda path, qpos, fps: np.savetxt(path, _timed_rows(qpos, fps), delimiter=","),
    "ufo csv": _ufo_csv,
    "bones-seed": _bones_seed,
    "npy": _npy,
    "ufo npz": _ufo_npz,
    "beyondmimic isaac": lambda path, qpos, fps: save_npz(path, **beyondmimic_arrays(qpos, fps)),
    "beyondmimic mjlab": lambda path, qpos, fps: save_npz(path, **beyondmimic_arrays(qpos, fps, range(29))),
    "beyondmimic mujoco": lambda path, qpos, fps: save_npz(path, **beyondmimic_arrays(qpos, fps, range(29), True)),
    "amp": lambda path, qpos, fps: save_npz(path, **amp_arrays(qpos, fps)),
    "bfm-zero tutorial": _tutorial,
    "gmr": lambda path, qpos, fps: path.write_bytes(pickle.dumps(gmr_record(qpos, fps))),
    "bfm-zero": lambda path, qpos, fps: joblib.dump({"clip": asap_record(qpos, fps)}, path),
    "bfm-zero packed": lambda path, qpos, fps: joblib.dump({"clip": asap_record(qpos, fps)}, path, compress=3),
    "mimickit": _mimickit,
}
WITHOUT_RATE = {"unitree", "bones-seed", "npy"}
