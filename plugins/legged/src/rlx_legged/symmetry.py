"""What an agent may know of the robot: its limbs, and how its observations and actions look in a mirror."""

from collections.abc import Sequence

import numpy as np

from rlx_legged.observations import HISTORY_STEPS, group_sizes, layouts
from rlx_legged.robot import Robot
from rlx_legged.settings import TaskSettings
from rlx_protocols import LeggedSpec, Mirror

_OF_JOINTS = ("joint_angles", "joint_velocities", "last_action", "pd_targets")


def legged_spec(robot: Robot, settings: TaskSettings) -> LeggedSpec:
    mirrors = _group_mirrors(robot) or {
        name: Mirror(tuple(range(size)), (1,) * size) for name, size in group_sizes(robot).items()
    }
    return LeggedSpec(
        legs=robot.legs,
        limbs=robot.limbs,
        stride_rate=settings.stride_rate,
        reach=tuple(robot.reach.tolist()),
        joints={name: _joints_of(robot, name) for name in settings.groups},
        action_mirror=mirrors["last_action"],
        mirrors={name: mirrors[name] for name in settings.groups if name in mirrors},
        physics_mirror=_physics_mirror(robot),
    )


def _physics_mirror(robot: Robot) -> Mirror | None:
    """None if there are passive joints, or if opposite joints count from different zeros."""
    if robot.symmetry is None or robot.qpos_size != 7 + robot.joints:
        return None
    joints, nominal = robot.symmetry.joints, robot.standing_qpos[7:]
    if not np.allclose(nominal[list(joints.order)] * joints.signs, nominal, atol=1e-3):
        return None
    place, motion = (Mirror(tuple(range(len(s))), s) for s in ((1, -1, 1, 1, -1, 1, -1), (1, -1, 1, -1, 1, -1)))
    return Mirror.joined(place, joints, motion, joints)


def _joints_of(robot: Robot, group: str) -> tuple[int | None, ...]:
    joints: list[int | None] = []
    for part in layouts(robot)[group]:
        joints += range(part["size"]) if part["quantity"] in _OF_JOINTS else [None] * part["size"]
    return tuple(joints)


def _group_mirrors(robot: Robot) -> dict[str, Mirror] | None:
    """None unless the robot and its gait are symmetric."""
    if robot.symmetry is None:
        return None
    joints, feet, bodies = robot.symmetry.joints, robot.symmetry.feet, robot.symmetry.bodies
    # In a mirror, the other set of feet is lifting, or in a bound the same.
    turns = {1 if (foot in robot.first_feet) == (other in robot.first_feet) else -1 for foot, other in enumerate(feet)}
    if len(turns) > 1:
        return None
    turn = turns.pop()
    number, vector, spin = (Mirror(tuple(range(len(s))), s) for s in ((1,), (1, -1, 1), (-1, 1, -1)))
    history = (part for part in (joints, spin, joints, joints, vector) for _ in range(HISTORY_STEPS))
    mirrors = {
        "state": Mirror.joined(joints, joints, vector, spin),
        "last_action": joints,
        "history_actor": Mirror.joined(*history),
        "pose": Mirror.joined(joints, vector, number),
        "root_velocity": Mirror.joined(vector, spin),
        "clock": Mirror((0, 1), (turn, turn)),
        "foot_lift": Mirror((0,), (turn,)),
        "gait": Mirror(tuple(range(9)), (1, -1, -1, turn, turn, -turn, 1, 1, 1)),
        "pd_targets": joints,
        "foot_load": _each((0, 1)[::turn], number),
        "balance": Mirror.joined(_each(feet, vector), _each(feet, vector), vector, vector, _each(feet, number), number),
    }
    if bodies:
        mirrors["privileged_state"] = Mirror.joined(
            number,
            _each([body - 1 for body in bodies[1:]], vector),
            *(_each(bodies, part) for part in (Mirror.joined(vector, vector), vector, spin)),
        )
    return mirrors


def _each(opposites: Sequence[int], part: Mirror) -> Mirror:
    """Of a row that holds `part` for each of several bodies."""
    order = tuple(body * len(part.order) + index for body in opposites for index in part.order)
    return Mirror(order, part.signs * len(opposites))
