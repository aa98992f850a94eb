"""Where a model's joints sit in `qpos`, and what their limits allow."""

import mujoco
import numpy as np

import rlx


class Joints:
    def __init__(self, model: mujoco.MjModel) -> None:
        kind, position, velocity = model.jnt_type, model.jnt_qposadr, model.jnt_dofadr
        free, ball = kind == mujoco.mjtJoint.mjJNT_FREE, kind == mujoco.mjtJoint.mjJNT_BALL
        scalar, limited = ~(free | ball), model.jnt_limited.astype(bool)
        self._linear = np.concatenate([position[scalar], _runs(position[free], 3).ravel()])
        self._linear_dofs = np.concatenate([velocity[scalar], _runs(velocity[free], 3).ravel()])
        self._quaternions = _runs(np.concatenate([position[ball], position[free] + 3]), 4)
        self._quaternion_dofs = _runs(np.concatenate([velocity[ball], velocity[free] + 3]), 3)
        self._bounded = position[scalar & limited]
        self._low, self._high = model.jnt_range[scalar & limited].T
        self._cones = _runs(position[ball & limited], 4)
        self._cone_angles = model.jnt_range[ball & limited, 1]
        self.any_limited = bool(limited.any())
        self.internal = np.setdiff1d(np.arange(model.nq), _runs(position[free], 7))
        """The columns of `qpos` that do not belong to a free joint."""

    def displace(self, qpos: rlx.Array, change: rlx.Array) -> None:
        """Moves `qpos` by one number per degree of freedom, keeping quaternions unit and joints in range."""
        qpos[:, self._linear] += change[:, self._linear_dofs]
        if self._bounded.size:
            qpos[:, self._bounded] = np.clip(qpos[:, self._bounded], self._low, self._high)
        if self._quaternions.size:
            turn = change[:, self._quaternion_dofs]
            half = np.linalg.norm(turn, axis=-1, keepdims=True) / 2
            qpos[:, self._quaternions] = _product(qpos[:, self._quaternions], np.cos(half), turn * _sinc(half) / 2)
        if self._cones.size:
            quaternion = qpos[:, self._cones]
            half = _half_angle(quaternion)[..., None]
            allowed = np.minimum(half, self._cone_angles[:, None] / 2)
            axis = np.copysign(1, quaternion[..., :1]) * quaternion[..., 1:] / np.maximum(np.sin(half), 1e-300)
            qpos[:, self._cones] = np.concatenate([np.cos(allowed), axis * np.sin(allowed)], axis=-1)

    def at_limit(self, qpos: rlx.Array) -> rlx.Array:
        """Whether any joint of each world is at or past its limit."""
        values = qpos[:, self._bounded]
        reached = ((values <= self._low) | (values >= self._high)).any(axis=1)
        if self._cones.size:
            reached |= (2 * _half_angle(qpos[:, self._cones]) >= self._cone_angles).any(axis=1)
        return reached


def _runs(starts: rlx.Array, length: int) -> rlx.Array:
    return starts[:, None] + np.arange(length)


def _sinc(angle: rlx.Array) -> rlx.Array:
    return np.sinc(angle / np.pi)


def _half_angle(quaternion: rlx.Array) -> rlx.Array:
    return np.arctan2(np.linalg.norm(quaternion[..., 1:], axis=-1), np.abs(quaternion[..., 0]))


def _product(left: rlx.Array, scalar: rlx.Array, vector: rlx.Array) -> rlx.Array:
    w, xyz = left[..., :1], left[..., 1:]
    real = w * scalar - (xyz * vector).sum(axis=-1, keepdims=True)
    return np.concatenate([real, w * vector + scalar * xyz + np.cross(xyz, vector)], axis=-1)
