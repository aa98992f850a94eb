"""The G1's limbs, and how its observations and actions look in a mirror."""

from collections.abc import Sequence

import numpy as np

import rlx
from rlx_humanoid import observations, robot
from rlx_humanoid.interface import layouts
from rlx_humanoid.settings import G1Settings

_OF_JOINTS = ("joint_angles", "joint_velocities", "last_action")


def legged_spec(settings: G1Settings) -> rlx.LeggedSpec:
    groups = settings.groups

    def joints(*words: str, side: str = "") -> tuple[int, ...]:
        named = enumerate(robot.JOINT_NAMES)
        return tuple(index for index, name in named if name.startswith(side) and any(word in name for word in words))

    mirrors = _group_mirrors()
    return rlx.LeggedSpec(
        legs=joints("hip", "knee", "ankle"),
        limbs=tuple(joints("shoulder", "elbow", "wrist", side=side) for side in ("left", "right")),
        stride_rate=settings.stride_rate,
        reach=tuple((robot.GAINS[settings.gains].target_scale * settings.action_scale).tolist()),
        joints={name: _joints_of(name) for name in groups},
        action_mirror=mirrors["last_action"],
        mirrors={name: mirrors[name] for name in groups},
    )


def _joints_of(group: str) -> tuple[int | None, ...]:
    joints: list[int | None] = []
    for part in layouts()[group]:
        joints += range(part["size"]) if part["quantity"] in _OF_JOINTS else [None] * part["size"]
    return tuple(joints)


def _group_mirrors() -> dict[str, rlx.Mirror]:
    # A reflection in the x-z plane keeps turns about y, and reverses the others.
    joints = rlx.Mirror(_opposites(robot.JOINT_NAMES), tuple(np.where(robot.JOINT_AXES[:, 1], 1.0, -1.0).tolist()))
    number, vector, spin = (rlx.Mirror(tuple(range(len(s))), s) for s in ((1,), (1, -1, 1), (-1, 1, -1)))
    feet, bodies = (1, 0), _opposites(robot.BODY_NAMES)
    history = (part for part in (joints, spin, joints, joints, vector) for _ in range(observations.HISTORY_STEPS))
    return {
        "state": _joined(joints, joints, vector, spin),
        "last_action": joints,
        "history_actor": _joined(*history),
        "privileged_state": _joined(
            number,
            _each([body - 1 for body in bodies[1:]], vector),
            *(_each(bodies, part) for part in (_joined(vector, vector), vector, spin)),
        ),
        "pose": _joined(joints, vector, number),
        "root_velocity": _joined(vector, spin),
        # In a mirror, the other foot is lifting.
        "clock": rlx.Mirror((0, 1), (-1, -1)),
        "foot_lift": rlx.Mirror((0,), (-1,)),
        "foot_load": _each(feet, number),
        "balance": _joined(_each(feet, vector), _each(feet, vector), vector, vector, _each(feet, number), number),
    }


def _opposites(names: Sequence[str]) -> tuple[int, ...]:
    other_side = {"left": "right", "right": "left"}
    return tuple(names.index("_".join(other_side.get(word, word) for word in name.split("_"))) for name in names)


def _joined(*parts: rlx.Mirror) -> rlx.Mirror:
    order: list[int] = []
    for part in parts:
        order += [len(order) + index for index in part.order]
    return rlx.Mirror(tuple(order), tuple(sign for part in parts for sign in part.signs))


def _each(opposites: Sequence[int], part: rlx.Mirror) -> rlx.Mirror:
    """Of a row that holds `part` for each of several bodies."""
    order = tuple(body * len(part.order) + index for body in opposites for index in part.order)
    return rlx.Mirror(order, part.signs * len(opposites))
