"""Synthetic clips for any robot, with which it can train before it has recordings: standing, walking and turning."""

from dataclasses import dataclass

import mujoco
import numpy as np

import rlx
from rlx_legged.model import Assembly
from rlx_motions import Motion

_NOTICE = "The motions are the starter library: synthetic walks made from the robot's description, not recordings."
_STRIDES = {
    "stand": (0, 0, 0),
    "forward_slow": (0.3, 0, 0),
    "forward": (0.6, 0, 0),
    "forward_fast": (0.9, 0, 0),
    "back_slow": (-0.25, 0, 0),
    "back": (-0.5, 0, 0),
    "sidestep_left": (0, 0.25, 0),
    "sidestep_right": (0, -0.25, 0),
    "turn_left": (0, 0, 0.7),
    "turn_right": (0, 0, -0.7),
    "curve_left": (0.5, 0, 0.4),
    "curve_right": (0.5, 0, -0.4),
}
"""How far one stride goes forward and to the left, in heights of the robot, and the radians by which it turns."""
_FRAMES, _SOLVER_STEPS, _DAMPING = 24, 8, 0.05
_LIFT, _CROUCH = 0.11, 0.05
"""In heights of the robot. The crouch keeps a straight leg from running out of reach."""


@dataclass(frozen=True)
class Starter:
    assembly: Assembly
    stride_rate: float

    def __call__(self, name: str) -> list[Motion]:
        fps = _FRAMES * self.stride_rate
        return [Motion(clip, fps, self._stride(*size), (_NOTICE,), loops=True) for clip, size in _STRIDES.items()]

    def _stride(self, forward: float, left: float, turn: float) -> rlx.Array:
        """One stride, of which each set of feet spends half in the air, as a motion's qpos."""
        robot, model = self.assembly.robot, self.assembly.model
        data, soles = mujoco.MjData(model), [model.body(name).id for name in robot.soles]
        data.qpos[:] = robot.standing_qpos
        mujoco.mj_kinematics(model, data)
        homes, travel = data.xpos[soles, :2] @ (1, 1j), complex(forward, left) * robot.height
        data.qpos[2] *= 1 - _CROUCH
        self._bend_knees(data)
        angles = []
        # The first round only settles the solver.
        for phase in np.arange(2 * _FRAMES) / _FRAMES:
            own = (phase + 0.5 * robot.foot_sets[:, 1]) % 1
            ahead = np.where(own < 0.5, -np.cos(2 * np.pi * own) / 4, 0.75 - own)
            places = homes * np.exp(1j * turn * ahead) + travel * ahead
            lift = _LIFT * robot.height * np.maximum(np.sin(2 * np.pi * own), 0) * bool(travel or turn)
            self._reach(data, soles, np.c_[places.real, places.imag, lift], turn * ahead)
            angles.append(data.qpos[robot.angles].copy())
        yaw = turn * np.arange(_FRAMES + 1) / _FRAMES
        path = np.r_[0, (travel / _FRAMES * np.exp(1j * yaw[:-1])).cumsum()]
        base = np.c_[path.real, path.imag, 0 * yaw + data.qpos[2], np.cos(yaw / 2), 0 * yaw, 0 * yaw, np.sin(yaw / 2)]
        return np.c_[base, [*angles[_FRAMES:], angles[_FRAMES]]]

    def _bend_knees(self, data: mujoco.MjData) -> None:
        """A straight leg could fold either way, so each joint that is near a limit moves away from it."""
        robot, legs = self.assembly.robot, list(self.assembly.robot.legs)
        columns, (low, high) = np.asarray(robot.angles)[legs], robot.skeleton.joint_ranges[legs].T
        margin = np.minimum((high - low) / 5, 0.5)
        data.qpos[columns] = data.qpos[columns].clip(low + margin, high - margin)

    def _reach(self, data: mujoco.MjData, soles: list[int], places: rlx.Array, headings: rlx.Array) -> None:
        """Moves the legs by damped least squares. Flat feet also stay level."""
        robot, model, legs = self.assembly.robot, self.assembly.model, list(self.assembly.robot.legs)
        columns, dofs = np.asarray(robot.angles)[legs], np.asarray(robot.rates)[legs] - model.nq
        weights = np.repeat([1 / robot.height, 0.3 * robot.skeleton.has_flat_feet], 3)
        jacobians, errors = np.zeros((len(soles), 6, model.nv)), np.zeros((len(soles), 6))
        for _ in range(_SOLVER_STEPS):
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            for sole, jacobian, error, place, yaw in zip(soles, jacobians, errors, places, headings, strict=True):
                mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], sole)
                mujoco.mju_subQuat(error[3:], np.array([np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]), data.xquat[sole])
                error[:3] = place - data.xpos[sole]
            slopes = (jacobians[..., dofs] * weights[:, None]).reshape(-1, len(dofs))
            # The damping also draws a spare joint back to its nominal angle.
            pull = 0.1 * _DAMPING**2 * (robot.standing_qpos[columns] - data.qpos[columns])
            change = np.linalg.solve(
                slopes.T @ slopes + _DAMPING**2 * np.eye(len(dofs)), (errors * weights).ravel() @ slopes + pull
            )
            data.qpos[columns] = (data.qpos[columns] + change.clip(-0.2, 0.2)).clip(
                *robot.skeleton.joint_ranges[legs].T
            )
