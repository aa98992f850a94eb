"""Turns a maker's file into the spec of one robot with a free base, or says why it cannot be used."""

import re
from pathlib import Path

import mujoco
import numpy as np

import rlx
from rlx_legged._model import FLOOR_BIT, remove_additions
from rlx_world import compile_spec, is_urdf, load_spec

_OBJECT, _JOINT = mujoco.mjtObj, mujoco.mjtJoint
_SIZES = {_JOINT.mjJNT_FREE: (7, 6), _JOINT.mjJNT_BALL: (4, 3), _JOINT.mjJNT_SLIDE: (1, 1), _JOINT.mjJNT_HINGE: (1, 1)}
"""The numbers that a joint has in qpos and in qvel."""
_KEYFRAMES = ("home", "stand", "standing", "default")
_IGNORED_XML = re.compile(r"<!--.*?-->|<gazebo\b[^>]*(?<!/)>.*?</gazebo>", re.S)
_XACRO = re.compile(r"<xacro:(?!property\b)[\w-]+|\$\{[^}]*\}")
_PLACEHOLDER_KG = 0.01


def load_robot(path: str, repair: bool, notices: list[str]) -> mujoco.MjSpec:
    """Every body and joint has a name, and the only keyframe, if there is one, is the standing pose."""
    file = Path(path).expanduser()
    is_checked_urdf = repair and file.is_file() and is_urdf(file)
    if is_checked_urdf and (found := _XACRO.search(_IGNORED_XML.sub("", rlx.decode_text(file.read_bytes())))):
        raise ValueError(f"it has xacro macros, such as {found[0]}. Expand them: `xacro {file.name} > robot.urdf`")
    spec = load_spec(file)
    remove_additions(spec)
    for kind, items in (("body", spec.bodies), ("joint", spec.joints)):
        for index, item in enumerate(items):
            item.name = item.name or f"{kind}{index}"
    *others, base = sorted(spec.worldbody.bodies, key=lambda body: len(_parts(body))) or [spec.worldbody]
    if len(_parts(base)) == 1:
        raise ValueError("it has no robot with legs")
    pose = _take_keyframe(spec)
    if not repair and (others or not base.joints):
        pose = {}
    if props := [body.name for body in others if any(geom.type != mujoco.mjtGeom.mjGEOM_PLANE for geom in body.geoms)]:
        notices.append(f"{path}: {', '.join(props)} is left out. Only geoms of the worldbody stay beside the robot")
    for item in (*spec.sensors, *others):
        spec.delete(item)
    _drop_pairs_with_absent_geoms(spec)
    _free(spec, root_chain(base) if repair else [base])
    if pose:
        spec.add_key(qpos=np.concatenate([(0, 0, 0, 1, 0, 0, 0), *(pose[each.name] for each in spec.joints[1:])]))
    # Feet are often fixed links, and makers' files have links without mass or with impossible inertias.
    spec.compiler.fusestatic, spec.compiler.balanceinertia = False, True
    spec.compiler.boundmass = max(spec.compiler.boundmass, 1e-6)
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, 1e-10)
    if mended := [body.name for body in spec.bodies if _mend_inertia(body)]:
        notices.append(f"{path}: the inertia of {', '.join(mended)} is impossible, so a similar one is used")
    if is_checked_urdf:
        _keep_stated_masses(spec, path, notices)
    return spec


def root_chain(base: mujoco.MjsBody) -> list[mujoco.MjsBody]:
    """From the root to the trunk, through any placeholders such as `base_footprint` or `odom`."""
    children = [child for child in base.bodies if any(part.joints for part in _parts(child))]
    if base.mass > _PLACEHOLDER_KG or len(children) != 1 or any(geom.contype for geom in base.geoms):
        return [base]
    return [base, *root_chain(children[0])]


def lock_joints(spec: mujoco.MjSpec, names: list[str]) -> None:
    """Deletes joints, with their actuators and their couplings."""
    pose = _take_keyframe(spec)
    for item in (
        *(each for each in spec.actuators if each.trntype == mujoco.mjtTrn.mjTRN_JOINT and each.target in names),
        *(each for each in spec.equalities if each.type == mujoco.mjtEq.mjEQ_JOINT and each.name1 in names),
        *map(spec.joint, names),
    ):
        spec.delete(item)
    if pose:
        spec.add_key(qpos=np.concatenate([pose[joint.name] for joint in spec.joints]))


def move_base_frame(spec: mujoco.MjSpec, model: mujoco.MjModel, origin: rlx.Array, axes: rlx.Array) -> None:
    """Gives the base another frame, and moves none of its parts. The rows of `axes` are the new x, y and z."""
    base, compiled, turn = spec.worldbody.first_body(), model.body(1), np.zeros(4)
    mujoco.mju_mat2Quat(turn, axes.ravel())
    parts = [*base.geoms, *base.sites, *base.bodies, *base.cameras, *base.lights, *base.frames]
    frame = base.add_frame(pos=-axes @ origin, quat=turn)
    for part in parts:
        if part.frame is None:
            part.set_frame(frame)
    for equality in spec.equalities:
        if equality.type == mujoco.mjtEq.mjEQ_CONNECT and equality.name1 == base.name:
            equality.data[:3] = axes @ (equality.data[:3] - origin)
    base.explicitinertial, base.fullinertia[0] = True, np.nan
    base.mass, base.inertia, base.ipos = compiled.mass[0], compiled.inertia, axes @ (compiled.ipos - origin)
    mujoco.mju_mulQuat(base.iquat, turn, compiled.iquat)


def _parts(body: mujoco.MjsBody) -> list[mujoco.MjsBody]:
    return [body, *body.find_all(_OBJECT.mjOBJ_BODY)]


def _take_keyframe(spec: mujoco.MjSpec) -> dict[str, rlx.Array]:
    """Deletes the keyframes, which fit only the file's own joints. Gives the standing one's values by joint."""
    ends = np.cumsum([_SIZES[joint.type][0] for joint in spec.joints], dtype=int)
    keys = sorted(spec.keys, key=lambda key: key.name not in _KEYFRAMES)
    qpos = np.array(keys[0].qpos if keys else ())
    for key in keys:
        spec.delete(key)
    if len(qpos) not in ends[-1:]:
        return {}
    return dict(zip((joint.name for joint in spec.joints), np.split(qpos, ends[:-1]), strict=True))


def _drop_pairs_with_absent_geoms(spec: mujoco.MjSpec) -> None:
    """The absent one is a floor in another file, so the other goes on colliding with the floor."""
    geoms = {geom.name: geom for geom in spec.geoms}
    for pair in list(spec.pairs):
        if not geoms.keys() >= (names := {pair.geomname1, pair.geomname2}):
            for name in names & geoms.keys():
                geoms[name].conaffinity |= FLOOR_BIT
            spec.delete(pair)


def _free(spec: mujoco.MjSpec, chain: list[mujoco.MjsBody]) -> None:
    """Joints that give the trunk six degrees of freedom in any way become one free joint on the root."""
    joints = [joint for body in chain for joint in body.joints]
    if sum(_SIZES[joint.type][1] for joint in joints) not in (0, 6):
        raise ValueError("its base has joints other than a free one; env `mujoco` takes any model")
    if [joint.type for joint in chain[0].joints] != [_JOINT.mjJNT_FREE]:
        lock_joints(spec, [joint.name for joint in joints])
        chain[0].add_freejoint(name="rlx_base")


def _mend_inertia(body: mujoco.MjsBody) -> bool:
    """Whether no solid has this inertia. MuJoCo evens out positive moments, and this drops products that are not."""
    xx, yy, zz, xy, xz, yz = body.fullinertia
    if np.isnan(xx):
        moments = np.sort(body.inertia)
    elif (moments := np.linalg.eigvalsh([(xx, xy, xz), (xy, yy, yz), (xz, yz, zz)]))[0] < mujoco.mjMINVAL:
        body.fullinertia[0], body.inertia = np.nan, np.abs([xx, yy, zz])
    return bool(moments[0] + moments[1] < 0.999 * moments[2] or moments[0] < 0)


def _keep_stated_masses(spec: mujoco.MjSpec, path: str, notices: list[str]) -> None:
    """A URDF link without <inertial> has no mass, whereas MuJoCo would fill its shapes with water."""
    unstated = [body for body in spec.bodies[1:] if not body.mass and any(geom.contype for geom in body.geoms)]
    for body in unstated:
        for geom in body.geoms:
            geom.density = 0
    model = compile_spec(spec, path, notices)
    rigid_masses = np.bincount(model.body_weldid, model.body_mass)[model.body_weldid]
    least = max(1e-4, 1e-3 * model.body_mass.sum())
    if massless := [body.name for body in unstated if rigid_masses[model.body(body.name).id] < least]:
        raise ValueError(f"it gives no mass for {', '.join(massless)}. Add an <inertial> element to each")
