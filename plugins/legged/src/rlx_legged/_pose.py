"""Guesses how a robot stands: which way is up, and its joint angles."""

import mujoco
import numpy as np

import rlx
from rlx_legged.anatomy import Anatomy

_NEARLY_IN_RANGE = 0.2
_STRAIGHT = 0.97
"""The share of its full length beyond which a leg counts as straight."""


def pose_in_range(model: mujoco.MjModel, joints: list[int]) -> rlx.Array:
    """The keyframe, or else the model's own pose. A joint that is far out of range there goes to its middle."""
    qpos = np.r_[0, 0, 0, 1, 0, 0, 0, (model.key_qpos[0] if model.nkey else model.qpos0)[7:]]
    for joint in joints:
        (low, high), column = model.jnt_range[joint], model.jnt_qposadr[joint]
        if model.jnt_limited[joint] and not low <= qpos[column] <= high:
            bend = qpos[column].clip(low, high) - qpos[column]
            _bend(model, joints, qpos, joint, bend if abs(bend) < _NEARLY_IN_RANGE else (low + high) / 2 - qpos[column])
    return qpos


def _bend(model: mujoco.MjModel, joints: list[int], qpos: rlx.Array, knee: int, angle: float) -> None:
    """Also turns a parallel hip back by half, which keeps the foot under it."""
    qpos[model.jnt_qposadr[knee]] += angle
    hip = model.dof_jntid[model.dof_parentid[model.jnt_dofadr[knee]]]
    if hip in joints and abs(alike := model.jnt_axis[hip] @ model.jnt_axis[knee]) > 0.98:
        turned = qpos[model.jnt_qposadr[hip]] - alike * angle / 2
        qpos[model.jnt_qposadr[hip]] = turned.clip(*model.jnt_range[hip]) if model.jnt_limited[hip] else turned


def with_bent_knees(anatomy: Anatomy, feet: list[int], unset: list[int]) -> rlx.Array:
    """Bends each straight knee that could fold either way: forward on a biped, and else backward."""
    model, data, qpos = anatomy.model, anatomy.data, anatomy.data.qpos.copy()
    for leg, sole in zip(anatomy.legs(feet), anatomy.soles(feet)[0], strict=True):
        pitches = [joint for joint in leg if abs(data.xaxis[joint, 1]) > 0.98]
        if len(pitches) >= 2 and set(pitches[:2]) <= set(unset) and not anatomy.kinematics.passive.size:
            hip, knee = data.xanchor[pitches[:2], ::2]
            thigh, shin, whole = np.linalg.norm([knee - hip, sole[::2] - knee, sole[::2] - hip], axis=1)
            room = abs(model.jnt_range[pitches[1]] - qpos[model.jnt_qposadr[pitches[1]]]).min()
            if whole > _STRAIGHT * (thigh + shin) and (room > 1.2 or not model.jnt_limited[pitches[1]]):
                angle = np.sign(data.xaxis[pitches[1], 1]) * (0.8 if len(feet) <= 2 else -1.2)
                _bend(model, anatomy.joints, qpos, pitches[1], angle)
    return qpos


def with_level_soles(anatomy: Anatomy, feet: list[int], unset: list[int]) -> rlx.Array:
    """Turns the ankles until each flat foot lies on the floor."""
    data, qpos = anatomy.data, anatomy.data.qpos.copy()
    normals = {foot: normal for foot in feet if (normal := anatomy.sole_normal(foot)) is not None}
    joints = sorted({joint for leg in anatomy.legs(list(normals)) for joint in leg} & set(unset))
    if not joints or min(normal[2] for normal in normals.values()) > np.cos(np.radians(1)):
        return qpos
    ankles = anatomy.model.body_weldid[list(normals)].tolist()
    places = data.xpos[ankles]
    in_foot = np.einsum("fij,fi->fj", data.xmat[ankles].reshape(-1, 3, 3), list(normals.values()))

    def errors() -> rlx.Array:
        now = np.einsum("fij,fj->fi", data.xmat[ankles].reshape(-1, 3, 3), in_foot)
        return np.c_[places - data.xpos[ankles], np.cross(now, (0, 0, 1))]

    anatomy.kinematics.reach(joints, ankles, errors, np.repeat([30 / anatomy.height, 1], 3), qpos, steps=30)
    return data.qpos.copy()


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
    # Toes point forward.
    lowest = 1 + (data.xanchor[1:, down] * hang[down]).argmax()
    toes = data.subtree_com[model.jnt_bodyid[lowest]] - data.xanchor[lowest]
    return "-" * bool(toes[ahead] < -0.1 * abs(toes[down])) + forward, up
