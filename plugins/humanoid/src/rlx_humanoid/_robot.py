"""The joints, bodies and drives of the Unitree G1. Arrays have one entry per joint, in the order of `JOINT_NAMES`.

Ranges are Unitree's (see NOTICE). Gains, action scales and speed limits are those of BFM-Zero (arXiv 2511.04131).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlx_legged import Gains as Gains


class _Joint(NamedTuple):
    axis: str
    low: float
    high: float
    nominal: float
    torque_limit: float
    armature: float
    speed_limit: float


_LEG = {
    "hip_pitch": _Joint("y", -2.5307, 2.8798, -0.1, 139, 0.025101925, 32),
    "hip_roll": _Joint("x", -0.5236, 2.9671, 0, 139, 0.025101925, 32),
    "hip_yaw": _Joint("z", -2.7576, 2.7576, 0, 88, 0.01017752, 32),
    "knee": _Joint("y", -0.087267, 2.8798, 0.3, 139, 0.025101925, 20),
    "ankle_pitch": _Joint("y", -0.87267, 0.5236, -0.2, 50, 0.00721945, 37),
    "ankle_roll": _Joint("x", -0.2618, 0.2618, 0, 50, 0.00721945, 37),
}
_WAIST = {
    "waist_yaw": _Joint("z", -2.618, 2.618, 0, 88, 0.01017752, 32),
    "waist_roll": _Joint("x", -0.52, 0.52, 0, 50, 0.00721945, 37),
    "waist_pitch": _Joint("y", -0.52, 0.52, 0, 50, 0.00721945, 37),
}
_ARM = {
    "shoulder_pitch": _Joint("y", -3.0892, 2.6704, 0, 25, 0.003609725, 37),
    "shoulder_roll": _Joint("x", -1.5882, 2.2515, 0, 25, 0.003609725, 37),
    "shoulder_yaw": _Joint("z", -2.618, 2.618, 0, 25, 0.003609725, 37),
    "elbow": _Joint("y", -1.0472, 2.0944, 0, 25, 0.003609725, 37),
    "wrist_roll": _Joint("x", -1.972222, 1.972222, 0, 25, 0.003609725, 37),
    "wrist_pitch": _Joint("y", -1.61443, 1.61443, 0, 5, 0.00425, 22),
    "wrist_yaw": _Joint("z", -1.61443, 1.61443, 0, 5, 0.00425, 22),
}


def _both_sides(limb: dict[str, _Joint]) -> dict[str, _Joint]:
    left = {f"left_{name}": joint for name, joint in limb.items()}
    right = {
        f"right_{name}": joint if joint.axis == "y" else joint._replace(low=-joint.high, high=-joint.low)
        for name, joint in limb.items()
    }
    return left | right


def _constant(values: Any) -> NDArray[np.float64]:
    array = np.array(values, dtype=np.float64)
    array.flags.writeable = False
    return array


_JOINTS = _both_sides(_LEG) | _WAIST | _both_sides(_ARM)

JOINT_NAMES = tuple(f"{name}_joint" for name in _JOINTS)
"""Left leg, right leg, waist, left arm, right arm."""
JOINT_AXES = _constant([np.eye(3)["xyz".index(joint.axis)] for joint in _JOINTS.values()])
"""Unit vectors in each link's own frame, shape (29, 3)."""
JOINT_RANGES = _constant([(joint.low, joint.high) for joint in _JOINTS.values()])
"""Radians, shape (29, 2)."""
NOMINAL_POSE = _constant([joint.nominal for joint in _JOINTS.values()])
ARMATURE = _constant([joint.armature for joint in _JOINTS.values()])
SPEED_LIMITS = _constant([joint.speed_limit for joint in _JOINTS.values()])
"""Of the real motors, in rad/s. The simulation does not enforce them."""

LINK_NAMES = ("pelvis", *("torso_link" if name == "waist_pitch" else f"{name}_link" for name in _JOINTS))
"""The pelvis, then the link that each joint moves."""
BODY_NAMES = (*LINK_NAMES, "head")
"""The links and a virtual head, which is fixed `HEAD_HEIGHT` up the torso's z axis."""
HEAD_HEIGHT = 0.35
TORSO = LINK_NAMES.index("torso_link")
FEET = (LINK_NAMES.index("left_ankle_roll_link"), LINK_NAMES.index("right_ankle_roll_link"))

NUM_JOINTS = len(JOINT_NAMES)
QPOS_SIZE = 7 + NUM_JOINTS
QVEL_SIZE = 6 + NUM_JOINTS
PHYSICS_SIZE = QPOS_SIZE + QVEL_SIZE
ANGLES = slice(7, QPOS_SIZE)


def _gain_sets() -> dict[str, Gains]:
    # Each rotor alone is a 10 Hz oscillator with a damping ratio of 2.
    frequency = 20 * np.pi
    kp, kd = ARMATURE * frequency**2, 4 * ARMATURE * frequency
    limit = _constant([joint.torque_limit for joint in _JOINTS.values()])
    waist = np.array([name in _WAIST for name in _JOINTS])
    strong_hip = np.array([name.endswith(("hip_pitch", "hip_roll")) for name in _JOINTS])
    return {
        "hard_waist": Gains(_constant(np.where(waist, 300, kp)), _constant(np.where(waist, 5, kd)), limit),
        "soft_waist": Gains(_constant(kp), _constant(kd), _constant(np.where(strong_hip, 88, limit))),
    }


GAINS = _gain_sets()
