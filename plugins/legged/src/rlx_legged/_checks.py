"""Tries a robot out before any training. A failure raises `ValueError` with the cause and the setting that mends it."""

import copy
from functools import lru_cache

import mujoco
import numpy as np

from rlx_legged._anatomy import Anatomy
from rlx_legged._model import Assembly
from rlx_legged._robot import CONTROL_PERIOD, Robot
from rlx_legged._starter import LIFT, Strider
from rlx_world import Simulator

_METRES, _MOST_KG_PER_CUBIC_METRE = (0.03, 6), 3000
_SUBSTEPS = (4, 8, 16, 40, 100)
_RUNAWAY_SPEED = 500.0


def check_size(model: mujoco.MjModel) -> None:
    data, is_own = mujoco.MjData(model), model.geom_bodyid > 0
    mujoco.mj_kinematics(model, data)
    size = max(np.linalg.norm(np.ptp(data.xpos[1:], axis=0)), model.geom_rbound[is_own].max(initial=0))
    if not _METRES[0] < size < _METRES[1]:
        raise ValueError(
            f"the robot is {size:.3g} m across. Lengths must be in metres: are they, or its meshes, in millimetres "
            "or another unit? Export it again in metres, or give the meshes a scale"
        )
    if (mass := model.body_subtreemass[1]) > _MOST_KG_PER_CUBIC_METRE * size**3:
        raise ValueError(f"the robot is {size:.2g} m across and weighs {mass:.0f} kg. Masses must be in kilograms")


def check_feet(anatomy: Anatomy, feet: list[int]) -> None:
    model = anatomy.model
    if wheels := [model.joint(joint).name for joint in anatomy.wheels(feet)]:
        raise ValueError(
            f"it stands on wheels ({', '.join(wheels)}), and this task only walks. To walk on them, list them in "
            "env.robot.locked. To roll, use env `mujoco`"
        )
    places, ahead = anatomy.soles(feet)[0][:, 0], anatomy.data.subtree_com[1, 0]
    if (gap := max(ahead - places.max(), places.min() - ahead)) > 0.25 * anatomy.height:
        raise ValueError(
            f"it would tip over: its centre of mass is {gap:.2f} m beyond its feet, "
            f"{', '.join(model.body(foot).name for foot in feet)}. Set env.robot.pose or env.robot.feet"
        )
    for foot in feet:
        if (normal := anatomy.sole_normal(foot)) is not None and (tilt := np.degrees(np.arccos(normal[2]))) > 6:
            raise ValueError(
                f"the sole of {model.body(foot).name} is tilted by {tilt:.0f} degrees in the nominal pose. Level it in "
                "env.robot.pose, or leave its ankle out of that"
            )


def stable_substeps(model: mujoco.MjModel, robot: Robot) -> int:
    """The fewest with which some robots flail and fall for two seconds, and no joint runs away."""
    model, nominal = copy.copy(model), robot.standing_qpos[robot.angles]
    for substeps in _SUBSTEPS:
        model.opt.timestep = CONTROL_PERIOD / substeps
        simulator, rng = Simulator(model, 4, threads=1), np.random.default_rng(0)
        simulator.qpos[:] = robot.standing_qpos
        for step in range(100 * substeps):
            if step % (2 * substeps) == 0:
                simulator.ctrl[:] = nominal + robot.reach * rng.uniform(-1, 1, simulator.ctrl.shape)
            speeds = abs(simulator.qvel).max(axis=0)
            if speeds.max() > _RUNAWAY_SPEED or simulator.step(stage="none").any():
                break
        else:
            return substeps
    joint = model.joint(model.dof_jntid[speeds.argmax()]).name
    raise ValueError(
        f"its physics diverges even in steps of {1000 * model.opt.timestep:g} ms, first in {joint}. "
        "Raise that joint's armature: in env.robot.armature if it is driven, and else in the file"
    )


@lru_cache(maxsize=8)
def check_standing(assembly: Assembly) -> None:
    """The drives hold a slight crouch for a second, while the base is kept from tipping over."""
    robot, simulator = assembly.robot, Simulator(assembly.model, threads=1)
    simulator.qpos[:] = start = Strider(assembly).stride(0, 0, 0)[0]
    simulator.ctrl[:] = start[robot.angles]
    for _ in range(round(1 / robot.timestep)):
        simulator.qpos[0, 3:7], simulator.qvel[0, 3:6] = (1, 0, 0, 0), 0
        if abs(simulator.qvel).max() > _RUNAWAY_SPEED or simulator.step(stage="none").any():
            raise ValueError(
                f"its physics diverges as it stands, in steps of {1000 * robot.timestep:g} ms. "
                "Raise env.substeps, or set it to null to have it chosen"
            )
    if simulator.qpos[0, 2] < 0.55 * robot.height:
        raise ValueError(
            f"its drives cannot carry its {assembly.model.body_subtreemass[1]:.3g} kg: it sinks from "
            f"{robot.height:.2f} m to {simulator.qpos[0, 2]:.2f} m. Raise env.robot.torque_limit or env.robot.kp"
        )


@lru_cache(maxsize=8)
def check_starter(assembly: Assembly) -> None:
    """In the forward walk, each foot rises and comes down level, and no loop opens."""
    robot, (_, heights, tilts, gap) = assembly.robot, Strider(assembly).walk()
    advice = "Set env.robot.pose to one with bent knees, check env.robot.feet, or bring your own env.motions"
    if gap > 0.02 * robot.height:
        raise ValueError(f"in the starter walk a closed chain opens by {gap:.2g} m or rad. {advice}")
    for foot, height, tilt in zip(robot.feet, heights.T, tilts.T, strict=True):
        if height.max() < 0.4 or abs(height.min()) > 0.4:
            low, high = np.array([height.min(), height.max()]) * LIFT * robot.height
            raise ValueError(f"in the starter walk {foot} only moves from {low:.3f} to {high:.3f} m high. {advice}")
        if robot.skeleton.has_flat_feet and (usual := np.median(tilt[height < 0.4])) > 15:
            raise ValueError(f"in the starter walk {foot} stands tilted by {usual:.0f} degrees. {advice}")
