"""From a motion to rows of qpos and qvel at a control rate."""

import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation, Slerp

from .motion import Floats, Motion

_SEAM_FRAMES = 200
_SEAM_SECONDS = 0.05
"""A difference in speed counts as the difference in pose that it makes in this time."""


def smoothed_states(motion: Motion, period: float) -> Floats:
    """Velocities are estimated at the motion's own rate, and those of the base are smoothed."""
    position, angles = motion.qpos[:, :3], motion.qpos[:, 7:]
    rotation = Rotation.from_quat(motion.qpos[:, 3:7], scalar_first=True)
    velocity = _smooth(np.gradient(position, axis=0))
    spin = _smooth(_repeat_last((rotation[1:] * rotation[:-1].inv()).as_rotvec()))
    rates = np.hstack([velocity, spin, _repeat_last(np.diff(angles, axis=0))]) * motion.fps

    last = len(position) - 1
    stride = motion.fps * period
    frames = np.arange(max(math.ceil(last / stride - 1e-6), 1)) * stride
    before = frames.astype(int)
    values = np.hstack([motion.qpos, rates])
    physics = values[before] + (frames - before)[:, None] * (values[before + 1] - values[before])
    orientation = Slerp(np.arange(last + 1), rotation)(frames)
    physics[:, 3:7] = orientation.as_quat(scalar_first=True)
    own_spin = physics[:, motion.qpos.shape[1] + 3 :][:, :3]
    own_spin[:] = orientation.apply(own_spin, inverse=True)
    return physics.astype(np.float32)


def _smooth(values: Floats) -> Floats:
    return gaussian_filter1d(values, sigma=2, radius=8, axis=0, mode="nearest")


def _repeat_last(differences: Floats) -> Floats:
    return np.concatenate([differences, differences[-1:]])


def repeated(motion: Motion, seconds: float) -> Motion:
    """A motion that loops, continued until it lasts that long. Each round goes on from where the last one ended.

    Files seldom end as they begin. So the loop runs between the two frames near the ends that are most alike, and
    what difference is left is spread over its length.
    """
    qpos, wanted = motion.qpos, math.ceil(seconds * motion.fps) + 1
    if not motion.loops or len(qpos) >= wanted:
        return motion
    turns = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).as_euler("xyz")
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
