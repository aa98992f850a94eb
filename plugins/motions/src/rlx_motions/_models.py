"""The skeletons of a MuJoCo model."""

from collections.abc import Sequence
from functools import partial

import mujoco
import numpy as np
from numpy.polynomial import Polynomial

from ._types import Floats, Skeleton

_JOINT = mujoco.mjtJoint
_QUATERNION = ("qw", "qx", "qy", "qz")
_PARTS = {int(_JOINT.mjJNT_FREE): ("x", "y", "z", *_QUATERNION), int(_JOINT.mjJNT_BALL): _QUATERNION}


def qpos_skeleton(model: mujoco.MjModel) -> Skeleton:
    """For any model: its motions are its whole qpos. If it floats, its files may also be in any published format."""
    names, ranges, quaternions = [], np.tile([-1e9, 1e9], (model.nq, 1)), []
    for index, kind in enumerate(model.jnt_type.tolist()):
        name = model.joint(index).name or ("root" if kind == _JOINT.mjJNT_FREE and not index else f"joint{index}")
        names += [f"{name}_{part}" for part in _PARTS.get(kind, ())] or [name]
        if kind in _PARTS:
            quaternions.append(len(names) - 4)
        elif model.jnt_limited[index]:
            ranges[len(names) - 1] = model.jnt_range[index]
    followers = model.eq_obj1id[model.eq_type == mujoco.mjtEq.mjEQ_JOINT]
    joints = np.setdiff1d(np.flatnonzero(model.jnt_type >= _JOINT.mjJNT_SLIDE.value), followers).tolist()
    floating = skeleton_of_model(model, joints) if joints and model.jnt_type[0] == _JOINT.mjJNT_FREE else None
    return Skeleton(
        base=None,
        joint_names=tuple(names),
        joint_axes=np.zeros((model.nq, 3)),
        joint_ranges=ranges,
        rest=model.qpos0,
        orders=floating.orders if floating else {"mujoco": tuple(range(model.nq))},
        quaternions=tuple(quaternions),
        endless=tuple(model.jnt_qposadr[(model.jnt_type == _JOINT.mjJNT_HINGE) & (model.jnt_limited == 0)]),
        floating=floating,
    )


def skeleton_of_model(
    model: mujoco.MjModel, joints: Sequence[int], feet: Sequence[int] = (), rest: Floats | None = None
) -> Skeleton:
    """The model's first joint is free. Its others, besides `joints`, follow one of those or stay as in the qpos `rest`.

    Without `feet`, any body at the end of a chain may be one.
    """
    rest, ids = model.qpos0 if rest is None else rest, list(joints)
    base = int(model.jnt_bodyid[0])
    bodies = np.flatnonzero(model.body_rootid == base).tolist()
    depths = np.zeros(model.nv + 1, int)
    for dof, parent in enumerate(model.dof_parentid):
        depths[dof] = depths[parent] + 1
    whole_states = partial(_whole_states, model, ids, rest)
    # A foot may be no more than a sphere on the shin.
    spheres = np.flatnonzero((model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE) & np.isin(model.geom_bodyid, bodies))

    def body_poses(qpos: Floats) -> tuple[Floats, Floats]:
        data, size = mujoco.MjData(model), len(bodies)
        positions, rotations = np.empty((len(qpos), size + len(spheres), 3)), np.empty((len(qpos), size, 9))
        for frame, state in enumerate(whole_states(np.pad(qpos, ((0, 0), (0, 6 + len(ids)))))):
            data.qpos[:] = state[: model.nq]
            mujoco.mj_kinematics(model, data)
            positions[frame, :size], positions[frame, size:] = data.xpos[bodies], data.geom_xpos[spheres]
            rotations[frame] = data.xmat[bodies]
        return positions, rotations.reshape(len(qpos), size, 3, 3)

    return Skeleton(
        joint_names=tuple(model.joint(joint).name or f"joint{joint}" for joint in ids),
        joint_axes=model.jnt_axis[ids],
        joint_ranges=np.where(model.jnt_limited[ids, None], model.jnt_range[ids], (-1e9, 1e9)),
        rest=rest[model.jnt_qposadr[ids]],
        orders={
            "mujoco": tuple(range(len(ids))),
            "isaac": tuple(np.argsort(depths[model.jnt_dofadr[ids]], kind="stable").tolist()),
        },
        link_names=tuple(model.body(body).name for body in bodies),
        body_poses=body_poses,
        feet=tuple(map(bodies.index, feet or np.setdiff1d(bodies, model.body_parentid))),
        whole_states=whole_states,
    )


def _whole_states(model: mujoco.MjModel, joints: list[int], rest: Floats, states: Floats) -> Floats:
    whole = np.tile(np.r_[rest, np.zeros(model.nv)], (len(states), 1))
    angle, rate = model.jnt_qposadr, model.nq + model.jnt_dofadr
    whole[:, np.r_[:7, angle[joints], model.nq : model.nq + 6, rate[joints]]] = states
    for index in np.flatnonzero(model.eq_type == mujoco.mjtEq.mjEQ_JOINT):
        follower, leader, curve = model.eq_obj1id[index], model.eq_obj2id[index], Polynomial(model.eq_data[index, :5])
        if leader >= 0 and follower not in joints:
            led = whole[:, angle[leader]] - model.qpos0[angle[leader]]
            whole[:, angle[follower]] = model.qpos0[angle[follower]] + curve(led)
            whole[:, rate[follower]] = curve.deriv()(led) * whole[:, rate[leader]]
    return whole.astype(states.dtype)
