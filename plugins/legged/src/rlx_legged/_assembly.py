"""From a model file and a description to the robot and the task's model."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import mujoco
import numpy as np

import rlx
from rlx_legged import _checks
from rlx_legged._anatomy import Anatomy
from rlx_legged._description import completed, guesses
from rlx_legged._kinematics import Kinematics
from rlx_legged._model import Assembly, fit_to_task, idle_shapes
from rlx_legged._model_file import load_robot
from rlx_legged._robot import CONTROL_PERIOD, Gains, Robot
from rlx_legged._starter import Strider
from rlx_legged.settings import Description, LeggedSettings
from rlx_motions import Skeleton, skeleton_of_model
from rlx_world import compile_spec, model_files

_CLEARANCE = 0.005
"""Of the robot's height: the gap under its feet as it starts."""
_KEYS = {"model", "robot", "repair", "substeps", "action_scale", "self_collision"}


@dataclass(frozen=True, eq=False)
class DescribedAssembly(Assembly):
    description: Description
    """With nothing left to guess."""


def assemble(settings: LeggedSettings) -> DescribedAssembly:
    """It is shared within the process for as long as the files stay as they are."""
    stats = {file: file.stat() for file in model_files(settings.model) if file.is_file()}
    stamps = tuple((file, stat.st_mtime_ns, stat.st_size) for file, stat in stats.items())
    try:
        return _assemble(settings.model_dump_json(include=_KEYS), stamps)
    except rlx.InputError:
        raise
    except ValueError as error:
        raise rlx.InputError(f"{settings.model}: {error}") from None


def skeleton_of(path: str) -> Skeleton:
    """What motion files are read for. The robot is not tried out."""
    return assemble(LeggedSettings(model=path, substeps=Robot.substeps, action_scale=Robot.action_scale)).robot.skeleton


@lru_cache(maxsize=4)
def _assemble(settings_json: str, stamps: object) -> DescribedAssembly:
    settings, notices = LeggedSettings.model_validate_json(settings_json), list[str]()
    path, spec = settings.model, load_robot(settings.model, settings.repair, notices)
    spec.option.timestep = CONTROL_PERIOD / (settings.substeps or Robot.substeps)
    whole, anatomy = completed(settings, spec, notices)
    # By now a URDF has lost its visuals, and the floor's texture is not to follow them.
    spec.compiler.discardvisual = False
    robot = _robot(spec, whole, anatomy, settings)
    for first, second in sorted(anatomy.overlaps()):
        spec.add_exclude(bodyname1=anatomy.model.body(first).name, bodyname2=anatomy.model.body(second).name)
    model = compile_spec(fit_to_task(spec, robot, settings.self_collision), path)
    walk, heights, *_ = Strider(Assembly(robot, spec, model, ())).walk()
    if settings.repair and heights.max(axis=0).min() < 0.7:
        # Its knees are near their limits already, so it walks taller and not lower.
        robot = replace(robot, crouch=-robot.crouch)
        walk = Strider(Assembly(robot, spec, model, ())).walk()[0]
    needed = (abs(walk - robot.standing_qpos)[:, robot.angles] / robot.gains.target_scale).max()
    if not settings.action_scale and needed > robot.action_scale:
        robot = replace(robot, action_scale=float(np.ceil(1.1 * needed)))
        notices.append(f"env.action_scale: is {robot.action_scale:g}, so that actions reach the poses of a walk")
    if settings.repair:
        # If PD targets can lie far outside a joint's range, the policy may learn to hold the joint at its limit.
        largest = 1.25 * np.ptp(robot.skeleton.joint_ranges, axis=1) / robot.action_scale
        robot = replace(robot, gains=replace(robot.gains, largest_scale=largest))
    if not settings.substeps and (substeps := _checks.stable_substeps(model, robot)) != robot.substeps:
        robot = replace(robot, substeps=substeps)
        spec.option.timestep = model.opt.timestep = robot.timestep
        notices.append(f"env.substeps: is {substeps}, as the physics diverges with fewer. Training takes longer")
    if lines := guesses(settings.robot, whole):
        title = f"env.robot: these are guessed from {Path(path).name}. Set any that is wrong."
        notices.insert(0, "\n  ".join([title, *lines]))
    return DescribedAssembly(robot, spec, model, (*notices, *idle_shapes(model, path)), whole)


def _robot(spec: mujoco.MjSpec, whole: Description, anatomy: Anatomy, settings: LeggedSettings) -> Robot:
    """Adds a body at each sole, so that the task need not know how a maker turned the frames of the feet."""
    model, data, joints, named = anatomy.model, anatomy.data, anatomy.joints, whole.model_dump()
    feet = [model.body(name).id for name in named["feet"]]
    soles, (places, sole) = tuple(f"{name}/sole" for name in named["feet"]), anatomy.soles(feet)
    for foot, name, place in zip(feet, soles, places, strict=True):
        position = (place - data.xpos[foot]) @ data.xmat[foot].reshape(3, 3)
        spec.body(model.body(foot).name).add_body(name=name, pos=position, quat=data.xquat[foot] * (1, -1, -1, -1))
    standing = np.r_[0, 0, (1 + _CLEARANCE) * anatomy.height, data.qpos[3:]]
    links = list(dict.fromkeys([1, *model.jnt_bodyid[joints].tolist()]))
    legs = anatomy.legs(feet)
    leg_joints = tuple(sorted({joints.index(joint) for leg in legs for joint in leg}))
    if not leg_joints:
        raise rlx.InputError("env.robot.feet: no driven joint moves them")
    symmetry = anatomy.symmetry([(model.joint(a).id, model.joint(b).id) for a, b in named["pairs"]], feet, links)

    with_soles = compile_spec(spec)
    skeleton = skeleton_of_model(with_soles, joints, [with_soles.body(name).id for name in soles], standing)
    skeleton = replace(skeleton, needed=frozenset(leg_joints), has_flat_feet=sole.toe > 0)
    if symmetry and len(feet) >= 4:
        skeleton = replace(skeleton, orders={**skeleton.orders, "swapped_sides": symmetry.joints.order})
    # The skeleton moves a joint that mimics a driven one itself, and faster.
    only_mimics = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT).all() and not np.isin(model.eq_obj1id, joints).any()
    if anatomy.kinematics.passive.size and not only_mimics:
        skeleton = replace(skeleton, whole_states=partial(_with_closed_loops, model, joints, standing))

    kp, kd, limit, armature = (np.array([*named[key].values()]) for key in ("kp", "kd", "torque_limit", "armature"))
    # In some files only the feet collide.
    outline = np.r_[anatomy.points, data.xpos[1:]] if settings.repair else anatomy.points
    trunk_masses = model.body_mass * (model.body_weldid == 1)
    return Robot(
        skeleton=skeleton,
        gains=Gains(kp, kd, limit),
        armature=armature,
        action_scale=settings.action_scale or Robot.action_scale,
        substeps=settings.substeps or Robot.substeps,
        closes_loops=settings.repair,
        standing_qpos=standing,
        qvel_size=model.nv,
        angles=model.jnt_qposadr[joints],
        rates=model.nq + model.jnt_dofadr[joints],
        links=tuple(model.body(link).name for link in links),
        torso=model.body(1).name,
        heaviest=model.body(trunk_masses.argmax() if settings.repair else 1).name,
        feet=named["feet"],
        soles=soles,
        sole=sole,
        first_feet=tuple(map(named["feet"].index, named["first_feet"])),
        no_touch=named["no_touch"],
        legs=leg_joints,
        limbs=tuple(tuple(map(joints.index, limb)) for limb in anatomy.limbs(feet)),
        ankle_rolls=tuple(
            joints.index(leg[-1]) for leg in legs if leg and sole.toe and abs(data.xaxis[leg[-1], 0]) > 0.9
        ),
        symmetry=symmetry,
        view=float(np.linalg.norm(np.ptp(outline, axis=0)) / 1.4),
    )


def _with_closed_loops(model: mujoco.MjModel, joints: list[int], standing: rlx.Array, states: rlx.Array) -> rlx.Array:
    """Adds the passive joints to rows that hold the base's and the driven joints' qpos and qvel."""
    kinematics, whole = Kinematics(model, joints, True), np.zeros((len(states), model.nq + model.nv), states.dtype)
    kinematics.data.qpos[:] = standing
    for row, state in zip(whole, states, strict=True):
        place, angles, motion, rates = np.split(state, np.cumsum([7, len(joints), 6]))
        kinematics.set_angles(angles)
        qpos, qvel = np.split(row, [model.nq])
        qpos[:7], qpos[7:], qvel[:6], qvel[model.jnt_dofadr[joints]] = place, kinematics.data.qpos[7:], motion, rates
        qvel[kinematics.passive] = kinematics.passive_rates(rates)
    return whole
