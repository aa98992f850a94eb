"""Guesses how a robot stands: which way is up, and its joint angles."""

import mujoco
import numpy as np

import rlx
from rlx_legged._anatomy import Anatomy
from rlx_legged._rotations import from_quaternions

_NEARLY_IN_RANGE = 0.2
_STRAIGHT, _FOLDED = 0.97, 0.7
"""Shares of a leg's full length."""


def pose_in_range(model: mujoco.MjModel, joints: list[int]) -> rlx.Array:
    """The keyframe, or else the model's own pose. A joint that is far out of range there goes to its middle."""
    qpos = np.r_[0, 0, 0, 1, 0, 0, 0, (model.key_qpos[0] if model.nkey else model.qpos0)[7:]]
    unmoved = list(joints)
    for joint in joints:
        (low, high), angle = model.jnt_range[joint], qpos[model.jnt_qposadr[joint]]
        if model.jnt_limited[joint] and not low <= angle <= high:
            nearest = angle.clip(low, high)
            _bend(model, unmoved, qpos, joint, nearest if abs(nearest - angle) < _NEARLY_IN_RANGE else (low + high) / 2)
            unmoved.remove(joint)
    return qpos


def _bend(model: mujoco.MjModel, hips: list[int], qpos: rlx.Array, knee: int, angle: float) -> None:
    """Also turns a parallel joint above back by half, if it is one of `hips`. That keeps the foot under it."""
    change, hip = angle - qpos[model.jnt_qposadr[knee]], model.dof_jntid[model.dof_parentid[model.jnt_dofadr[knee]]]
    _turn(model, qpos, knee, change)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    if hip in hips and abs(alike := data.xaxis[hip] @ data.xaxis[knee]) > 0.98:
        _turn(model, qpos, hip, -np.sign(alike) * change / 2)


def _turn(model: mujoco.MjModel, qpos: rlx.Array, joint: int, change: float) -> None:
    turned = qpos[model.jnt_qposadr[joint]] + change
    qpos[model.jnt_qposadr[joint]] = turned.clip(*model.jnt_range[joint]) if model.jnt_limited[joint] else turned


def with_usable_knees(anatomy: Anatomy, feet: list[int], unset: list[int]) -> rlx.Array:
    """Opens a knee that is folded to its limit, and bends a straight one that could fold either way."""
    model, data, qpos = anatomy.model, anatomy.data, anatomy.data.qpos.copy()
    for leg, sole in zip(anatomy.legs(feet), anatomy.soles(feet)[0], strict=True):
        pitches = [joint for joint in leg if abs(data.xaxis[joint, 1]) > 0.98][:2]
        if len(pitches) == 2 and set(pitches) <= set(unset) and not anatomy.kinematics.passive.size:
            (top, middle), knee = data.xanchor[pitches, ::2], pitches[1]
            thigh, shin, whole = np.linalg.norm([middle - top, sole[::2] - middle, sole[::2] - top], axis=1)
            angle = qpos[model.jnt_qposadr[knee]]
            room = abs(model.jnt_range[knee] - angle).min() if model.jnt_limited[knee] else np.inf
            if whole < _FOLDED * (thigh + shin) and room < 0.1:
                _bend(model, unset, qpos, knee, model.jnt_range[knee].mean())
            elif whole > _STRAIGHT * (thigh + shin) and room > 1.2:
                # It bends further as it leans. If it does not, a biped's knees point forward and a dog's backward.
                lean = (middle - top)[0] / thigh - (sole[0] - middle[0]) / shin
                is_forward, bend = lean > 0 if abs(lean) > 0.1 else len(feet) <= 2, 0.8 if len(feet) <= 2 else 1.2
                _bend(model, unset, qpos, knee, angle + data.xaxis[knee, 1].round() * (bend if is_forward else -bend))
    return qpos


def with_feet_underneath(anatomy: Anatomy, feet: list[int], unset: list[int]) -> rlx.Array:
    """Swings the legs from their hips, if the feet are far ahead of the centre of mass or behind it."""
    model, data, qpos = anatomy.model, anatomy.data, anatomy.data.qpos.copy()
    ahead = anatomy.soles(feet)[0][:, 0].mean() - data.subtree_com[1, 0]
    for leg in anatomy.legs(feet) if abs(ahead) > 0.15 * anatomy.height else ():
        if (hip := next((joint for joint in leg if abs(data.xaxis[joint, 1]) > 0.98), 0)) in unset:
            _turn(model, qpos, hip, data.xaxis[hip, 1] * np.arctan2(ahead, anatomy.height + data.xanchor[hip, 2]))
    return qpos


def with_level_soles(anatomy: Anatomy, feet: list[int], unset: list[int]) -> rlx.Array:
    """Turns the ankles until each flat foot lies on the floor. A keyframe that is nearly level stays as it is."""
    model, data, qpos = anatomy.model, anatomy.data, anatomy.data.qpos.copy()
    normals = {foot: normal for foot in feet if (normal := anatomy.sole_normal(foot)) is not None}
    joints = sorted({joint for leg in anatomy.legs(list(normals)) for joint in leg} & set(unset))
    if not joints or min(normal[2] for normal in normals.values()) > np.cos(np.radians(5 if model.nkey else 1)):
        return qpos
    ankles, tilts = model.body_weldid[list(normals)].tolist(), np.zeros((len(normals), 4))
    for tilt, normal in zip(tilts, normals.values(), strict=True):
        mujoco.mju_quatZ2Vec(tilt, normal)
    places, level = data.xpos[ankles], from_quaternions(tilts).mT @ from_quaternions(data.xquat[ankles])

    def errors() -> rlx.Array:
        turns = np.cross(from_quaternions(data.xquat[ankles]), level, axis=1).sum(axis=2) / 2
        return np.c_[places - data.xpos[ankles], turns]

    anatomy.kinematics.reach(joints, ankles, errors, np.repeat([30 / anatomy.height, 1], 3), qpos, steps=30)
    return data.qpos.copy()


IMPROVEMENTS = (with_usable_knees, with_level_soles, with_feet_underneath, with_level_soles)
"""Each gives a better qpos, by changing only the joints whose angles the user left unset."""


def guess_axes(model: mujoco.MjModel, data: mujoco.MjData) -> tuple[str, str]:
    """The base's forward and upward axes, from the plane of symmetry and from the way in which the limbs point."""
    bodies = model.jnt_bodyid[1:]
    points = np.r_[data.xanchor[1:], data.xipos[bodies]]
    points, size = points - points.mean(axis=0), np.ptp(points, axis=0).max()
    hips = data.xanchor[1:][model.body_weldid[model.body_parentid[bodies]] == 1]

    def is_mirror(axis: int) -> bool:
        is_aside = abs(points[:, axis]) > 0.03 * size
        images = points[is_aside] * (1 - 2 * np.eye(3)[axis])
        matched = np.linalg.norm(images[:, None] - points, axis=2).min(axis=1) < 0.03 * size
        return bool(matched.sum() > 0.6 * len(points))

    # A quadruped can be symmetric from front to back too, but it is longer than it is wide.
    widths = np.ptp(hips, axis=0) * (1, 0.7, 1)
    side = min(filter(is_mirror, (1, 0, 2)), key=lambda axis: widths[axis] or (axis != 1), default=1)
    is_aside = abs(points[: len(bodies), side]) > 0.03 * size
    levers = (model.body_subtreemass[bodies, None] * (data.subtree_com[bodies] - data.xanchor[1:]))[is_aside]
    hang = levers.sum(axis=0) * (np.arange(3) != side)
    down = int(abs(hang).argmax())
    if side == 1 and (hang[2] <= -0.3 * abs(hang[down]) or abs(hang[down]) <= 0.3 * abs(levers).sum()):
        return "x", "z"
    ahead = 3 - side - down
    forward, up = "xyz"[ahead], "-" * bool(hang[down] > 0) + "xyz"[down]
    if side == 1:
        raise ValueError(
            f"its limbs point away from the base's {up} axis, and not down. If that axis is up, set "
            f"env.robot.axes=[{forward},{up}]. If z is up, set env.robot.pose, or env.robot.axes=[x,z]"
        )
    # Toes point forward. A long last link is a shin, which says nothing.
    lowest = 1 + (data.xanchor[1:, down] * hang[down]).argmax()
    toes = data.subtree_com[model.jnt_bodyid[lowest]] - data.xanchor[lowest]
    return "-" * bool(toes[ahead] < 0 and abs(toes[down]) < 0.05 * size) + forward, up
