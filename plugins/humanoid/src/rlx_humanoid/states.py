"""Physics states of the G1, which are MuJoCo's qpos followed by its qvel."""

import numpy as np

import rlx
from rlx_humanoid import robot
from rlx_humanoid.observations import observe
from rlx_humanoid.skeleton import from_quaternions

_STANDING_HEIGHT = 0.8
_UPRIGHT_HEIGHT_ERROR = 0.25
_UPRIGHT_TILT_ERROR = np.radians(45)


def checked(physics: rlx.Array) -> rlx.Array:
    physics = np.asarray(physics)
    if physics.ndim != 2 or physics.shape[1] != robot.PHYSICS_SIZE:
        raise rlx.InputError(f"G1 states are rows of {robot.PHYSICS_SIZE} numbers, not of shape {physics.shape}")
    if not (np.isfinite(physics).all() and physics[:, 3:7].any(axis=1).all()):
        raise rlx.InputError("a G1 state must be finite, with a pelvis quaternion that is not zero")
    return physics


def standing() -> rlx.Array:
    qpos = [0, 0, _STANDING_HEIGHT, 1, 0, 0, 0, *robot.NOMINAL_POSE]
    return np.concatenate([qpos, np.zeros(robot.QVEL_SIZE)], dtype=np.float32)


def at_rest(physics: rlx.Array) -> rlx.Array:
    resting = np.array(physics)
    resting[..., robot.QPOS_SIZE :] = 0
    return resting


def heading_velocity(physics: rlx.Array) -> rlx.Array:
    return observe(physics, None, robot.NOMINAL_POSE, ["root_velocity"])["root_velocity"][:, (0, 1, 5)]


def path_from(start: rlx.Array, physics: rlx.Array) -> rlx.Array:
    """The x and y of the states, moved and turned so that the first has the place and heading of `start`."""
    if not len(physics):
        return physics[:, :2]
    wanted, own = (complex(*from_quaternions(state[3:7])[:2, 0]) for state in (start, physics[0]))
    path = (physics[:, :2] - physics[0, :2]) @ (1, 1j) * np.exp(1j * (np.angle(wanted) - np.angle(own)))
    return start[:2] + np.column_stack([path.real, path.imag])


def relative_height(physics: rlx.Array) -> rlx.Array:
    return physics[..., 2] / _STANDING_HEIGHT


def upright(physics: rlx.Array, reference: rlx.Array) -> rlx.Array:
    up, reference_up = (from_quaternions(states[..., 3:7])[..., 2, :] for states in (physics, reference))
    level = np.abs(physics[..., 2] - reference[..., 2]) <= _UPRIGHT_HEIGHT_ERROR
    return level & ((up * reference_up).sum(axis=-1) >= np.cos(_UPRIGHT_TILT_ERROR))
