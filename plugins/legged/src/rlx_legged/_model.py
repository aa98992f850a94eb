"""The task's MuJoCo model: a robot with PD drives on a floor."""

import difflib
from dataclasses import dataclass

import mujoco
import numpy as np

import rlx
from rlx_legged import _terrain
from rlx_legged._robot import Robot
from rlx_legged.settings import Payload, TaskSettings

FLOOR_BIT = 1 << 30
_PAYLOAD = "rlx_payload"


@dataclass(frozen=True, eq=False)
class Assembly:
    """A robot and the task's model of it, on flat ground and with no payload. Do not edit the model or the spec."""

    robot: Robot
    spec: mujoco.MjSpec
    model: mujoco.MjModel
    notices: tuple[str, ...]

    def scene(self, settings: TaskSettings) -> mujoco.MjSpec:
        """A copy of the spec, with the payload and the terrain."""
        spec = self.spec.copy()
        if payload := settings.payload:
            add_payload(spec, payload.model_copy(update={"link": payload.link or self.robot.heaviest}))
        _terrain.add_terrain(spec, settings.terrain)
        return spec


def link_id(model: mujoco.MjModel, name: str, key: str = "link") -> int:
    names = [model.body(body).name for body in range(model.nbody)]
    if name not in names[1:]:
        close = "".join(f"Did you mean {each}? " for each in difflib.get_close_matches(name, names[1:], 1))
        raise rlx.InputError(f"{key}: the robot has no link {name!r}. {close}It has {', '.join(names[1:])}")
    return names.index(name)


def add_payload(spec: mujoco.MjSpec, payload: Payload) -> None:
    """Fixes a ball, as dense as iron, to a link: by default the heaviest."""
    model = spec.compile()
    link = model.body(link_id(model, payload.link, "payload") if payload.link else model.body_mass.argmax())
    body = spec.body(link.name).add_body(name=_PAYLOAD, pos=payload.position or link.ipos)
    radius = 0.031 * payload.mass ** (1 / 3)
    ball = body.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(radius, 0, 0), contype=0, conaffinity=0)
    ball.group, ball.rgba = 0, (0.9, 0.5, 0.1, 1)
    body.explicitinertial, body.ipos = True, (0, 0, 0)
    body.mass, body.inertia = payload.mass, np.full(3, 0.4 * payload.mass * radius**2)


def remove_additions(spec: mujoco.MjSpec) -> None:
    """Takes out what rlx added to a model that it exported, so that the model loads like any other."""
    for geom in spec.geoms:
        if geom.hfieldname == _terrain.NAME:
            geom.type, geom.hfieldname, geom.size = mujoco.mjtGeom.mjGEOM_PLANE, "", (0, 0, 1)
        if geom.material == "rlx_floor":
            geom.material = ""
    for item in (*spec.bodies, *spec.hfields, *spec.materials, *spec.textures):
        if item.name in (_PAYLOAD, _terrain.NAME, "rlx_floor", "rlx_sky") or item.name.endswith("/sole"):
            spec.delete(item)


def idle_shapes(model: mujoco.MjModel, source: str) -> list[str]:
    """A notice if the scene has solid shapes that the robot would pass through."""
    is_own = model.body_weldid[model.geom_bodyid] > 0
    types, affinities = (np.bitwise_or.reduce(mask[is_own]) for mask in (model.geom_contype, model.geom_conaffinity))
    is_solid = (model.geom_contype | model.geom_conaffinity) != 0
    meets_robot = (model.geom_contype & affinities | model.geom_conaffinity & types) != 0
    idle = np.setdiff1d(np.flatnonzero(is_solid & ~is_own & ~meets_robot), [model.pair_geom1, model.pair_geom2])
    names = ", ".join(model.geom(geom).name or f"geom {geom}" for geom in idle)
    advice = f'contype="{FLOOR_BIT}", as the floor has'
    return [f"{source}: {names} can collide with nothing. To be solid, a shape needs {advice}"] if names else []


def fit_to_task(spec: mujoco.MjSpec, robot: Robot, self_collision: bool) -> mujoco.MjSpec:
    """Edits a robot in place, and returns it. Actuator `i` drives joint `i`, and its control is the target angle."""
    base = spec.body(robot.links[0])
    # Sensors and keyframes may refer to the drives and the floor, which are replaced.
    for item in (*spec.sensors, *spec.keys):
        spec.delete(item)
    _set_options(spec, robot.timestep)
    _replace_drives(spec, robot)
    _set_contacts(spec, base, self_collision)
    _add_contact_sensors(spec, robot)
    _add_scene(spec, base)
    return spec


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
        geom.conaffinity |= FLOOR_BIT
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
        contype=FLOOR_BIT,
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
