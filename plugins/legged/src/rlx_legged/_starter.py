"""Synthetic clips for any robot, with which it can train before it has recordings: standing, walking and turning."""

from dataclasses import dataclass
from functools import partial

import mujoco
import numpy as np

import rlx
from rlx_legged._kinematics import Kinematics
from rlx_legged._model import Assembly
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
_FRAMES, _SOLVER_STEPS = 24, 8
LIFT = 0.11
"""Of a foot, in heights of the robot."""


@dataclass(frozen=True)
class Starter:
    assembly: Assembly
    stride_rate: float

    def __call__(self, name: str) -> list[Motion]:
        strider, columns = Strider(self.assembly), np.r_[:7, self.assembly.robot.angles]
        strides = {clip: strider.stride(*size)[:, columns] for clip, size in _STRIDES.items()}
        return [
            Motion(clip, _FRAMES * self.stride_rate, qpos, (_NOTICE,), loops=True) for clip, qpos in strides.items()
        ]


class Strider:
    """Solves for the legs' angles in a stride, of which each set of feet spends half in the air."""

    def __init__(self, assembly: Assembly) -> None:
        self._robot, model = assembly.robot, assembly.model
        joints = [model.joint(name).id for name in self._robot.skeleton.joint_names]
        self._legs = [joints[leg] for leg in self._robot.legs]
        self.kinematics = Kinematics(model, joints, self._robot.closes_loops)
        self.soles = [model.body(name).id for name in self._robot.soles]

    def stride(self, forward: float, left: float, turn: float) -> rlx.Array:
        """Rows of the model's qpos. The arguments are as in `_STRIDES`."""
        robot, data = self._robot, self.kinematics.data
        data.qpos[:] = robot.standing_qpos
        self.kinematics.update()
        homes, travel = data.xpos[self.soles, :2] @ (1, 1j), complex(forward, left) * robot.height
        data.qpos[2] *= 1 - robot.crouch
        self._bend_knees()
        # Flat feet also stay level.
        weights, frames = np.repeat([1 / robot.height, 0.3 * robot.skeleton.has_flat_feet], 3), []
        # The first round only settles the solver.
        for phase in np.arange(2 * _FRAMES) / _FRAMES:
            own = (phase + 0.5 * robot.foot_sets[:, 1]) % 1
            ahead = np.where(own < 0.5, -np.cos(2 * np.pi * own) / 4, 0.75 - own)
            places = homes * np.exp(1j * turn * ahead) + travel * ahead
            lift = LIFT * robot.height * np.maximum(np.sin(2 * np.pi * own), 0) * bool(travel or turn)
            errors = partial(self._errors, np.c_[places.real, places.imag, lift], turn * ahead)
            self.kinematics.reach(self._legs, self.soles, errors, weights, robot.standing_qpos, _SOLVER_STEPS)
            frames.append(data.qpos[7:].copy())
        yaw = turn * np.arange(_FRAMES + 1) / _FRAMES
        path = np.r_[0, (travel / _FRAMES * np.exp(1j * yaw[:-1])).cumsum()]
        base = np.c_[path.real, path.imag, 0 * yaw + data.qpos[2], np.cos(yaw / 2), 0 * yaw, 0 * yaw, np.sin(yaw / 2)]
        return np.c_[base, [*frames[_FRAMES:], frames[_FRAMES]]]

    def walk(self) -> tuple[rlx.Array, rlx.Array, rlx.Array, float]:
        """Of the forward stride: its qpos, each sole's height in lifts and tilt in degrees, and a loop's widest gap."""
        robot, data, frames = self._robot, self.kinematics.data, self.stride(*_STRIDES["forward"])
        heights, ups, gaps = [], [], []
        for qpos in frames:
            data.qpos[:] = qpos
            gaps.append(self.kinematics.set_angles(qpos[robot.angles]))
            heights.append(data.xpos[self.soles, 2] / (LIFT * robot.height))
            ups.append(data.xmat[self.soles, 8])
        return frames, np.array(heights), np.degrees(np.arccos(np.clip(ups, -1, 1))), max(gaps)

    def _bend_knees(self) -> None:
        """A straight leg could fold either way, so each joint that is near a limit moves away from it."""
        robot, legs = self._robot, list(self._robot.legs)
        angles, (low, high) = robot.standing_qpos[robot.angles].copy(), robot.skeleton.joint_ranges[legs].T
        margin = np.minimum((high - low) / 5, 0.5)
        angles[legs] = angles[legs].clip(low + margin, high - margin)
        self.kinematics.set_angles(angles)

    def _errors(self, places: rlx.Array, headings: rlx.Array) -> rlx.Array:
        data = self.kinematics.data
        turns = np.zeros((len(self.soles), 3))
        for turn, sole, yaw in zip(turns, self.soles, headings, strict=True):
            mujoco.mju_subQuat(turn, np.array([np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]), data.xquat[sole])
        return np.concatenate([places - data.xpos[self.soles], turns], axis=1)
