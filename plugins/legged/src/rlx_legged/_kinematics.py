"""Inverse kinematics that keeps closed chains, gears and other couplings together."""

import copy
from collections.abc import Callable, Sequence

import mujoco
import numpy as np

import rlx

_DAMPING, _LONGEST_STEP = 0.05, 0.2
_LOOP_WEIGHT = 300.0
"""Of a metre's gap in a loop, against a radian of a foot's tilt."""


def is_scalar(model: mujoco.MjModel) -> rlx.Array:
    """For each joint, whether it is a hinge or a slide."""
    return np.asarray(model.jnt_type >= mujoco.mjtJoint.mjJNT_SLIDE.value)


class Kinematics:
    """Moves `data.qpos`. `joints` are the ids of the driven ones.

    Attributes:
        passive: The degrees of freedom that follow the driven joints. Springs stay at rest.
    """

    def __init__(self, model: mujoco.MjModel, joints: Sequence[int], closes_loops: bool) -> None:
        self._is_coupled = closes_loops and model.neq > 0
        if self._is_coupled:
            model, off = copy.copy(model), mujoco.mjtDisableBit
            model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
            model.opt.disableflags |= off.mjDSBL_LIMIT.value | off.mjDSBL_FRICTIONLOSS.value
        self.model, self.data, self._joints = model, mujoco.MjData(model), list(joints)
        self._is_limited = is_scalar(model) & (model.jnt_limited != 0)
        is_loose = (model.jnt_stiffness == 0) & ~np.isin(range(model.njnt), [0, *joints])
        in_loop = abs(self.update()[0]).max(axis=0, initial=0) > 1e-4
        self.passive = np.flatnonzero(is_loose[model.dof_jntid] & np.isin(model.dof_jntid, model.dof_jntid[in_loop]))

    def update(self) -> tuple[rlx.Array, rlx.Array]:
        """Places the bodies. Gives the Jacobian of the equality constraints, and the gaps in them."""
        model, data = self.model, self.data
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        if not self._is_coupled:
            return np.zeros((0, model.nv)), np.zeros(0)
        mujoco.mj_tendon(model, data)
        mujoco.mj_makeConstraint(model, data)
        return data.efc_J.reshape(-1, model.nv)[: data.ne].copy(), data.efc_pos[: data.ne].copy()

    def set_angles(self, angles: rlx.Array) -> float:
        """Moves the driven joints, in steps too short to flip a linkage. Gives the widest gap that is left."""
        columns = self.model.jnt_qposadr[self._joints]
        start = self.data.qpos[columns]
        for each in np.linspace(start, angles, 2 + int(abs(angles - start).max() / _LONGEST_STEP))[1:]:
            self.data.qpos[columns] = each
            # Of the two ways in which a linkage can close, this favours the one that is in range.
            self._clip(self.passive)
            for _ in range(10):
                jacobian, gaps = self.update()
                change = self._passive_motion(jacobian, gaps)
                if abs(change).max(initial=0) < 1e-4:
                    break
                self._move(self.passive, change)
        return float(abs(gaps).max(initial=0))

    def passive_rates(self, rates: rlx.Array) -> rlx.Array:
        """The velocities of `passive`, for those of the driven joints."""
        jacobian = self.update()[0]
        return self._passive_motion(jacobian, jacobian[:, self.model.jnt_dofadr[self._joints]] @ rates)

    def reach(
        self,
        joints: Sequence[int],
        bodies: Sequence[int],
        errors: Callable[[], rlx.Array],
        weights: rlx.Array,
        nominal: rlx.Array,
        steps: int,
    ) -> None:
        """Moves some driven joints by damped least squares.

        `errors` gives, for each body, the shift and the turn that it lacks. `weights` has six numbers for those.
        """
        model, data = self.model, self.data
        columns, dofs = model.jnt_qposadr[joints], np.r_[model.jnt_dofadr[joints], self.passive]
        jacobians, pull = np.zeros((len(bodies), 6, model.nv)), np.zeros(len(dofs))
        for _ in range(steps):
            loops, gaps = self.update()
            for body, jacobian in zip(bodies, jacobians, strict=True):
                mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], body)
            slopes = (jacobians[..., dofs] * weights[:, None]).reshape(-1, len(dofs))
            slopes = np.concatenate([slopes, _LOOP_WEIGHT * loops[:, dofs]])
            wanted = np.concatenate([(errors() * weights).ravel(), -_LOOP_WEIGHT * gaps])
            # The damping also draws a spare joint back to its nominal angle.
            pull[: len(columns)] = 0.1 * _DAMPING**2 * (nominal[columns] - data.qpos[columns])
            self._move(
                dofs, np.linalg.solve(slopes.T @ slopes + _DAMPING**2 * np.eye(len(dofs)), wanted @ slopes + pull)
            )
            self._clip(dofs)

    def _passive_motion(self, jacobian: rlx.Array, gaps: rlx.Array) -> rlx.Array:
        """The least that closes these gaps."""
        return -np.linalg.pinv(jacobian[:, self.passive], 1e-4) @ gaps

    def _clip(self, dofs: rlx.Array) -> None:
        joints = self.model.dof_jntid[dofs]
        joints = joints[self._is_limited[joints]]
        columns = self.model.jnt_qposadr[joints]
        self.data.qpos[columns] = self.data.qpos[columns].clip(*self.model.jnt_range[joints].T)

    def _move(self, dofs: rlx.Array, change: rlx.Array) -> None:
        velocity = np.zeros(self.model.nv)
        velocity[dofs] = change.clip(-_LONGEST_STEP, _LONGEST_STEP)
        mujoco.mj_integratePos(self.model, self.data.qpos, velocity, 1)
