"""Puts the exported drives into a model of the G1, and leaves the model's own physics as it is.

Training's `build_model` would not do: it gives any model the contacts, rotors and integrator that the policy knows.
"""

import os
from pathlib import Path

import mujoco
import numpy as np

import rlx
from rlx_export._sim2sim.folder import Config
from rlx_world import compile_spec, load_spec

_EVERY_BIT = 2**31 - 1


def model_file(given: str) -> Path:
    """A folder stands for its scene file, as in MuJoCo Menagerie."""
    path = Path(os.path.expanduser(given))
    if not os.path.isdir(path):
        return path
    scenes = list(path.glob("scene.xml")) or list(path.glob("scene*.xml"))
    if len(scenes) != 1:
        raise rlx.InputError(f"{path} is a folder with {len(scenes)} files named scene*.xml; name the model's file")
    return scenes[0]


def build_scene(file: Path, config: Config) -> mujoco.MjModel:
    """Actuator `i` drives joint `i` of `joint_names`, and its control is the target angle."""
    spec = load_spec(file)
    spec.compiler.fusestatic = False
    _check_names(spec, config, file)
    _drop_visual_meshes(spec)
    for item in (*spec.sensors, *spec.keys, *spec.actuators):
        spec.delete(item)
    _add_drives(spec, config)
    # The controller reads either what a robot senses, or every quantity.
    if config.unsensed:
        _add_foot_sensors(spec, config)
    spec.option.timestep = min(spec.option.timestep, config.timestep)
    off = mujoco.mjtDisableBit
    spec.option.disableflags &= ~(off.mjDSBL_SENSOR.value | off.mjDSBL_ACTUATION.value)

    model = compile_spec(spec, file)
    if not _meets_floor(model):
        plane = mujoco.mjtGeom.mjGEOM_PLANE
        spec.worldbody.add_geom(type=plane, size=(0, 0, 1), contype=_EVERY_BIT, conaffinity=_EVERY_BIT, condim=3)
        model = compile_spec(spec, file)
    if not _meets_floor(model):
        raise rlx.InputError(f"{file}: nothing of the robot collides with a floor; if it has a scene file, name that")
    # A model's motors may be weaker than those of training.
    joints = model.actuator_trnid[:, 0]
    caps = np.where(model.jnt_actfrclimited[joints], np.abs(model.jnt_actfrcrange[joints]).min(axis=1), np.inf)
    model.actuator_forcerange[:] = np.minimum(config.torque_limit, caps)[:, None] * (-1, 1)
    return model


def _check_names(spec: mujoco.MjSpec, config: Config, file: Path) -> None:
    hinges = {joint.name for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_HINGE}
    links = ["pelvis", *((*config.link_names, config.head.link, *config.feet.links) if config.unsensed else ())]
    missing = [f"the hinge {name}" for name in config.joint_names if name not in hinges]
    missing += [f"the body {name}" for name in dict.fromkeys(links) if spec.body(name) is None]
    if missing:
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise rlx.InputError(f"{file} lacks {missing[0]}{more}; the policy finds its joints and links by name")
    if [joint.type for joint in spec.body("pelvis").joints] != [mujoco.mjtJoint.mjJNT_FREE]:
        raise rlx.InputError(f"{file}: the pelvis needs a free joint")


def _drop_visual_meshes(spec: mujoco.MjSpec) -> None:
    """Their files are then not needed."""
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    for geom in list(spec.geoms):
        collides = geom.contype or geom.conaffinity or geom.name in paired
        if geom.meshname and not collides and geom.parent.explicitinertial:
            spec.delete(geom)
    used = {geom.meshname for geom in spec.geoms}
    for mesh in list(spec.meshes):
        if (mesh.name or Path(mesh.file).stem) not in used:
            spec.delete(mesh)


def _add_drives(spec: mujoco.MjSpec, config: Config) -> None:
    for index, name in enumerate(config.joint_names):
        joint = spec.joint(name)
        # A model with no rotors, as from URDF, is unstable under these gains.
        joint.armature = joint.armature or config.armature[index]
        drive = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        drive.set_to_position(kp=config.kp[index], kv=config.kd[index])
        drive.dyntype, drive.gear = mujoco.mjtDyn.mjDYN_NONE, np.eye(6)[0]
        drive.ctrllimited, drive.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE, mujoco.mjtLimited.mjLIMITED_TRUE
        drive.forcerange = (-config.torque_limit[index], config.torque_limit[index])


def _add_foot_sensors(spec: mujoco.MjSpec, config: Config) -> None:
    force_only, net_force = 1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 3
    for link in config.feet.links:
        sensor = spec.add_sensor(name=f"{link}/0", type=mujoco.mjtSensor.mjSENS_CONTACT, objname=link)
        sensor.objtype, sensor.intprm = mujoco.mjtObj.mjOBJ_XBODY, (force_only, net_force, 1)


def _meets_floor(model: mujoco.MjModel) -> bool:
    """Whether the robot touches the world once it is sunk into the ground."""
    data, root = mujoco.MjData(model), model.jnt_qposadr[model.body("pelvis").jntadr[0]]
    data.qpos[root : root + 7] = (0, 0, 0.7, 1, 0, 0, 0)
    mujoco.mj_fwdPosition(model, data)
    bodies = model.geom_bodyid[data.contact.geom]
    is_fixed, is_robot = model.body_weldid[bodies] == 0, model.body_rootid[bodies] == model.body("pelvis").id
    return bool((is_fixed.any(axis=1) & is_robot.any(axis=1)).any())
