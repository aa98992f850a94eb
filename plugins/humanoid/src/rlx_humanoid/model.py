"""The task's MuJoCo model: a G1 with PD drives on a flat floor."""

import mujoco
import numpy as np

import rlx
from rlx_humanoid import robot
from rlx_humanoid.mesh_free import mesh_free_spec
from rlx_world import load_spec

CONTACT_LINKS = (
    *(robot.LINK_NAMES[foot] for foot in robot.FEET),
    *(name for name in robot.LINK_NAMES if name == "pelvis" or "hip" in name or "shoulder" in name),
)
"""The links with contact sensors, which are named `LINK/NUMBER`: the feet, then those that should touch nothing."""

_FLOOR_BIT = 1 << 30


def build_model(path: str | None = None, gains: str = "hard_waist", self_collision: bool = True) -> mujoco.MjModel:
    """The built-in robot, or the one in the MJCF file at `path`, with the task's drives, floor and time step.

    Actuator `i` drives joint `i` of `JOINT_NAMES`, and its control is the target angle.
    """
    if gains not in robot.GAINS:
        raise rlx.InputError(f"gains must be one of {', '.join(robot.GAINS)}, not {gains!r}")
    spec = mesh_free_spec() if path is None else load_spec(path)
    try:
        model = fit_to_task(spec, robot.GAINS[gains], self_collision).compile()
        _check_joints(model)
    except ValueError as error:
        raise rlx.InputError(f"{path}: {' '.join(str(error).split())}") from error
    return model


def fit_to_task(spec: mujoco.MjSpec, gains: robot.Gains, self_collision: bool) -> mujoco.MjSpec:
    """Edits a G1 in place, and returns it."""
    _check_names(spec)
    _strip(spec)
    _set_options(spec)
    _replace_drives(spec, gains)
    _set_contacts(spec, self_collision)
    _add_contact_sensors(spec)
    _add_scene(spec)
    return spec


def _check_names(spec: mujoco.MjSpec) -> None:
    present = {item.name for item in (*spec.bodies, *spec.joints)}
    if missing := [name for name in (*robot.LINK_NAMES, *robot.JOINT_NAMES) if name not in present]:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise ValueError(f"not a G1 with 29 joints: it lacks {', '.join(missing[:3])}{more}")


def _strip(spec: mujoco.MjSpec) -> None:
    # Sensors and keyframes may refer to the drives and the floor, which are replaced.
    for item in (*spec.sensors, *spec.keys):
        spec.delete(item)


def _check_joints(model: mujoco.MjModel) -> None:
    if model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE or model.jnt_bodyid[0] != model.body("pelvis").id:
        raise ValueError("the first joint must be a free joint on the pelvis")
    names = tuple(model.joint(index).name for index in range(1, model.njnt))
    if extra := [name or "an unnamed joint" for name in names if name not in robot.JOINT_NAMES]:
        raise ValueError(f"it has joints besides the G1's 29, such as {extra[0]}; remove them to fix those parts")
    if names != robot.JOINT_NAMES or model.nq != robot.QPOS_SIZE:
        raise ValueError("the joints must be hinges in the order left leg, right leg, waist, left arm, right arm")


def _set_options(spec: mujoco.MjSpec) -> None:
    spec.option.timestep = robot.TIMESTEP
    # The torque applied is then exactly the PD law's.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    # Midphase boxes lie in inertial frames, which randomisation moves, and links have too few geoms to need them.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE.value
    off = mujoco.mjtDisableBit
    spec.option.disableflags &= ~(off.mjDSBL_SENSOR.value | off.mjDSBL_ACTUATION.value | off.mjDSBL_CONTACT.value)
    spec.compiler.fusestatic = False


def _replace_drives(spec: mujoco.MjSpec, gains: robot.Gains) -> None:
    for actuator in list(spec.actuators):
        spec.delete(actuator)
    for index, name in enumerate(robot.JOINT_NAMES):
        joint = spec.joint(name)
        joint.armature = robot.ARMATURE[index]
        joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        drive = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        drive.set_to_position(kp=gains.kp[index], kv=gains.kd[index])
        drive.dyntype = mujoco.mjtDyn.mjDYN_NONE
        drive.gear = np.eye(6)[0]
        drive.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE
        drive.forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE
        drive.forcerange = (-gains.torque_limit[index], gains.torque_limit[index])


def _set_contacts(spec: mujoco.MjSpec, self_collision: bool) -> None:
    """Drops the file's floor and makes every collider of the robot meet ours."""
    floors = [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    floor_names = {floor.name for floor in floors}
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    for pair in list(spec.pairs):
        if not self_collision or floor_names & {pair.geomname1, pair.geomname2}:
            spec.delete(pair)
    for floor in floors:
        spec.delete(floor)
    geoms = spec.body("pelvis").find_all(mujoco.mjtObj.mjOBJ_GEOM)
    colliders = [geom for geom in geoms if geom.contype or geom.conaffinity or geom.name in paired]
    if not colliders:
        raise ValueError("the robot has no geom that collides")
    for geom in colliders:
        geom.contype = geom.contype if self_collision else 0
        geom.conaffinity |= _FLOOR_BIT
        # Otherwise MuJoCo takes the larger of two frictions, and the floor's would hide any value below 1.
        geom.priority = 1
        geom.condim = max(geom.condim, 3)
        geom.friction[0] = 1.0


def _add_contact_sensors(spec: mujoco.MjSpec) -> None:
    force_only, net_force = 1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 3
    for link in CONTACT_LINKS:
        for number, body in enumerate(_rigid_parts(spec.body(link))):
            if body.geoms:
                body.name = body.name or f"{link}/{number}"
                spec.add_sensor(
                    name=f"{link}/{number}",
                    type=mujoco.mjtSensor.mjSENS_CONTACT,
                    objtype=mujoco.mjtObj.mjOBJ_BODY,
                    objname=body.name,
                    intprm=(force_only, net_force, 1),
                )


def _rigid_parts(body: mujoco.MjsBody) -> list[mujoco.MjsBody]:
    """A body and those that are fixed to it."""
    return [body, *(part for child in body.bodies if not child.joints for part in _rigid_parts(child))]


def _add_scene(spec: mujoco.MjSpec) -> None:
    spec.add_texture(
        name="rlx_floor",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=(0.56, 0.63, 0.7),
        rgb2=(0.48, 0.55, 0.63),
        width=128,
        height=128,
    )
    if all(texture.type != mujoco.mjtTexture.mjTEXTURE_SKYBOX for texture in spec.textures):
        spec.add_texture(
            name="rlx_sky",
            type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
            builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
            rgb1=(0.5, 0.65, 0.85),
            rgb2=(0.92, 0.95, 1.0),
            width=32,
            height=192,
        )
    material = spec.add_material(name="rlx_floor", texrepeat=(2, 2), texuniform=True)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "rlx_floor"
    spec.worldbody.add_geom(
        name="rlx_floor",
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=(0, 0, 1),
        material="rlx_floor",
        contype=_FLOOR_BIT,
        conaffinity=0,
        priority=0,
        group=0,
    )
    if not spec.lights:
        spec.visual.map.shadowclip = 2
        spec.visual.headlight.ambient = (0.35, 0.35, 0.35)
        light = spec.body("pelvis").add_light(pos=(1.5, 1.0, 3.5), dir=(-1.5, -1.0, -4.0), diffuse=(0.5, 0.5, 0.5))
        light.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        light.mode = mujoco.mjtCamLight.mjCAMLIGHT_TRACK
