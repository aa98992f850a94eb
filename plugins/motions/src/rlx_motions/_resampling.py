"""From a motion to rows of qpos and qvel at a control rate."""

import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation, Slerp

import rlx

from ._types import Floats, Motion, Skeleton

_MOST_STEPS = 1_000_000
_SEAM_FRAMES = 200
_SEAM_SECONDS = 0.05
"""A difference in speed counts as the difference in pose that it makes in this time."""


def resample(motion: Motion, robot: Skeleton, period: float) -> Floats:
    """The model's qpos and qvel, every `period` seconds.

    With a base, velocities are found as BFM-Zero finds them: at the motion's own rate, and smoothed for the base.
    A whole qpos may have uneven times, so its velocities are central differences after resampling.
    """
    last = len(motion.qpos) - 1
    if robot.base:
        stride = motion.fps * period
        frames = np.arange(max(math.ceil(last / stride - 1e-6), 1)) * stride
        states = _interpolated(np.hstack([motion.qpos, _smoothed_velocities(motion)]), frames, robot)
        # MuJoCo has the base's angular velocity in its own frame.
        spin = states[:, motion.qpos.shape[1] + 3 :][:, :3]
        spin[:] = _rotations(states, 3).apply(spin, inverse=True)
        return robot.whole_states(states.astype(np.float32))

    times = np.arange(last + 1) / motion.fps if motion.times is None else motion.times
    # The slack keeps a last frame whose time was rounded down.
    if not 1 <= (steps := times[-1] / period + 0.01) < _MOST_STEPS:
        raise rlx.InputError(f"{motion.name}: lasts {times[-1]:g} s, not 1 to {_MOST_STEPS:,} steps of {period:g} s")
    rows = np.arange(int(steps) + 1)
    qpos = _interpolated(motion.qpos, np.interp(rows * period, times, np.arange(last + 1)), robot)
    before, after = np.maximum(rows - 1, 0), np.minimum(rows + 1, rows[-1])
    change = qpos[after] - qpos[before]
    for start in robot.quaternions:
        turns = _rotations(qpos, start)
        change[:, start : start + 3] = (turns[before].inv() * turns[after]).as_rotvec()
    change = np.delete(change, [start + 3 for start in robot.quaternions], axis=1)
    return np.hstack([qpos, change / ((after - before) * period)[:, None]], dtype=np.float32)


def _rotations(qpos: Floats, start: int) -> Rotation:
    return Rotation.from_quat(qpos[:, start : start + 4], scalar_first=True)


def _interpolated(values: Floats, frames: rlx.Array, robot: Skeleton) -> Floats:
    """The rows at fractional frame numbers. Rotations take the shortest arc."""
    before = np.minimum(frames.astype(int), len(values) - 2)
    rows = values[before] + (frames - before)[:, None] * (values[before + 1] - values[before])
    for start in robot.quaternions:
        turns = Slerp(np.arange(len(values)), _rotations(values, start))(frames)
        rows[:, start : start + 4] = turns.as_quat(scalar_first=True)
    return rows


def _smoothed_velocities(motion: Motion) -> Floats:
    turns = _rotations(motion.qpos, 3)
    changes = np.c_[(turns[1:] * turns[:-1].inv()).as_rotvec(), np.diff(motion.qpos[:, 7:], axis=0)]
    changes = np.c_[np.gradient(motion.qpos[:, :3], axis=0), np.r_[changes, changes[-1:]]]
    changes[:, :6] = gaussian_filter1d(changes[:, :6], sigma=2, radius=8, axis=0, mode="nearest")
    return changes * motion.fps


def repeated(motion: Motion, seconds: float) -> Motion:
    """A motion that loops, continued until it lasts that long. Each round goes on from where the last one ended.

    Files seldom end as they begin. So the loop runs between the two frames near the ends that are most alike, and
    what difference is left is spread over its length.
    """
    qpos, wanted = motion.qpos, math.ceil(seconds * motion.fps) + 1
    if not motion.loops or len(qpos) >= wanted:
        return motion
    turns = _rotations(qpos, 3).as_euler("xyz")
    shape = np.c_[qpos[:, 2], turns[:, :2], qpos[:, 7:]]
    looks = np.c_[shape, np.gradient(shape, axis=0) * motion.fps * _SEAM_SECONDS]
    edge = min(max(len(qpos) // 5, 1), _SEAM_FRAMES)
    start, end = divmod(int(cdist(looks[:edge], looks[-edge:]).argmin()), edge)
    end += len(qpos) - edge

    yaw = np.unwrap(turns[:, 2])
    steps = np.diff(qpos[:, :2] @ (1, 1j)) * np.exp(-1j * yaw[:-1])
    shape[start : end + 1] += np.linspace(0, shape[start] - shape[end], end + 1 - start)
    frames = np.r_[:start, start + np.arange(wanted - start) % (end - start)]
    headings = yaw[0] + np.r_[0, np.diff(yaw)[frames[:-1]].cumsum()]
    path = qpos[0, :2] @ (1, 1j) + np.r_[0, (steps[frames] * np.exp(1j * headings))[:-1].cumsum()]
    rotation = Rotation.from_euler("xyz", np.c_[shape[frames, 1:3], headings]).as_quat(scalar_first=True)
    return replace(motion, qpos=np.c_[path.real, path.imag, shape[frames, 0], rotation, shape[frames, 3:]])
