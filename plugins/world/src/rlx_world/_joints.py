"""Where a model's joints sit in `qpos`, and what their limits allow."""

import mujoco
import numpy as np

import rlx


class Joints:
    def __init__(self, model: mujoco.MjModel) -> None:
        kind, position, limited = model.jnt_type, model.jnt_qposadr, model.jnt_limited.astype(bool)
        free, ball = kind == mujoco.mjtJoint.mjJNT_FREE, kind == mujoco.mjtJoint.mjJNT_BALL
        self._model, self._bounded = model, position[limited & ~ball]
        self._low, self._high = model.jnt_range[limited & ~ball].T
        self._cones, self._cone_angles = (
            position[limited & ball, None] + np.arange(4),
            model.jnt_range[limited & ball, 1],
        )
        self.internal = np.setdiff1d(np.arange(model.nq), position[free, None] + np.arange(7))
        """The columns of `qpos` that do not belong to a free joint."""

    def displace(self, qpos: rlx.Array, change: rlx.Array) -> None:
        """Moves `qpos` by one number per degree of freedom, keeping quaternions unit and joints in range."""
        if qpos.shape == change.shape:
            qpos += change
        else:
            for row, step in zip(qpos, change, strict=True):
                mujoco.mj_integratePos(self._model, row, step, 1)
        if self._bounded.size:
            qpos[:, self._bounded] = np.clip(qpos[:, self._bounded], self._low, self._high)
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


def _half_angle(quaternion: rlx.Array) -> rlx.Array:
    return np.arctan2(np.linalg.norm(quaternion[..., 1:], axis=-1), np.abs(quaternion[..., 0]))
