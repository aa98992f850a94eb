"""Puts the exported actuators into a model of the robot.

Unlike the env, it keeps the model's contacts, rotors and integrator, since their differences are what is tested.
"""

from pathlib import Path

import mujoco
import numpy as np

import rlx
from rlx_export._sim2sim.conditions import Conditions
from rlx_export._sim2sim.folder import Config
from rlx_legged import add_payload, add_terrain, remove_additions
from rlx_world import compile_spec, load_spec

_EVERY_BIT = 2**31 - 1


def scene_file(path: Path) -> Path:
    """A folder stands for its scene file, as in MuJoCo Menagerie."""
    scenes = (list(path.glob("scene.xml")) or list(path.glob("scene*.xml"))) if path.is_dir() else [path]
    if len(scenes) != 1:
        raise rlx.InputError(f"{path} is a folder with {len(scenes)} files named scene*.xml; name the model's file")
    return scenes[0]


def build_scene(file: Path, config: Config, conditions: Conditions) -> mujoco.MjModel:
    """Actuator `i` drives joint `i` of `joint_names`, and its control is the target angle."""
    spec = load_spec(file)
    # Makers' files have feet that are fixed links, links without mass, and impossible inertias.
    spec.compiler.fusestatic, spec.compiler.balanceinertia = False, True
    spec.compiler.boundmass = max(spec.compiler.boundmass, 1e-6)
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, 1e-10)
    spec.option.timestep = min(spec.option.timestep, config.timestep)
    off = mujoco.mjtDisableBit
    spec.option.disableflags &= ~(off.mjDSBL_SENSOR.value | off.mjDSBL_ACTUATION.value)
    for item in (*spec.sensors, *spec.keys, *spec.actuators):
        spec.delete(item)
    if config.payload or config.terrain.kind != "flat":
        remove_additions(spec)
    _check_names(spec, config, file)
    if not (base := spec.body(config.link_names[0])).joints:
        base.add_freejoint()
    if [joint.type for joint in base.joints] != [mujoco.mjtJoint.mjJNT_FREE]:
        raise rlx.InputError(f"{file}: the body {base.name} needs a free joint")
    _add_actuators(spec, config)
    if config.unsensed:
        _add_foot_sensors(spec, config)
    _add_floor(spec, config, conditions, file)
    # Without its meshes, a maker's model has only collision shapes, in groups that videos do not show.
    if all(geom.group >= 3 for geom in base.find_all(mujoco.mjtObj.mjOBJ_GEOM)):
        for geom in base.find_all(mujoco.mjtObj.mjOBJ_GEOM):
            geom.group = 0
    if conditions.payload:
        add_payload(spec, conditions.payload)
    model = compile_spec(spec, file)
    # A model's motors may be weaker than those of training.
    joints = model.actuator_trnid[:, 0]
    caps = np.where(model.jnt_actfrclimited[joints], np.abs(model.jnt_actfrcrange[joints]).min(axis=1), np.inf)
    model.actuator_forcerange[:] = np.minimum(config.torque_limit, caps)[:, None] * (-1, 1)
    return model


def state_columns(model: mujoco.MjModel, config: Config) -> tuple[rlx.Array, rlx.Array]:
    """Where this model's qpos and qvel have the numbers of a physics state of training."""
    root = model.body(config.link_names[0]).jntadr[0]
    joints = [root, *(model.joint(name).id for name in config.state_joints or config.joint_names)]
    positions = [model.jnt_qposadr[joint] + np.arange(len(model.joint(joint).qpos0)) for joint in joints]
    return np.concatenate(positions), np.concatenate([np.flatnonzero(model.dof_jntid == joint) for joint in joints])


def _check_names(spec: mujoco.MjSpec, config: Config, file: Path) -> None:
    feet = [name.removesuffix("/sole") for name in config.feet["links"]]
    links = [*config.link_names, *feet] if config.unsensed else config.link_names[:1]
    joints = dict.fromkeys([*config.joint_names, *(config.state_joints or ())])
    missing = [f"the joint {name}" for name in joints if spec.joint(name) is None]
    missing += [f"the body {name}" for name in dict.fromkeys(links) if spec.body(name) is None]
    if missing:
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise rlx.InputError(f"{file} lacks {missing[0]}{more}; the policy finds its joints and links by name")


def _add_actuators(spec: mujoco.MjSpec, config: Config) -> None:
    for index, name in enumerate(config.joint_names):
        joint = spec.joint(name)
        # A model with no rotors, as from URDF, is unstable under these gains.
        joint.armature = joint.armature or config.armature[index]
        actuator = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.set_to_position(kp=config.kp[index], kv=config.kd[index])
        actuator.dyntype, actuator.gear = mujoco.mjtDyn.mjDYN_NONE, np.eye(6)[0]
        actuator.ctrllimited, actuator.forcelimited = False, True
        actuator.forcerange = (-config.torque_limit[index], config.torque_limit[index])


def _add_foot_sensors(spec: mujoco.MjSpec, config: Config) -> None:
    for sole, mount in zip(config.feet["links"], config.feet.get("mounts", ()), strict=False):
        if spec.body(sole) is None:
            spec.body(mount["link"]).add_body(name=sole, pos=mount["pos"], quat=mount["quat"])
    force_only, net_force = 1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 3
    for link in (name.removesuffix("/sole") for name in config.feet["links"]):
        sensor = spec.add_sensor(name=f"{link}/0", type=mujoco.mjtSensor.mjSENS_CONTACT, objname=link)
        sensor.objtype, sensor.intprm = mujoco.mjtObj.mjOBJ_XBODY, (force_only, net_force, 1)


def _add_floor(spec: mujoco.MjSpec, config: Config, conditions: Conditions, file: Path) -> None:
    """Adds a floor if the robot meets none when it is half sunk into the ground, and gives the floor its terrain."""

    def meets_floor() -> bool:
        data = mujoco.MjData(model := compile_spec(spec, file))
        data.joint(model.body(config.link_names[0]).jntadr[0]).qpos = (0, 0, config.start_qpos[2] / 2, 1, 0, 0, 0)
        return len(floor_depths(model, data, config)) > 0

    plane = mujoco.mjtGeom.mjGEOM_PLANE
    if not meets_floor():
        spec.worldbody.add_geom(type=plane, size=(0, 0, 1), contype=_EVERY_BIT, conaffinity=_EVERY_BIT, condim=3)
        if not meets_floor():
            raise rlx.InputError(f"{file}: nothing of the robot collides with a floor; name its scene file, if any")
    if conditions.terrain.kind != "flat" and all(geom.type != plane for geom in spec.geoms):
        raise rlx.InputError(f"{file} has no plane to give the terrain {conditions.terrain.kind}; add --terrain flat")
    if floor := spec.geom("rlx_floor"):
        floor.quat = (1, 0, 0, 0)  # It may have the slope of training.
    add_terrain(spec, conditions.terrain)


def floor_depths(model: mujoco.MjModel, data: mujoco.MjData, config: Config) -> rlx.Array:
    """The depth of each contact between the robot and the fixed world."""
    mujoco.mj_fwdPosition(model, data)
    bodies = model.geom_bodyid[data.contact.geom]
    is_fixed, is_robot = (
        model.body_weldid[bodies] == 0,
        model.body_rootid[bodies] == model.body(config.link_names[0]).id,
    )
    return -data.contact.dist[is_fixed.any(axis=1) & is_robot.any(axis=1)]
