"""The auxiliary terms: non-negative costs of the last step, which an agent weights as it likes.

Poses and velocities are those after the step. Torques and contact forces are those of its last physics step, and the
forces are net, in the world frame, and include the robot's contacts with itself.
"""

import numpy as np

import rlx
from rlx_legged._observations import velocity_at
from rlx_legged._robot import Robot
from rlx_world import Simulator

WEIGHTS = {
    "penalty_torques": 0.0,
    "penalty_action_rate": -0.1,
    "limits_dof_pos": -10.0,
    "limits_torque": 0.0,
    "penalty_undesired_contact": -1.0,
    "penalty_feet_ori": -0.4,
    "penalty_ankle_roll": -4.0,
    "penalty_slippage": -2.0,
}

_SOFT_LIMIT = 0.95
_TOUCH_NEWTONS = 1.0


class Penalties:
    """Computes the terms from a simulator that has just stepped."""

    def __init__(self, simulator: Simulator, robot: Robot) -> None:
        model, self._robot, self._qpos = simulator.model, robot, simulator.qpos
        base, ranges = model.body(robot.links[0]), robot.skeleton.joint_ranges
        self._torque = simulator.bind("actuator_force")
        self._sensors = simulator.bind("sensordata")
        self._feet = np.array([model.body(name).id for name in robot.soles])
        self._xpos, self._xmat, self._cvel = (simulator.bind(field) for field in ("xpos", "xmat", "cvel"))
        self._centre = simulator.bind("subtree_com")[:, base.id, None]
        self._weight = -model.opt.gravity[2] * base.subtreemass[0]
        self._soft_torque = _SOFT_LIMIT * robot.gains.torque_limit
        self._middle = ranges.mean(axis=1)
        self._soft_reach = _SOFT_LIMIT * (ranges[:, 1] - self._middle)
        links = [model.sensor(index).name.rpartition("/")[0] for index in range(model.nsensor)]
        # A contact sensor reads the force that its body exerts, and a link may have several bodies or none.
        self._link_sensors = -np.equal.outer(robot.feet + robot.no_touch, links).astype(np.float64)

    def foot_loads(self) -> rlx.Array:
        """The upward force on each of the two sets of feet as a share of the robot's weight, from 0 to 1."""
        return np.clip(self._forces()[:, : len(self._feet), 2] @ self._robot.foot_sets / self._weight, 0, 1).astype(
            np.float32
        )

    def _forces(self) -> rlx.Array:
        return self._link_sensors @ self._sensors.reshape(len(self._sensors), -1, 3)

    def __call__(self, action_change: rlx.Array) -> rlx.Array:
        """One row per world, one column per entry of `WEIGHTS`."""
        robot, angles = self._robot, self._qpos[:, self._robot.angles]
        foot_forces, other_forces = np.split(self._forces(), [len(self._feet)], axis=1)
        motion = self._cvel[:, self._feet].T
        foot_velocity = velocity_at((self._xpos[:, self._feet] - self._centre).T, motion[:3], motion[3:]).T
        tilt = np.hypot(self._xmat[:, self._feet, 6], self._xmat[:, self._feet, 7]) * robot.skeleton.has_flat_feet
        terms = (
            _squares(self._torque),
            _squares(action_change),
            _excess(angles - self._middle, self._soft_reach),
            _excess(self._torque, self._soft_torque),
            (np.abs(other_forces) > _TOUCH_NEWTONS).any(axis=(1, 2)),
            ((foot_forces[..., 2] > _TOUCH_NEWTONS) * tilt).sum(axis=1),
            _squares(angles[:, list(robot.ankle_rolls)]),
            ((_squares(foot_forces) > _TOUCH_NEWTONS**2) * np.sqrt(_squares(foot_velocity))).sum(axis=1),
        )
        return np.stack(terms, axis=1, dtype=np.float32)


def _squares(values: rlx.Array) -> rlx.Array:
    return np.einsum("...i,...i->...", values, values)


def _excess(values: rlx.Array, bounds: rlx.Array) -> rlx.Array:
    return np.maximum(np.abs(values) - bounds, 0).sum(axis=1)
