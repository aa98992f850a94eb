"""The observation groups. Simulated robots and motion clips go through the same functions."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

import rlx
from rlx_humanoid import robot
from rlx_humanoid.skeleton import from_quaternions, turn
from rlx_world import Simulator

GROUP_SIZES = {
    "state": 64,
    "last_action": 29,
    "history_actor": 372,
    "privileged_state": 463,
    "pose": 33,
    "root_velocity": 6,
}
PHYSICS_GROUPS = ("state", "privileged_state", "pose", "root_velocity")
"""The groups that depend on the physics state alone."""

_SPIN_SCALE = 0.25
STATE_NOISE = np.repeat(np.float32([0.01, 0.5, 0.05, 0.2 * _SPIN_SCALE]), [29, 29, 3, 3])
"""The largest noise on each entry of `state`."""

_HISTORY_STEPS = 4
_CHUNK = 512


@dataclass(frozen=True)
class Bodies:
    """Some bodies of each world, in the world frame: arrays of shape (worlds, bodies, ...)."""

    position: rlx.Array
    rotation: rlx.Array
    velocity: rlx.Array
    """Of each body's origin."""
    spin: rlx.Array


class BodyReader:
    """Reads bodies, given as indices into `BODY_NAMES`, from a simulator whose velocity stage is current."""

    def __init__(self, simulator: Simulator, bodies: Sequence[int] = range(len(robot.BODY_NAMES))) -> None:
        links = (*robot.LINK_NAMES, robot.LINK_NAMES[robot.TORSO])
        self._ids = np.array([simulator.model.body(links[body]).id for body in bodies])
        self._head_is_last = bodies[-1] == robot.BODY_NAMES.index("head")
        self._xpos, self._xmat, self._cvel = (simulator.bind(field) for field in ("xpos", "xmat", "cvel"))
        self._centre = simulator.bind("subtree_com")[:, simulator.model.body("pelvis").id, None]

    def read(self, worlds: rlx.Array | slice = slice(None)) -> Bodies:
        position = self._xpos[worlds].take(self._ids, axis=1)
        rotation = self._xmat[worlds].take(self._ids, axis=1).reshape(*position.shape, 3)
        if self._head_is_last:
            position[:, -1] += rotation[:, -1, :, 2] * robot.HEAD_HEIGHT
        # `cvel` is the motion of each body at the robot's centre of mass, not at its own origin.
        motion = self._cvel[worlds].take(self._ids, axis=1)
        spin = motion[..., :3]
        velocity = _cross(spin, position - self._centre[worlds])
        velocity += motion[..., 3:]
        return Bodies(position, rotation, velocity, spin)


def observe(
    physics: rlx.Array, bodies: Bodies | None, default_pose: rlx.Array, groups: Collection[str]
) -> dict[str, rlx.Array]:
    """Those of `PHYSICS_GROUPS` that are in `groups`, without noise. Only `privileged_state` needs `bodies`."""
    pelvis = from_quaternions(physics[:, 3:7])
    gravity = -pelvis[:, 2]
    angles = physics[:, robot.ANGLES] - default_pose
    obs = {}
    if "state" in groups:
        obs["state"] = _join(angles, physics[:, robot.RATES], gravity, physics[:, robot.SPIN] * _SPIN_SCALE)
    if "pose" in groups:
        obs["pose"] = _join(angles, gravity, physics[:, 2:3])
    if "root_velocity" in groups or "privileged_state" in groups:
        # Row vectors times the heading's matrix are in the heading's frame.
        heading = turn(2, np.arctan2(pelvis[:, 1, 0], pelvis[:, 0, 0]))
        if "root_velocity" in groups:
            motion = np.stack([physics[:, robot.VELOCITY], world_spin(physics, pelvis)], axis=1)
            obs["root_velocity"] = _join((motion @ heading).reshape(-1, 6))
        if "privileged_state" in groups:
            assert bodies is not None
            obs["privileged_state"] = _privileged(bodies, heading)
    return obs


def world_spin(physics: rlx.Array, pelvis: rlx.Array) -> rlx.Array:
    """The pelvis's angular velocity in the world frame, given its rotation matrices."""
    return np.einsum("nij,nj->ni", pelvis, physics[:, robot.SPIN])


def _privileged(bodies: Bodies, heading: rlx.Array) -> rlx.Array:
    vectors = np.empty((len(heading), 154, 3), np.float32)
    vectors[:, :30] = bodies.position[:, 1:] - bodies.position[:, :1]
    vectors[:, 30:92:2] = bodies.rotation[..., 0]
    vectors[:, 31:92:2] = bodies.rotation[..., 2]
    vectors[:, 92:123] = bodies.velocity
    vectors[:, 123:] = bodies.spin
    return _join(bodies.position[:, 0, 2:], (vectors @ heading.astype(np.float32)).reshape(-1, 462))


def _join(*parts: rlx.Array) -> rlx.Array:
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _cross(a: rlx.Array, b: rlx.Array) -> rlx.Array:
    # Half the cost of np.cross, which copies its arguments.
    product = np.empty(b.shape)
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        np.subtract(a[..., j] * b[..., k], a[..., k] * b[..., j], out=product[..., i])
    return product


class StateObserver:
    """Observes any number of physics states without simulating them."""

    def __init__(self, model: mujoco.MjModel, default_pose: rlx.Array, groups: Sequence[str], threads: int) -> None:
        self._default_pose, self._groups = default_pose, groups
        if "privileged_state" in groups:
            model = copy.copy(model)
            model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
            self._simulator = Simulator(model, _CHUNK, threads)
            self._reader = BodyReader(self._simulator)

    def __call__(self, physics: rlx.Array) -> dict[str, rlx.Array]:
        obs = {name: np.empty((len(physics), GROUP_SIZES[name]), np.float32) for name in self._groups}
        for start in range(0, len(physics), _CHUNK):
            states = physics[start : start + _CHUNK].astype(np.float64)
            bodies = self._pose(states) if "privileged_state" in obs else None
            for name, values in observe(states, bodies, self._default_pose, self._groups).items():
                obs[name][start : start + _CHUNK] = values
        return obs

    def _pose(self, states: rlx.Array) -> Bodies:
        count = len(states)
        self._simulator.qpos[:count], self._simulator.qvel[:count] = np.hsplit(states, [robot.QPOS_SIZE])
        self._simulator.forward(np.arange(count))
        return self._reader.read(slice(count))


def _history_sources() -> rlx.Array:
    """For each entry of `history_actor`, its place in the step before's `state`, `last_action` and `history_actor`."""
    sources: list[int] = []
    history_start = GROUP_SIZES["state"] + GROUP_SIZES["last_action"]
    # Action, angular velocity, angles, rates, gravity.
    for start, stop in ((64, 93), (61, 64), (0, 29), (29, 58), (58, 61)):
        older = history_start + len(sources)
        sources += [*range(start, stop), *range(older, older + (_HISTORY_STEPS - 1) * (stop - start))]
    return np.array(sources)


HISTORY_SOURCES = _history_sources()
