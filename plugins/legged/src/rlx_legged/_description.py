"""Completes a user's description of a robot with guesses from its model."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import mujoco
import numpy as np

import rlx
from rlx_legged import _checks, _standing
from rlx_legged._anatomy import Anatomy
from rlx_legged._kinematics import is_scalar
from rlx_legged._model_file import lock_joints, move_base_frame, root_chain
from rlx_legged.settings import Description, LeggedSettings, PerJoint
from rlx_world import compile_spec

_ROTOR_FREQUENCY = 20 * np.pi
"""Guessed drives make each rotor alone a critically damped oscillator of 10 Hz."""


def completed(settings: LeggedSettings, spec: mujoco.MjSpec, notices: list[str]) -> tuple[Description, Anatomy]:
    """With every key set, and names in place of patterns. It may lock joints of `spec`, and move its base's frame."""
    given, repair = settings.robot, settings.repair
    joint_names = [joint.name for joint in spec.joints[1:]]
    lock_joints(spec, [joint_names[index] for index in _matches("locked", given.locked, joint_names)])
    model = compile_spec(spec, settings.model, notices)
    if repair:
        _checks.check_size(model)
    joint_names = [model.joint(joint).name for joint in range(model.njnt)]
    link_names = [model.body(body).name for body in range(model.nbody)]
    scalar = np.flatnonzero(is_scalar(model)).tolist()
    joints = _guess_driven(model, scalar)
    if given.joints is not None:
        joints = [scalar[index] for index in _matches("joints", given.joints, [joint_names[each] for each in scalar])]
    if not joints:
        raise ValueError("it has no hinge or slide to drive")
    names = [joint_names[joint] for joint in joints]

    def numbers(key: str, guess: rlx.Array) -> rlx.Array:
        values: PerJoint[float] = dict(given)[key]
        chosen = np.array(np.broadcast_to(guess, len(names)), float)
        for pattern, value in values.items() if isinstance(values, dict) else [("*", values)]:
            chosen[_matches(key, [pattern], names)] = value
        return chosen

    def links(key: str) -> list[int] | None:
        patterns = dict(given)[key]
        return None if patterns is None else [1 + index for index in _matches(key, patterns, link_names[1:])]

    qpos, columns = _standing.pose_in_range(model, joints), model.jnt_qposadr[joints]
    qpos[columns] = numbers("pose", qpos[columns])
    for joint, angle in zip(joints, qpos[columns], strict=True):
        low, high = model.jnt_range[joint]
        if model.jnt_limited[joint] and not low - 1e-3 <= angle <= high + 1e-3:
            raise rlx.InputError(
                f"env.robot.pose: {joint_names[joint]} is {angle:g}, outside its range of {low:.3g} to {high:.3g} rad"
            )
    model, axes = _with_upright_base(spec, model, qpos, given.axes or (None if repair else ("x", "z")), repair)
    anatomy = Anatomy(model, joints, qpos, repair)
    if not (feet := links("feet") or anatomy.guess_feet()):
        raise rlx.InputError(
            "env.robot.feet: no limb reaches the floor in the nominal pose; name them, or set env.robot.pose"
        )
    if repair:
        unset = np.array(joints)[np.isnan(numbers("pose", np.array(np.nan)))].tolist()
        for improved in _standing.IMPROVEMENTS:
            anatomy = Anatomy(model, joints, qpos := improved(anatomy, feet, unset), repair)
        feet = links("feet") or anatomy.guess_feet()
        _checks.check_feet(anatomy, feet)

    stated, servo_kp, servo_kd = _drives(model, joints)
    # A servo's torque at an error of one radian, or else the robot's weight on a lever of half its height.
    invented = np.where(servo_kp > 0, servo_kp, 9.81 * model.body_subtreemass[1] * anatomy.height / 2)
    limit = numbers("torque_limit", np.where(stated > 0, stated, invented))
    if unknown := np.array(names)[numbers("torque_limit", stated) == 0].tolist():
        notices.append(
            f"env.robot.torque_limit: {settings.model} gives none for {', '.join(unknown)}, so those are made up"
        )
    kp = numbers("kp", np.where(servo_kp > 0, servo_kp, limit))
    kd = numbers("kd", np.where((servo_kd > 0) & (kp == servo_kp), servo_kd, 2 * kp / _ROTOR_FREQUENCY))
    own = model.dof_armature[model.jnt_dofadr[joints]]
    # With less than kd times the time step, the damping alone makes a light link diverge.
    armature = numbers(
        "armature", np.maximum(np.where(own > 0, own, kp / _ROTOR_FREQUENCY**2), kd * model.opt.timestep)
    )

    first_feet, no_touch = links("first_feet") or anatomy.guess_first_feet(feet), links("no_touch")
    if strangers := [link_names[foot] for foot in first_feet if foot not in feet]:
        raise rlx.InputError(f"env.robot.first_feet: {strangers[0]} is not one of the feet")
    pairs = [(joint_names[left], joint_names[right]) for left, right in anatomy.guess_pairs()]
    if given.pairs is not None:
        sides = [
            [[names[index] for index in _matches("pairs", [side], names)] for side in pair] for pair in given.pairs
        ]
        pairs = [pair for left, right in sides for pair in zip(left, right, strict=False)]
        paired = [name for pair in sides for side in pair for name in side]
        if len(set(paired)) != 2 * len(pairs):
            raise rlx.InputError("env.robot.pairs: the sides of a pair must match as many joints, and no joint twice")
    per_joint = {"pose": qpos[columns], "kp": kp, "kd": kd, "torque_limit": limit, "armature": armature}
    bodies = {
        "feet": feet,
        "first_feet": first_feet,
        "no_touch": anatomy.guess_no_touch(feet) if no_touch is None else no_touch,
    }
    values: dict[str, Any] = {key: dict(zip(names, each.tolist(), strict=True)) for key, each in per_joint.items()}
    values |= {key: [link_names[body] for body in each] for key, each in bodies.items()}
    return Description(joints=tuple(names), locked=given.locked, axes=axes, pairs=tuple(pairs), **values), anatomy


def _with_upright_base(
    spec: mujoco.MjSpec, model: mujoco.MjModel, qpos: rlx.Array, axes: Any, moves_origin: bool
) -> tuple[mujoco.MjModel, Any]:
    """Gives the base x forward, z up and an origin in the trunk. Also gives the `axes`, which it guesses for None."""
    data = mujoco.MjData(model)
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    axes = axes or _standing.guess_axes(model, data)
    forward, up = (np.eye(3)["xyz".index(name[-1])] * (-1 if name[0] == "-" else 1) for name in axes)
    origin = np.zeros(3)
    if moves_origin:
        origin = data.body(root_chain(spec.worldbody.first_body())[-1].name).xpos
        centre = np.average(data.xipos, axis=0, weights=model.body_mass * (model.body_weldid == 1))
        # Some files have the origin on the floor.
        if (centre - origin) @ up > 0.6 * ((centre - data.geom_xpos[model.geom_bodyid > 0]) @ up).max(initial=0):
            origin = centre
    if axes == ("x", "z") and not origin.any():
        return model, axes
    move_base_frame(spec, model, origin, np.array([forward, np.cross(up, forward), up]))
    return compile_spec(spec), axes


def guesses(given: Description, whole: Description) -> list[str]:
    """A line for each key that the user left open, which can be pasted into a recipe."""
    lines = []
    for key, value in whole.model_dump(mode="json").items():
        own = dict(given)[key]
        if isinstance(value, dict) and isinstance(own, dict):
            left = {name: each for name, each in value.items() if not any(_is_match(name, pattern) for pattern in own)}
            if left:
                usual = max(left.values(), key=list(left.values()).count)
                entries = left if own else {"'*'": usual} | {name: x for name, x in left.items() if x != usual}
                lines.append(f"{key}: {{{', '.join(f'{name}: {each:.3g}' for name, each in entries.items())}}}")
        elif own is None:
            lines.append(f"{key}: {value}".replace("'", ""))
    return lines


def _is_match(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _matches(key: str, patterns: Sequence[str], names: Sequence[str]) -> list[int]:
    for pattern in patterns:
        if not any(_is_match(name, pattern) for name in names):
            raise rlx.InputError(f"env.robot.{key}: {pattern!r} matches none of {', '.join(names)}")
    return [index for index, name in enumerate(names) if any(_is_match(name, pattern) for pattern in patterns)]


def _guess_driven(model: mujoco.MjModel, scalar: list[int]) -> list[int]:
    """Those that have an actuator or, if none has, all that follow no other."""
    actuated = model.actuator_trnid[model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT, 0]
    followers = model.eq_obj1id[model.eq_type == mujoco.mjtEq.mjEQ_JOINT]
    return [joint for joint in scalar if joint in actuated] or [joint for joint in scalar if joint not in followers]


def _drives(model: mujoco.MjModel, joints: list[int]) -> rlx.Array:
    """Each joint's torque limit, and the stiffness and damping of its servo. Zero where the model has none."""
    drives = np.zeros((3, model.njnt))
    drives[0] = np.abs(model.jnt_actfrcrange).max(axis=1)
    for index in np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT):
        joint, gear = model.actuator_trnid[index, 0], abs(model.actuator_gear[index, 0])
        is_motor = model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE
        by_control = is_motor * np.abs(model.actuator_gainprm[index, 0] * model.actuator_ctrlrange[index]).max()
        limits = (drives[0, joint], gear * np.abs(model.actuator_forcerange[index]).max(), gear * by_control)
        drives[0, joint] = min(filter(None, limits), default=0)
        drives[1:, joint] = 0 if is_motor else -model.actuator_biasprm[index, 1:3] * gear**2
    return drives[:, joints]
