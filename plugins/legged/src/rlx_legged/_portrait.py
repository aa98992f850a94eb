"""What `rlx check` shows of a robot: its figures, and a picture."""

from contextlib import closing

import mujoco
import numpy as np

import rlx
from rlx_legged._model import Assembly
from rlx_legged.settings import TaskSettings
from rlx_world import Camera, Simulator

_FOOT_COLOURS = ((1, 0.5, 0, 1), (0.6, 0.1, 0.8, 1))


def facts(assembly: Assembly, default_pose: rlx.Array) -> dict[str, str]:
    robot = assembly.robot
    shape = f"flat and {robot.sole.toe - robot.sole.heel:.2f} m long" if robot.sole.toe else "round"
    ranges = zip(robot.skeleton.joint_names, default_pose - robot.reach, default_pose + robot.reach, strict=True)
    return {
        "height of the base": f"{robot.height:.3f} m",
        "mass": f"{assembly.model.body(robot.links[0]).subtreemass[0]:.2f} kg",
        "feet": f"{len(robot.feet)}, {shape}",
        "physics step": f"{1000 * robot.timestep:g} ms",
        **{f"action {name}": f"{low:.2f} to {high:.2f} rad" for name, low, high in ranges},
    }


def portrait(assembly: Assembly, settings: TaskSettings) -> rlx.Array:
    """Standing, from two sides. The base's x, y and z are red, green and blue; each set of feet has a colour."""
    robot, spec = assembly.robot, assembly.scene(settings)
    base, shapes = spec.body(robot.links[0]), mujoco.mjtGeom
    for geom in base.find_all(mujoco.mjtObj.mjOBJ_GEOM):
        # Shapes that collide are often hidden, and they are what the robot stands on.
        if geom.conaffinity:
            geom.group, geom.material, geom.rgba = 0, "", (0.8, 0.8, 0.8, 0.7)
    for axis in np.eye(3):
        ends = (0, 0, 0, *robot.view * axis * (0.8, 0.5, 0.5))
        base.add_site(
            type=shapes.mjGEOM_CAPSULE, fromto=ends, size=(0.008 * robot.view, 0, 0), rgba=(*axis, 1), group=0
        )
    sole = robot.sole
    size = ((sole.toe - sole.heel) / 2 + 0.04 * robot.view, 0.06 * robot.view, 0.004 * robot.view)
    for index, name in enumerate(robot.soles):
        colour = _FOOT_COLOURS[index not in robot.first_feet]
        spec.body(name).add_site(
            type=shapes.mjGEOM_BOX, pos=(sole.middle, 0, -sole.depth), size=size, rgba=colour, group=0
        )
    with closing(Simulator(spec.compile(), threads=1)) as simulator:
        simulator.qpos[:] = robot.standing_qpos
        distance = max(2 * robot.view, 3.2 * robot.height)
        views = [Camera(follow=base.name, distance=distance, azimuth=turn, elevation=-12) for turn in (145, 90)]
        return np.hstack([simulator.picture(0, 480, 540, view) for view in views])
