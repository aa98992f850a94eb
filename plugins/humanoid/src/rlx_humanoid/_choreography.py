"""Turns a plan for the feet, hips and upper body into a balanced motion of the whole robot.

An inverted pendulum gives the path of the centre of mass, and inverse kinematics the angles of the legs.
"""

from typing import Any, Self

import numpy as np

from rlx_humanoid import _robot, _skeleton
from rlx_humanoid._skeleton import Floats

FPS = 30
SECONDS = 10
ARM_DOWN = (0.15, 0.25, 0, 1.25, 0, 0, 0)

_TIMES = np.arange(FPS * SECONDS + 1) / FPS
_HIP_HEIGHT = 0.675
_HIP_DEPTH = 0.1027
"""From the pelvis's origin down to the line through the hips."""
_HEEL, _TOE = -0.05, 0.12
_ROLL_PER_METRE, _FLAT_METRES = 2.6, 0.04
_SOLE_CENTRE = 0.03
"""How far ahead of the ankle a foot bears its load."""
_PENDULUM_SECONDS = 0.26
"""The square root of the height of the centre of mass over gravity."""
_ARM_MIRROR = np.array([1, -1, -1, 1, -1, 1, -1])
_SOLVER_STEPS = 6


def _ease(start: float, seconds: float) -> Floats:
    """Rises from 0 to 1 with no jump in velocity or acceleration."""
    phase = np.clip((_TIMES - start) / seconds, 0, 1)[:, None]
    return phase**3 * (10 - 15 * phase + 6 * phase**2)


class Plan:
    """Ten seconds of curves, written in order of time. It starts standing with the arms down.

    The curves are:
        left_arm, right_arm: The seven joint angles, for both as if it were the left arm.
        waist: Its three joint angles.
        crouch: Metres by which the hips are lowered.
        pelvis: Roll, pitch and yaw in the world.
        left_foot, right_foot: x, y, lift, pitch and yaw in the world.
        load: The share of the weight on the left foot.
    """

    def __init__(self, width: float = 0.2, toes_out: float = 0.0, stride: float = 0.0, crouch: float = 0.0) -> None:
        """The feet start `width` apart, with the left one `stride` ahead."""
        start: dict[str, Any] = {
            "left_arm": ARM_DOWN,
            "right_arm": ARM_DOWN,
            "waist": (0, 0, 0),
            "crouch": crouch,
            "pelvis": (0, 0, 0),
            "left_foot": (stride / 2, width / 2, 0, 0, toes_out),
            "right_foot": (-stride / 2, -width / 2, 0, 0, -toes_out),
            "load": 0.5,
        }
        self.curves = {name: np.tile(np.array(value, float), (len(_TIMES), 1)) for name, value in start.items()}
        self._held = {name: curve[0].copy() for name, curve in self.curves.items()}

    def move(self, start: float, seconds: float = 1.2, **targets: Any) -> Self:
        """Takes curves to new values and holds them there. `arms` stands for both."""
        for name, target in _each_arm(targets).items():
            self.curves[name] += (np.array(target) - self._held[name]) * _ease(start, seconds)
            self._held[name][:] = target
        return self

    def swing(self, start: float, period: float, **amplitudes: Any) -> Self:
        """Adds a sine wave to curves, from `start` to the end."""
        wave = np.sin(2 * np.pi * (_TIMES[:, None] - start) / period) * _ease(start, period / 2)
        for name, amplitude in _each_arm(amplitudes).items():
            self.curves[name] += np.array(amplitude) * wave
        return self

    def walk(
        self,
        step_seconds: float,
        forward: float = 0,
        left: float = 0,
        turn: float = 0,
        lift: float = 0.06,
        both_down: float = 0.3,
        ramp_steps: int = 1,
    ) -> Self:
        """Steps from the first second to the last. Each step moves the body this far, in its own frame.

        `both_down` is the share of a step with both feet on the floor. Steps reach their full size over `ramp_steps`.
        """
        width = self._held["left_foot"][1] - self._held["right_foot"][1]
        centre, heading = np.zeros(2), 0.0
        both_down *= step_seconds
        in_air = step_seconds - both_down
        count = int((SECONDS - 1.5) / step_seconds)
        first_side = -1 if left < 0 else 1
        for index in range(count):
            side = first_side * (-1) ** index
            foot, start = "left_foot" if side > 0 else "right_foot", 0.6 + index * step_seconds
            # Sideways, the leading foot goes twice as far and the other closes up, so that they never meet.
            sideways = 2 * left if side == first_side else 0
            size = min(index + 1, count - 1 - index, ramp_steps) / ramp_steps
            heading += size * turn
            centre += size * (_skeleton.turn(2, heading)[:2, :2] @ (forward, sideways))
            x, y = centre + _skeleton.turn(2, heading)[:2, 1] * side * width / 2
            self.move(start, both_down, load=float(side < 0))
            take_off = start + both_down
            self.move(take_off + 0.05 * in_air, 0.9 * in_air, **{foot: (x, y, 0, 0, heading)})
            height = np.sin(np.pi * np.clip((_TIMES - take_off) / in_air, 0, 1)) ** 2
            # The toes hang as the foot rises, which spares the ankle.
            self.curves[foot][:, 2:4] += lift * height[:, None] * (1, 2.5)
            self.move(
                start, step_seconds, pelvis=(*self._held["pelvis"][:2], heading - max(size, 1 / ramp_steps) * turn / 2)
            )
        return self.move(0.6 + count * step_seconds, both_down, load=0.5)

    def roll_feet(self) -> Self:
        """Rocks a foot that is ahead onto its heel, and one that is behind onto its toes, as people walk."""
        left, right = self.curves["left_foot"], self.curves["right_foot"]
        half_apart = (left[:, :2] - right[:, :2]) / 2
        for foot, side in ((left, 1), (right, -1)):
            heading = _skeleton.turn(2, foot[:, 4])[:, :2, 0]
            ahead = side * (half_apart * heading).sum(axis=1)
            pitch = -_ROLL_PER_METRE * (ahead - _FLAT_METRES * np.tanh(ahead / _FLAT_METRES))
            from_pivot = np.c_[np.where(pitch > 0, -_TOE, -_HEEL), 0 * pitch, 0 * pitch + _skeleton.SOLE_DEPTH]
            shift = np.einsum("tij,tj->ti", _skeleton.turn(1, pitch), from_pivot) - from_pivot
            foot[:, :4] += np.c_[shift[:, :1] * heading, shift[:, 2], pitch]
        return self

    def mirrored(self) -> Self:
        """Swaps left and right. Nothing can be added afterwards."""
        old = self.curves
        foot = np.array([1, -1, 1, 1, -1])
        self.curves = {
            "left_arm": old["right_arm"],
            "right_arm": old["left_arm"],
            "waist": old["waist"] * (-1, -1, 1),
            "crouch": old["crouch"],
            "pelvis": old["pelvis"] * (-1, 1, -1),
            "left_foot": old["right_foot"] * foot,
            "right_foot": old["left_foot"] * foot,
            "load": 1 - old["load"],
        }
        self._held = {}
        return self

    def perform(self) -> Floats:
        """The qpos of every frame: the legs reach the feet, and the pelvis goes where it keeps the balance."""
        return _solve(self.curves, self._centre_of_mass())

    def _centre_of_mass(self) -> Floats:
        """The path over the floor at which an inverted pendulum loads the feet as planned."""
        left, right = (
            foot[:, :2] + _SOLE_CENTRE * _skeleton.turn(2, foot[:, 4])[:, :2, 0]
            for foot in (self.curves["left_foot"], self.curves["right_foot"])
        )
        pressure = right + self.curves["load"] * (left - right)
        # The bounded solution of x - T^2 x'' = pressure is the pressure smoothed by exp(-|t| / T).
        kernel = np.exp(-np.abs(_TIMES[:, None] - _TIMES) / _PENDULUM_SECONDS)
        return kernel @ pressure / kernel.sum(axis=1, keepdims=True)


def _each_arm(values: dict[str, Any]) -> dict[str, Any]:
    both = {"left_arm": values["arms"], "right_arm": values["arms"]} if "arms" in values else {}
    return both | {name: value for name, value in values.items() if name != "arms"}


def _solve(curves: dict[str, Floats], centre_of_mass: Floats) -> Floats:
    roll, pitch, yaw = curves["pelvis"].T
    pelvis = _skeleton.from_euler(roll, pitch, yaw)
    height = _HIP_HEIGHT - curves["crouch"] + _HIP_DEPTH * pelvis[:, 2, 2:]
    bent_leg = np.outer(np.ones_like(pitch), (-0.5, 0, 0, 1, -0.5, 0))
    bent_leg[:, 0] -= pitch
    upper_body = curves["waist"], curves["left_arm"], curves["right_arm"] * _ARM_MIRROR
    qpos = np.hstack([centre_of_mass, height, _quaternions(pelvis), bent_leg, bent_leg, *upper_body])

    feet = np.stack([curves["left_foot"], curves["right_foot"]], axis=1)
    foot_positions = feet[..., :3] + (0, 0, _skeleton.SOLE_DEPTH)
    foot_rotations = _skeleton.from_euler(0.0, feet[..., 3], feet[..., 4])
    for _ in range(_SOLVER_STEPS):
        positions, rotations = _skeleton.body_poses(qpos)
        # The feet stay put, so the centre of mass follows the pelvis by only about four fifths.
        shift = (centre_of_mass - _skeleton.centre_of_mass(positions, rotations)[:, :2]) / 0.8
        qpos[:, :2] += shift
        positions[..., :2] += shift[:, None]
        qpos[:, 7:19] += _newton_step(positions, rotations, foot_positions, foot_rotations)
    return qpos


def _quaternions(rotations: Floats) -> Floats:
    """wxyz quaternions of rotations that are not near a half turn."""
    w = np.sqrt(1 + np.einsum("tii->t", rotations))[:, None] / 2
    skew = rotations - rotations.transpose(0, 2, 1)
    return np.hstack([w, skew[:, (2, 0, 1), (1, 2, 0)] / (4 * w)])


def _newton_step(positions: Floats, rotations: Floats, foot_positions: Floats, foot_rotations: Floats) -> Floats:
    """The change in the twelve leg angles that takes both feet toward their places."""
    joints = positions[:, 1:13].reshape(-1, 2, 6, 3)
    axes = np.einsum("tjab,jb->tja", rotations[:, 1:13], _robot.JOINT_AXES[:12]).reshape(joints.shape)
    jacobian = np.concatenate([np.cross(axes, joints[:, :, -1:] - joints), axes], axis=-1).swapaxes(-1, -2)
    twist = np.cross(rotations[:, _robot.FEET], foot_rotations, axis=-2).sum(axis=-1) / 2
    error = np.concatenate([foot_positions - joints[:, :, -1], twist], axis=-1)
    change = np.linalg.solve(jacobian, error[..., None])[..., 0]
    # A long step could carry a knee through straight.
    change /= np.maximum(1, np.abs(change).max(axis=-1, keepdims=True) / 0.6)
    return change.reshape(-1, 12)
