"""Domain randomisation: robots that differ, joints whose zero is off, and pushes."""

import numpy as np

import rlx
from rlx_humanoid import robot
from rlx_humanoid.settings import Randomization
from rlx_world import Simulator


def vary_robots(simulator: Simulator, ranges: Randomization, rng: np.random.Generator) -> None:
    """Gives each world its own masses, friction and torso centre of mass."""
    model, worlds = simulator.model, simulator.num_envs
    scale = rng.uniform(*ranges.mass, (worlds, model.nbody))
    friction = simulator.get_parameter("geom_friction")
    on_robot = model.body_rootid[model.geom_bodyid] == model.body("pelvis").id
    friction[:, on_robot, 0] = rng.uniform(*ranges.friction, (worlds, 1))
    centres = simulator.get_parameter("body_ipos")
    centres[:, model.body("torso_link").id] += rng.uniform(-ranges.torso_com, ranges.torso_com, (worlds, 3))
    simulator.set_parameters(
        {
            "body_mass": model.body_mass * scale,
            "body_inertia": model.body_inertia * scale[..., None],
            "geom_friction": friction,
            "body_ipos": centres,
        }
    )


def joint_offsets(count: int, ranges: Randomization, rng: np.random.Generator) -> rlx.Array:
    return rng.uniform(-ranges.joint_offset, ranges.joint_offset, (count, robot.NUM_JOINTS))


def delays(count: int, ranges: Randomization, rng: np.random.Generator) -> rlx.Array:
    """In physics steps."""
    return rng.integers(round(ranges.action_delay / robot.TIMESTEP), size=count, endpoint=True)


def steps_to_push(count: int, ranges: Randomization, rng: np.random.Generator) -> rlx.Array:
    return np.ceil(rng.uniform(*ranges.push_interval, count) / robot.CONTROL_PERIOD).astype(np.int64)


def push(simulator: Simulator, worlds: rlx.Array, ranges: Randomization, rng: np.random.Generator) -> None:
    linear, angular = rng.uniform(-1, 1, (2, len(worlds), 3))
    simulator.push(linear * (ranges.push_speed, ranges.push_speed, 0), angular * ranges.push_spin, worlds)
