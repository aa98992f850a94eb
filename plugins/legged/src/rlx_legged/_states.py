"""Physics states, which are MuJoCo's qpos followed by its qvel."""

import mujoco
import numpy as np

import rlx
from rlx_legged._observations import observe
from rlx_legged._robot import Robot
from rlx_legged._rotations import from_quaternions
from rlx_legged._terrain import depth_in_ground

_UPRIGHT_HEIGHT_ERROR = 0.25
_UPRIGHT_TILT_ERROR = np.radians(45)


def checked(robot: Robot, physics: rlx.Array) -> rlx.Array:
    physics = np.asarray(physics)
    if physics.ndim != 2 or physics.shape[1] != robot.physics_size:
        raise rlx.InputError(f"states are rows of {robot.physics_size} numbers, not of shape {physics.shape}")
    if not (np.isfinite(physics).all() and physics[:, 3:7].any(axis=1).all()):
        raise rlx.InputError(f"a state must be finite, with a {robot.skeleton.base} quaternion that is not zero")
    return physics


def standing(robot: Robot) -> rlx.Array:
    return np.concatenate([robot.standing_qpos, np.zeros(robot.qvel_size)], dtype=np.float32)


def lying(robot: Robot, model: mujoco.MjModel) -> dict[str, rlx.Array]:
    """The nominal pose, turned to lie on each side, just above the model's flat floor."""
    # A robot with more feet has its back on top, and stands on its front.
    turns = {"back": (1, 0, -1, 0), "front": (1, 0, 1, 0)} if len(robot.feet) <= 2 else {"back": (0, 1, 0, 0)}
    data, starts = mujoco.MjData(model), {}
    for side, turn in (turns | {"left": (1, -1, 0, 0), "right": (1, 1, 0, 0)}).items():
        starts[side] = state = standing(robot)
        state[2:7] = 0, *np.divide(turn, np.linalg.norm(turn))
        data.qpos[:] = state[: robot.qpos_size]
        state[2] = depth_in_ground(model, data) + 0.02 * robot.size
    return starts


def heading(physics: rlx.Array) -> rlx.Array:
    forward = from_quaternions(physics[..., 3:7])[..., 0]
    return np.arctan2(forward[..., 1], forward[..., 0])


def heading_velocity(robot: Robot, physics: rlx.Array) -> rlx.Array:
    return observe(robot, physics, np.zeros(robot.joints), ["root_velocity"])["root_velocity"][:, (0, 1, 5)]


def path_from(start: rlx.Array, physics: rlx.Array) -> rlx.Array:
    """The x and y of the states, moved and turned so that the first has the place and heading of `start`."""
    if not len(physics):
        return physics[:, :2]
    path = (physics[:, :2] - physics[0, :2]) @ (1, 1j) * np.exp(1j * (heading(start) - heading(physics[0])))
    return start[:2] + np.column_stack([path.real, path.imag])


def upright(robot: Robot, physics: rlx.Array, reference: rlx.Array) -> rlx.Array:
    up, reference_up = (from_quaternions(states[..., 3:7])[..., 2, :] for states in (physics, reference))
    level = np.abs(physics[..., 2] - reference[..., 2]) <= _UPRIGHT_HEIGHT_ERROR * robot.size
    return level & ((up * reference_up).sum(axis=-1) >= np.cos(_UPRIGHT_TILT_ERROR))
