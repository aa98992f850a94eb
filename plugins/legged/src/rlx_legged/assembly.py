"""From a model file and a description to the robot and the task's model."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

import rlx
from rlx_legged.anatomy import Anatomy
from rlx_legged.describing import completed, guesses
from rlx_legged.model import Assembly, fit_to_task, idle_shapes, remove_additions
from rlx_legged.robot import CONTROL_PERIOD, Gains, Robot
from rlx_legged.settings import Description, LeggedSettings
from rlx_motions import skeleton_of_model
from rlx_world import compile_spec, load_spec, model_files

_CLEARANCE = 0.005
"""Of the robot's height: the gap under its feet as it starts."""


@dataclass(frozen=True, eq=False)
class DescribedAssembly(Assembly):
    description: Description
    """With nothing left to guess."""


def assemble(settings: LeggedSettings) -> DescribedAssembly:
    """It is shared within the process for as long as the files stay as they are."""
    files = [file for file in model_files(settings.model) if file.is_file()]
    stamps = tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    return _assemble(
        settings.model,
        settings.robot.model_dump_json(),
        settings.substeps,
        settings.self_collision,
        stamps,
        settings.action_scale,
    )


@lru_cache(maxsize=4)
def _assemble(
    path: str, described: str, substeps: int, self_collision: bool, stamps: object, action_scale: float
) -> DescribedAssembly:
    given, spec, notices = Description.model_validate_json(described), load_spec(path), list[str]()
    try:
        remove_additions(spec)
        _isolate(spec)
        spec.option.timestep = CONTROL_PERIOD / substeps
        whole, anatomy = completed(given, compile_spec(spec, path, notices))
        # By now a URDF has lost its visuals, and the floor's texture is not to follow them.
        spec.compiler.discardvisual = False
        robot = replace(_robot(spec, whole, anatomy, substeps), action_scale=action_scale)
        for first, second in sorted(anatomy.overlaps()):
            spec.add_exclude(bodyname1=anatomy.model.body(first).name, bodyname2=anatomy.model.body(second).name)
        model = compile_spec(fit_to_task(spec, robot, self_collision), path)
    except rlx.InputError:
        raise
    except ValueError as error:
        raise rlx.InputError(f"{path}: {error}") from None
    if lines := guesses(given, whole):
        notices.append(
            "\n  ".join([f"env.robot: these are guessed from {Path(path).name}. Set any that is wrong.", *lines])
        )
    return DescribedAssembly(robot, spec, model, (*notices, *idle_shapes(model, path)), whole)


def _isolate(spec: mujoco.MjSpec) -> None:
    """Leaves one robot, with a free base and a name for each part."""

    def parts(body: mujoco.MjsBody) -> int:
        return len(body.find_all(mujoco.mjtObj.mjOBJ_BODY))

    *others, base = sorted(spec.worldbody.bodies, key=parts) or [spec.worldbody]
    if not parts(base):
        raise ValueError("it has no robot with legs")
    if [joint.type for joint in base.joints] not in ([], [mujoco.mjtJoint.mjJNT_FREE]):
        raise ValueError("its base has joints other than a free one; env `mujoco` takes any model")
    # Keyframes would no longer fit.
    for item in (*(spec.keys if others or not base.joints else ()), *others):
        spec.delete(item)
    if not base.joints:
        base.add_freejoint()
    for kind, items in (("body", spec.bodies), ("joint", spec.joints)):
        for index, item in enumerate(items):
            item.name = item.name or f"{kind}{index}"
    # Feet are often fixed links, and makers' files have links without mass or with impossible inertias.
    spec.compiler.fusestatic, spec.compiler.balanceinertia = False, True
    spec.compiler.boundmass = max(spec.compiler.boundmass, 1e-6)
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, 1e-10)


def _robot(spec: mujoco.MjSpec, whole: Description, anatomy: Anatomy, substeps: int) -> Robot:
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
    orders: Any = {"swapped_sides": symmetry.joints.order} if symmetry and len(feet) >= 4 else {}

    def numbers(key: str) -> rlx.Array:
        return np.array(list(named[key].values()))

    return Robot(
        skeleton=replace(
            skeleton, orders=skeleton.orders | orders, needed=frozenset(leg_joints), has_flat_feet=sole.toe > 0
        ),
        gains=Gains(numbers("kp"), numbers("kd"), numbers("torque_limit")),
        armature=numbers("armature"),
        substeps=substeps,
        standing_qpos=standing,
        qvel_size=model.nv,
        angles=model.jnt_qposadr[joints],
        rates=model.nq + model.jnt_dofadr[joints],
        links=tuple(model.body(link).name for link in links),
        torso=model.body(1).name,
        heaviest=model.body(1).name,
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
        view=float(np.linalg.norm(np.ptp(anatomy.points, axis=0)) / 1.4),
    )
