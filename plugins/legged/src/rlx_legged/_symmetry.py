"""What an agent may know of the robot: its limbs, and how its observations and actions look in a mirror."""

from collections.abc import Sequence

import numpy as np

from rlx_legged._observations import OF_JOINTS, layouts
from rlx_legged._robot import Robot
from rlx_legged.settings import TaskSettings
from rlx_protocols import LeggedSpec, Mirror


def _signs(*signs: int) -> Mirror:
    return Mirror(tuple(range(len(signs))), signs)


_NUMBER, _VECTOR, _SPIN = _signs(1), _signs(1, -1, 1), _signs(-1, 1, -1)


def legged_spec(robot: Robot, settings: TaskSettings) -> LeggedSpec:
    groups = layouts(robot)
    sizes = {part["quantity"]: part["size"] for parts in groups.values() for part in parts}
    mirrors = _quantity_mirrors(robot) or {name: _signs(*[1] * size) for name, size in sizes.items()}
    joints = {name: range(size) if name in OF_JOINTS else [None] * size for name, size in sizes.items()}
    quantities = {group: [part["quantity"] for part in groups[group]] for group in settings.groups}
    return LeggedSpec(
        legs=robot.legs,
        limbs=robot.limbs,
        stride_rate=settings.stride_rate,
        reach=tuple(robot.reach.tolist()),
        joints={group: tuple(each for name in names for each in joints[name]) for group, names in quantities.items()},
        action_mirror=mirrors["last_action"],
        mirrors={
            group: Mirror.joined(*(mirrors[name] for name in names))
            for group, names in quantities.items()
            if mirrors.keys() >= set(names)
        },
        physics_mirror=_physics_mirror(robot),
    )


def _physics_mirror(robot: Robot) -> Mirror | None:
    """None if there are passive joints, or if opposite joints count from different zeros."""
    if robot.symmetry is None or robot.qpos_size != 7 + robot.joints:
        return None
    joints, nominal = robot.symmetry.joints, robot.standing_qpos[7:]
    if not np.allclose(nominal[list(joints.order)] * joints.signs, nominal, atol=1e-3):
        return None
    return Mirror.joined(_VECTOR, _NUMBER, _SPIN, joints, _VECTOR, _SPIN, joints)


def _quantity_mirrors(robot: Robot) -> dict[str, Mirror]:
    """Empty unless the robot and its gait are symmetric."""
    if robot.symmetry is None:
        return {}
    feet, bodies = robot.symmetry.feet, robot.symmetry.bodies
    # In a mirror, the other set of feet is lifting, or in a bound the same.
    turn, *others = {1 if (foot in robot.first_feet) == (feet[foot] in robot.first_feet) else -1 for foot in feet}
    mirrors = {
        **dict.fromkeys(OF_JOINTS, robot.symmetry.joints),
        **dict.fromkeys(("height", "speed", "pitch"), _NUMBER),
        **dict.fromkeys(("gravity", "heading_velocity", "center_velocity", "capture_offset"), _VECTOR),
        **dict.fromkeys(("angular_velocity", "heading_angular_velocity"), _SPIN),
        **dict.fromkeys(("sole_positions", "sole_normals"), _each(feet, _VECTOR)),
        "centroidal_velocity": _signs(1, -1, -1),
        "clock": _signs(turn, turn),
        "foot_lift": _signs(turn),
        "foot_offset": _signs(turn, -turn),
        "foot_load": _each((0, 1)[::turn], _NUMBER),
        "foot_heights": _each(feet, _NUMBER),
    }
    if bodies:
        mirrors["body_positions"] = _each([body - 1 for body in bodies[1:]], _VECTOR)
        mirrors["body_axes"] = _each(bodies, Mirror.joined(_VECTOR, _VECTOR))
        mirrors["body_velocities"], mirrors["body_angular_velocities"] = _each(bodies, _VECTOR), _each(bodies, _SPIN)
    return {} if others else mirrors


def _each(opposites: Sequence[int], part: Mirror) -> Mirror:
    """Of a row that holds `part` for each of several bodies."""
    order = tuple(body * len(part.order) + index for body in opposites for index in part.order)
    return Mirror(order, part.signs * len(opposites))
