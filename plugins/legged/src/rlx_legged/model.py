"""The task's MuJoCo model: a robot with PD drives on a flat floor."""

import mujoco
import numpy as np

from rlx_legged.robot import Robot

_FLOOR_BIT = 1 << 30


def fit_to_task(spec: mujoco.MjSpec, robot: Robot, self_collision: bool) -> mujoco.MjSpec:
    """Edits a robot in place, and returns it. Actuator `i` drives joint `i`, and its control is the target angle."""
    base = spec.body(robot.links[0])
    _strip(spec)
    _set_options(spec, robot.timestep)
    _replace_drives(spec, robot)
    _set_contacts(spec, base, self_collision)
    _add_contact_sensors(spec, robot)
    _add_scene(spec, base)
    return spec


def _strip(spec: mujoco.MjSpec) -> None:
    # Sensors and keyframes may refer to the drives and the floor, which are replaced.
    for item in (*spec.sensors, *spec.keys):
        spec.delete(item)


def _set_options(spec: mujoco.MjSpec, timestep: float) -> None:
    spec.option.timestep = timestep
    # The torque applied is then exactly the PD law's.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    # Midphase boxes lie in inertial frames, which randomisation moves, and links have too few geoms to need them.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE.value
    off = mujoco.mjtDisableBit
    spec.option.disableflags &= ~(off.mjDSBL_SENSOR.value | off.mjDSBL_ACTUATION.value | off.mjDSBL_CONTACT.value)
    spec.compiler.fusestatic = False


def _replace_drives(spec: mujoco.MjSpec, robot: Robot) -> None:
    gains = robot.gains
    for actuator in list(spec.actuators):
        spec.delete(actuator)
    for index, name in enumerate(robot.skeleton.joint_names):
        joint = spec.joint(name)
        joint.armature = robot.armature[index]
        joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        drive = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        drive.set_to_position(kp=gains.kp[index], kv=gains.kd[index])
        drive.dyntype = mujoco.mjtDyn.mjDYN_NONE
        drive.gear = np.eye(6)[0]
        drive.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE
        drive.forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE
        drive.forcerange = (-gains.torque_limit[index], gains.torque_limit[index])


def _set_contacts(spec: mujoco.MjSpec, base: mujoco.MjsBody, self_collision: bool) -> None:
    """Drops the file's floor and makes every collider of the robot meet ours."""
    floors = [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    floor_names = {floor.name for floor in floors}
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    for pair in list(spec.pairs):
        if not self_collision or floor_names & {pair.geomname1, pair.geomname2}:
            spec.delete(pair)
    for floor in floors:
        spec.delete(floor)
    geoms = base.find_all(mujoco.mjtObj.mjOBJ_GEOM)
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


def _add_contact_sensors(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Named LINK/NUMBER, for the feet and for the links that should touch nothing."""
    force_only, net_force = 1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 3
    for link in dict.fromkeys(robot.feet + robot.no_touch):
        for number, body in enumerate(_rigid_parts(spec.body(link), robot)):
            if body.geoms:
                body.name = body.name or f"{link}/{number}"
                spec.add_sensor(
                    name=f"{link}/{number}",
                    type=mujoco.mjtSensor.mjSENS_CONTACT,
                    objtype=mujoco.mjtObj.mjOBJ_BODY,
                    objname=body.name,
                    intprm=(force_only, net_force, 1),
                )


def _rigid_parts(body: mujoco.MjsBody, robot: Robot) -> list[mujoco.MjsBody]:
    """A body and those that are fixed to it, up to any foot."""
    fixed = [child for child in body.bodies if not child.joints and child.name not in robot.feet]
    return [body, *(part for child in fixed for part in _rigid_parts(child, robot))]


def _add_scene(spec: mujoco.MjSpec, base: mujoco.MjsBody) -> None:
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
        light = base.add_light(pos=(1.5, 1.0, 3.5), dir=(-1.5, -1.0, -4.0), diffuse=(0.5, 0.5, 0.5))
        light.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        light.mode = mujoco.mjtCamLight.mjCAMLIGHT_TRACK
