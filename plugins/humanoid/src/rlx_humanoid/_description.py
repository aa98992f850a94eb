"""The G1 as the data that the legged task and the motion readers take."""

from functools import cache
from itertools import zip_longest

import numpy as np

from rlx_humanoid import _robot
from rlx_humanoid._skeleton import SOLE_DEPTH, body_poses
from rlx_legged import Robot, Sole, Symmetry
from rlx_motions import Skeleton
from rlx_protocols import Mirror

_CHAINS = (range(6), range(6, 12), range(12, 22), (None, None, None, *range(22, 29)))
"""The joints by their depth in the tree. The right arm shares the waist with the left."""
_BREADTH_FIRST = tuple(joint for level in zip_longest(*_CHAINS) for joint in level if joint is not None)

SKELETON = Skeleton(
    name="the G1",
    base="pelvis",
    joint_names=_robot.JOINT_NAMES,
    joint_axes=_robot.JOINT_AXES,
    joint_ranges=_robot.JOINT_RANGES,
    rest=np.zeros(_robot.NUM_JOINTS),
    orders={"mujoco": tuple(range(29)), "isaac": _BREADTH_FIRST},
    subsets={"no_wrists": (*range(19), *range(22, 26)), "unitree": (*range(13), *range(15, 20), *range(22, 27))},
    lookalikes={19: "Unitree's H1", 27: "Unitree's H1-2"},
    link_names=_robot.LINK_NAMES,
    body_poses=body_poses,
    feet=_robot.FEET,
    sole_depth=SOLE_DEPTH,
    has_flat_feet=True,
)


@cache
def described(gains: str = "hard_waist") -> Robot:
    feet = tuple(_robot.LINK_NAMES[foot] for foot in _robot.FEET)
    # A reflection in the x-z plane keeps turns about y, and reverses the others.
    joints = Mirror(_opposites(_robot.JOINT_NAMES), tuple(np.where(_robot.JOINT_AXES[:, 1], 1.0, -1.0).tolist()))
    return Robot(
        skeleton=SKELETON,
        gains=_robot.GAINS[gains],
        armature=_robot.ARMATURE,
        speed_limits=_robot.SPEED_LIMITS,
        standing_qpos=np.r_[0, 0, 0.8, 1, 0, 0, 0, _robot.NOMINAL_POSE],
        qvel_size=_robot.QVEL_SIZE,
        angles=_robot.ANGLES,
        rates=slice(_robot.QPOS_SIZE + 6, None),
        links=_robot.LINK_NAMES,
        torso="torso_link",
        heaviest="torso_link",
        torso_up=(0.073, 0, 1),
        head_height=_robot.HEAD_HEIGHT,
        feet=feet,
        soles=feet,
        sole=Sole(heel=-0.05, middle=0.035, toe=0.12, depth=SOLE_DEPTH),
        first_feet=(0,),
        no_touch=tuple(name for name in _robot.LINK_NAMES if name == "pelvis" or "hip" in name or "shoulder" in name),
        legs=tuple(range(12)),
        limbs=(tuple(range(15, 22)), tuple(range(22, 29))),
        ankle_rolls=(5, 11),
        symmetry=Symmetry(joints, (1, 0), _opposites(_robot.BODY_NAMES)),
    )


def _opposites(names: tuple[str, ...]) -> tuple[int, ...]:
    other_side = {"left": "right", "right": "left"}
    return tuple(names.index("_".join(other_side.get(word, word) for word in name.split("_"))) for name in names)
