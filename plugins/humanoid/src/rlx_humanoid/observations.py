"""The observation groups. Simulated robots and motion clips go through the same functions."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

import rlx
from rlx_humanoid import robot
from rlx_humanoid.skeleton import SOLE_DEPTH, from_quaternions
from rlx_world import Simulator

GROUP_SIZES = {
    "state": 64,
    "last_action": 29,
    "history_actor": 372,
    "privileged_state": 463,
    "pose": 33,
    "root_velocity": 6,
    "balance": 21,
    "clock": 2,
    "foot_lift": 1,
    "foot_load": 2,
}
PHYSICS_GROUPS = ("state", "privileged_state", "pose", "root_velocity", "foot_lift")
"""The groups that clips have."""
BODY_GROUPS = frozenset(("privileged_state", "foot_lift"))
"""Those of them that need `Bodies`."""

SPIN_SCALE = 0.25
STATE_NOISE = np.repeat([0.01, 0.5, 0.05, 0.2 * SPIN_SCALE], [29, 29, 3, 3]).astype(np.float32)
"""The largest noise on each entry of `state`."""

HISTORY_STEPS = 4
_CHUNK = 512


@dataclass(frozen=True)
class Bodies:
    """Vectors of some bodies along the world's axes, each of shape (3, bodies, worlds).

    The worlds come last so that NumPy's inner loops are long.
    """

    position: rlx.Array
    """From the robot's centre of mass."""
    x_axis: rlx.Array
    z_axis: rlx.Array
    velocity: rlx.Array
    """Of each body's origin."""
    spin: rlx.Array


class BodyReader:
    """Reads all of `BODY_NAMES` from a simulator whose velocity stage is current."""

    def __init__(self, simulator: Simulator) -> None:
        model = simulator.model
        ids = np.array([model.body(name).id for name in (*robot.LINK_NAMES, robot.LINK_NAMES[robot.TORSO])])
        self._xpos, self._xmat, self._cvel = (simulator.bind(field) for field in ("xpos", "xmat", "cvel"))
        self._centre = simulator.bind("subtree_com")[:, ids[0], None]
        self._position_columns = 3 * ids + np.arange(3)[:, None]
        self._axis_columns = 9 * ids + np.array([[0, 3, 6], [2, 5, 8]])[..., None]
        self._motion_columns = 6 * ids + np.arange(6).reshape(2, 3, 1)

    def read(self, worlds: rlx.Array | slice) -> Bodies:
        position = _gather(self._xpos[worlds] - self._centre[worlds], self._position_columns)
        x_axis, z_axis = _gather(self._xmat[worlds], self._axis_columns)
        position[:, -1] += robot.HEAD_HEIGHT * z_axis[:, -1]
        spin, velocity = _gather(self._cvel[worlds], self._motion_columns)
        return Bodies(position, x_axis, z_axis, velocity_at(position, spin, velocity), spin)


def _gather(field: rlx.Array, columns: rlx.Array) -> rlx.Array:
    return field.reshape(len(field), -1).astype(np.float32).T[columns]


def velocity_at(position: rlx.Array, spin: rlx.Array, velocity: rlx.Array) -> rlx.Array:
    """Moves the velocity in `cvel` from the robot's centre of mass to a body's origin. Components come first."""
    moved = velocity.copy()
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        moved[i] += spin[j] * position[k] - spin[k] * position[j]
    return moved


def observe(
    physics: rlx.Array, bodies: Bodies | None, default_pose: rlx.Array, groups: Collection[str]
) -> dict[str, rlx.Array]:
    """Those of `PHYSICS_GROUPS` that are in `groups`, without noise."""
    pelvis = from_quaternions(physics[:, 3:7])
    gravity = -pelvis[:, 2]
    angles = physics[:, robot.ANGLES] - default_pose
    obs = {}
    if "state" in groups:
        obs["state"] = _join(angles, physics[:, robot.RATES], gravity, physics[:, robot.SPIN] * SPIN_SCALE)
    if "pose" in groups:
        obs["pose"] = _join(angles, gravity, physics[:, 2:3])
    yaw = np.arctan2(pelvis[:, 1, 0], pelvis[:, 0, 0])
    if "root_velocity" in groups:
        motion = np.array([physics[:, robot.VELOCITY].T, _world_spin(physics, pelvis).T], np.float32)
        obs["root_velocity"] = _join(in_heading_frame(motion, yaw))
    if "privileged_state" in groups:
        assert bodies is not None
        obs["privileged_state"] = _join(physics[:, 2:3], in_heading_frame(_body_vectors(bodies), yaw))
    if "foot_lift" in groups:
        assert bodies is not None
        height, slope, up = (x[2, robot.FEET, :] for x in (bodies.position, bodies.x_axis, bodies.z_axis))
        # Of the heel or the toe, whichever is lower, so that rising on tiptoe lifts nothing.
        left, right = height - SOLE_DEPTH * up + np.minimum(robot.HEEL * slope, robot.TOE * slope)
        obs["foot_lift"] = (left - right)[:, None]
    return obs


def _world_spin(physics: rlx.Array, pelvis: rlx.Array) -> rlx.Array:
    """The pelvis's angular velocity in the world frame, given its rotation matrices."""
    return np.einsum("nij,nj->ni", pelvis, physics[:, robot.SPIN])


def _body_vectors(bodies: Bodies) -> rlx.Array:
    vectors = np.empty((154, 3, bodies.position.shape[-1]), np.float32)
    by_component = vectors.swapaxes(0, 1)
    by_component[:, :30] = bodies.position[:, 1:] - bodies.position[:, :1]
    by_component[:, 30:92:2] = bodies.x_axis
    by_component[:, 31:92:2] = bodies.z_axis
    by_component[:, 92:123] = bodies.velocity
    by_component[:, 123:] = bodies.spin
    return vectors


def in_heading_frame(vectors: rlx.Array, yaw: rlx.Array) -> rlx.Array:
    """Turns vectors of shape (count, 3, worlds) by -yaw, in place, and gives them as one row per world."""
    cos, sin = np.cos(yaw).astype(np.float32), np.sin(yaw).astype(np.float32)
    x, y = vectors[:, 0], vectors[:, 1]
    vectors[:, 0], vectors[:, 1] = cos * x + sin * y, cos * y - sin * x
    return vectors.reshape(-1, len(yaw)).T


def _join(*parts: rlx.Array) -> rlx.Array:
    joined = np.empty((len(parts[0]), sum(part.shape[1] for part in parts)), np.float32)
    return np.concatenate(parts, axis=1, out=joined)


class StateObserver:
    """Observes any number of physics states without simulating them."""

    def __init__(
        self, model: mujoco.MjModel, default_pose: rlx.Array, groups: Sequence[str], legacy_spin: bool, threads: int
    ) -> None:
        self._default_pose, self._groups, self._legacy_spin = default_pose, groups, legacy_spin
        arrays = (default_pose, model.body_pos, model.body_quat, model.jnt_pos, model.jnt_axis)
        self.key = (tuple(groups), legacy_spin, b"".join(array.tobytes() for array in arrays))
        """Observers with one key give the same observations."""
        if BODY_GROUPS.intersection(groups):
            model = copy.copy(model)
            model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
            self._simulator = Simulator(model, _CHUNK, threads)
            self._reader = BodyReader(self._simulator)

    def __call__(self, physics: rlx.Array) -> dict[str, rlx.Array]:
        obs = {name: np.empty((len(physics), GROUP_SIZES[name]), np.float32) for name in self._groups}
        for start in range(0, len(physics), _CHUNK):
            states = physics[start : start + _CHUNK].astype(np.float64)
            bodies = self._pose(states) if BODY_GROUPS.intersection(obs) else None
            for name, values in observe(states, bodies, self._default_pose, self._groups).items():
                obs[name][start : start + _CHUNK] = values
        if self._legacy_spin and "state" in obs:
            obs["state"][:, -3:] = _world_spin(physics, from_quaternions(physics[:, 3:7]))
        return obs

    def _pose(self, states: rlx.Array) -> Bodies:
        count = len(states)
        self._simulator.qpos[:count], self._simulator.qvel[:count] = np.hsplit(states, [robot.QPOS_SIZE])
        self._simulator.forward(np.arange(count))
        return self._reader.read(slice(count))


def clock(episode_steps: rlx.Array, stride_rate: float) -> rlx.Array:
    phase = 2 * np.pi * stride_rate * robot.CONTROL_PERIOD * episode_steps
    return np.stack([np.cos(phase), np.sin(phase)], axis=1, dtype=np.float32)


def next_history(history: rlx.Array, state: rlx.Array, last_action: rlx.Array) -> rlx.Array:
    """The `history_actor` of the step after the one that had these groups."""
    shifted = np.empty_like(history)
    start = 0
    # Action, angular velocity, angles, rates, gravity.
    for newest in (last_action, state[:, 61:], state[:, :29], state[:, 29:58], state[:, 58:61]):
        size = newest.shape[1]
        stop = start + HISTORY_STEPS * size
        shifted[:, start : start + size] = newest
        shifted[:, start + size : stop] = history[:, start : stop - size]
        start = stop
    return shifted
