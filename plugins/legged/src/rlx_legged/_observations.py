"""The observation groups of a physics state. Simulated robots and motion clips go through the same functions."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

import rlx
from rlx_legged._poser import Poser
from rlx_legged._robot import Robot
from rlx_legged._rotations import from_quaternions
from rlx_world import Simulator

PHYSICS_GROUPS = ("state", "privileged_state", "pose", "root_velocity", "foot_lift", "gait", "pd_targets")
"""The groups that clips have."""
BODY_GROUPS = frozenset(("privileged_state", "foot_lift", "gait", "pd_targets"))
"""Those of them that need a `BodyReader`."""

SPIN_SCALE = 0.25
HISTORY_STEPS = 4


_QUANTITIES = {
    "state": ("joint_angles", "joint_velocities", "gravity", "angular_velocity"),
    "history_actor": ("last_action", "angular_velocity", "joint_angles", "joint_velocities", "gravity"),
    "privileged_state": ("height", "body_positions", "body_axes", "body_velocities", "body_angular_velocities"),
    "pose": ("joint_angles", "gravity", "height"),
    "root_velocity": ("heading_velocity", "heading_angular_velocity"),
    "gait": ("centroidal_velocity", "foot_lift", "foot_offset", "speed", "pitch", "height"),
    "balance": ("sole_positions", "sole_normals", "center_velocity", "capture_offset", "foot_heights", "height"),
    **{name: (name,) for name in ("last_action", "clock", "foot_lift", "foot_load", "pd_targets")},
}
OF_JOINTS = ("joint_angles", "joint_velocities", "last_action", "pd_targets")


def layouts(robot: Robot) -> dict[str, list[dict[str, Any]]]:
    """The parts of each observation group, in order. docs/export.md defines the keys."""
    bodies, feet = robot.bodies, len(robot.feet)
    # All the others are vectors.
    sizes = {
        **dict.fromkeys(OF_JOINTS, robot.joints),
        **dict.fromkeys(("height", "foot_lift", "speed", "pitch"), 1),
        **dict.fromkeys(("clock", "foot_load", "foot_offset"), 2),
        "body_positions": 3 * (bodies - 1),
        "body_axes": 6 * bodies,
        "body_velocities": 3 * bodies,
        "body_angular_velocities": 3 * bodies,
        "sole_positions": 3 * feet,
        "sole_normals": 3 * feet,
        "foot_heights": feet,
    }
    scales = {"angular_velocity": SPIN_SCALE}
    return {
        group: [
            {"quantity": name, "size": sizes.get(name, 3), "scale": scales.get(name, 1.0), "delay": delay}
            for name in names
            for delay in (range(1, HISTORY_STEPS + 1) if group == "history_actor" else [0])
        ]
        for group, names in _QUANTITIES.items()
    }


def group_sizes(robot: Robot) -> dict[str, int]:
    return {name: sum(part["size"] for part in parts) for name, parts in layouts(robot).items()}


def physics_groups(groups: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in groups if name in PHYSICS_GROUPS)


class BodyReader:
    """Reads a simulator whose velocity stage is current. The worlds are the last axis, so NumPy's loops are long."""

    def __init__(self, simulator: Simulator, robot: Robot) -> None:
        model, self._robot = simulator.model, robot
        ids = np.array([model.body(name).id for name in (*robot.links, robot.torso)[: robot.bodies]])
        self._xpos, self._xmat, self._cvel = (simulator.bind(field) for field in ("xpos", "xmat", "cvel"))
        self._centres, self._axes, self._anchors = (
            simulator.bind(name) for name in ("subtree_com", "xaxis", "xanchor")
        )
        self._base, self._centre = ids[0], self._centres[:, ids[0], None]
        self._cinert, self._is_own = simulator.bind("cinert"), (model.body_rootid == ids[0]).astype(np.float32)
        self._limb_joints = [joint for limb in robot.limbs for joint in limb]
        self._limb_ids = np.array([model.joint(robot.skeleton.joint_names[j]).id for j in self._limb_joints], int)
        self._limb_bodies = model.jnt_bodyid[self._limb_ids]
        weights = -model.opt.gravity[2] * model.body_subtreemass[self._limb_bodies]
        self._sag_per_metre = weights / robot.gains.kp[self._limb_joints]
        self._position_columns = 3 * ids + np.arange(3)[:, None]
        self._axis_columns = 9 * ids + np.array([[0, 3, 6], [2, 5, 8]])[..., None]
        self._motion_columns = 6 * ids + np.arange(6).reshape(2, 3, 1)
        self._soles = [model.body(name).id for name in robot.soles]
        self._sets = [feet for feet in map(np.flatnonzero, robot.foot_sets.T) if len(feet)]

    def vectors(self, worlds: rlx.Array | slice) -> rlx.Array:
        """Those of `privileged_state` along the world's axes, of shape (vectors, 3, worlds)."""
        position = _gather(self._xpos[worlds] - self._centre[worlds], self._position_columns)
        x_axis, z_axis = _gather(self._xmat[worlds], self._axis_columns)
        if self._robot.head_height is not None:
            position[:, -1] += self._robot.head_height * z_axis[:, -1]
        spin, velocity = _gather(self._cvel[worlds], self._motion_columns)
        bodies = self._robot.bodies
        vectors = np.empty((5 * bodies - 1, 3, position.shape[-1]), np.float32)
        offsets, axes, velocities, spins = np.split(vectors.swapaxes(0, 1), np.array([1, 3, 4]) * bodies - 1, axis=1)
        offsets[:], axes[:, ::2], axes[:, 1::2] = position[:, 1:] - position[:, :1], x_axis, z_axis
        velocities[:], spins[:] = velocity_at(position, spin, velocity), spin
        return vectors

    def foot_lift(self, worlds: rlx.Array | slice, base_height: rlx.Array) -> rlx.Array:
        sole = self._robot.sole
        height = (self._xpos[:, self._soles, 2] - self._centre[..., 2])[worlds].astype(np.float32)
        slope, up = (self._xmat[:, self._soles, entry][worlds].astype(np.float32) for entry in (6, 8))
        # Of the heel or the toe, whichever is lower, so that rising on tiptoe lifts nothing.
        lowest = height - sole.depth * up + np.minimum(sole.heel * slope, sole.toe * slope)
        # A set has lifted only if all its feet have, so another gait, such as a pace, lifts neither set.
        first, *second = (lowest[:, feet].min(axis=1, keepdims=True) for feet in self._sets)
        if second:
            return first - second[0]
        ground = self._xpos[worlds, self._base, 2:] - base_height
        return first + (self._centre[worlds, :, 2] - ground).astype(np.float32)

    def centroidal_velocity(self, worlds: rlx.Array | slice, yaw: rlx.Array) -> rlx.Array:
        """The centre of mass's forward and sideways speed, and the vertical angular momentum over the inertia.

        The base moves the same on average, but shakes twice as much.
        """
        _, _, zz, _, xz, yz, hx, hy, hz, mass = np.ascontiguousarray(self._cinert[worlds].T, np.float32)
        wx, wy, wz, vx, vy, _ = np.ascontiguousarray(self._cvel[worlds].T, np.float32)
        momenta = mass * vx + wy * hz - wz * hy, mass * vy + wz * hx - wx * hz
        spin = xz * wx + yz * wy + zz * wz + hx * vy - hy * vx
        velocity = self._is_own @ np.array([*momenta, spin]) / (self._is_own @ np.array([mass, mass, zz]))
        return in_heading_frame(velocity[None], yaw)

    def foot_offset(self, worlds: rlx.Array | slice, yaw: rlx.Array) -> rlx.Array:
        """How far the first set of feet is ahead and to the left of the second, or else of the centre of mass."""
        soles = (self._xpos[:, self._soles] - self._centre)[worlds]
        first, *second = (soles[:, feet].mean(axis=1) for feet in self._sets)
        return in_heading_frame((first - sum(second)).T[None], yaw)[:, :2]

    def gravity_offsets(self, worlds: rlx.Array | slice) -> rlx.Array:
        """For each joint of a limb, the error at which its drive bears the limb's weight. Others have 0."""
        lever = (self._centres[:, self._limb_bodies, :2] - self._anchors[:, self._limb_ids, :2])[worlds]
        axis = self._axes[:, self._limb_ids, :2][worlds]
        sag = np.zeros((len(axis), self._robot.joints))
        sag[:, self._limb_joints] = self._sag_per_metre * (axis[..., 0] * lever[..., 1] - axis[..., 1] * lever[..., 0])
        return sag


def _gather(field: rlx.Array, columns: rlx.Array) -> rlx.Array:
    return field.reshape(len(field), -1).astype(np.float32).T[columns]


def velocity_at(position: rlx.Array, spin: rlx.Array, velocity: rlx.Array) -> rlx.Array:
    """Moves the velocity in `cvel` from the robot's centre of mass to a body's origin. Components come first."""
    moved = velocity.copy()
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        moved[i] += spin[j] * position[k] - spin[k] * position[j]
    return moved


def observe(
    robot: Robot,
    physics: rlx.Array,
    default_pose: rlx.Array,
    groups: Collection[str],
    reader: BodyReader | None = None,
    worlds: rlx.Array | slice = slice(None),
) -> dict[str, rlx.Array]:
    """Those of `PHYSICS_GROUPS` that are in `groups`, without noise. The reader's `worlds` are in these states."""
    base = from_quaternions(physics[:, 3:7])
    gravity, height = -base[:, 2], physics[:, 2:3]
    angles = physics[:, robot.angles] - default_pose
    obs = {}
    if "state" in groups:
        obs["state"] = _join(angles, physics[:, robot.rates], gravity, physics[:, robot.spin] * SPIN_SCALE)
    if "pose" in groups:
        obs["pose"] = _join(angles, gravity, height)
    yaw = np.arctan2(base[:, 1, 0], base[:, 0, 0])
    if "root_velocity" in groups:
        motion = np.array([physics[:, robot.velocity].T, _world_spin(physics[:, robot.spin], base).T], np.float32)
        obs["root_velocity"] = _join(in_heading_frame(motion, yaw))
    if reader and "gait" in groups:
        velocity = reader.centroidal_velocity(worlds, yaw)
        feet = reader.foot_lift(worlds, height), reader.foot_offset(worlds, yaw)
        speed = np.hypot(velocity[:, :1], velocity[:, 1:2])
        obs["gait"] = _join(velocity, *feet, speed, gravity[:, :1], height)
    if reader and "pd_targets" in groups:
        obs["pd_targets"] = _join(angles + reader.gravity_offsets(worlds))
    if reader and "privileged_state" in groups:
        obs["privileged_state"] = _join(height, in_heading_frame(reader.vectors(worlds), yaw))
    if reader and "foot_lift" in groups:
        obs["foot_lift"] = reader.foot_lift(worlds, height)
    return obs


def _world_spin(spin: rlx.Array, base: rlx.Array) -> rlx.Array:
    """The base's angular velocity in the world frame, given its rotation matrices."""
    return np.einsum("nij,nj->ni", base, spin)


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

    def __init__(self, robot: Robot, poser: Poser, default_pose: rlx.Array, groups: Sequence[str]) -> None:
        self._robot, self._poser, self._default_pose, self._groups = robot, poser, default_pose, groups
        self._reader, model = BodyReader(poser.simulator, robot), poser.simulator.model
        arrays = (default_pose, model.body_pos, model.body_quat, model.jnt_pos, model.jnt_axis)
        self.key = (tuple(groups), robot.clips_have_world_spin, b"".join(array.tobytes() for array in arrays))
        """Observers of one skeleton that have one key give the same observations."""

    def __call__(self, physics: rlx.Array) -> dict[str, rlx.Array]:
        robot, sizes, start = self._robot, group_sizes(self._robot), 0
        obs = {name: np.empty((len(physics), sizes[name]), np.float32) for name in self._groups}
        if not len(physics):
            return obs
        needs_bodies = BODY_GROUPS.intersection(self._groups)
        for states in self._poser.chunks(physics) if needs_bodies else [physics.astype(np.float64)]:
            part = observe(robot, states, self._default_pose, self._groups, self._reader, slice(len(states)))
            for name, values in part.items():
                obs[name][start : start + len(states)] = values
            start += len(states)
        if robot.clips_have_world_spin and "state" in obs:
            obs["state"][:, -3:] = _world_spin(physics[:, robot.spin], from_quaternions(physics[:, 3:7]))
        return obs
