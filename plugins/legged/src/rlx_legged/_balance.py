"""The `balance` group and its auxiliary term, built on the capture point (Pratt et al., 2006).

The capture point is where the robot would have to stand to come to rest. It responds to an action at once.
"""

import numpy as np

import rlx
from rlx_legged._observations import in_heading_frame
from rlx_legged._robot import Robot
from rlx_world import Simulator

TERM, WEIGHT = "penalty_imbalance", -10.0


def time_constant(robot: Robot) -> float:
    """About sqrt(height / g) of the standing robot's centre of mass, in seconds."""
    return 0.27 * robot.size**0.5


class Balance:
    """Reads a simulator whose velocity stage is current."""

    def __init__(self, simulator: Simulator, robot: Robot) -> None:
        self._robot, self._base = robot, simulator.model.body(robot.links[0]).id
        self._feet = [simulator.model.body(name).id for name in robot.soles]
        self._fields = [simulator.bind(field) for field in ("xpos", "xmat", "subtree_com", "cvel", "cinert")]

    def observe(self, worlds: rlx.Array | slice, base_height: rlx.Array) -> rlx.Array:
        xpos, xmat, centres, cvel, cinert = (field[worlds] for field in self._fields)
        masses, moments = cinert[..., 9:], cinert[..., 6:9]
        momentum = (masses * cvel[..., 3:] + np.cross(cvel[..., :3], moments)).sum(axis=1, keepdims=True)
        velocity = momentum / masses.sum(axis=1, keepdims=True)
        axes = xmat[:, self._feet].reshape(-1, len(self._feet), 3, 3)
        soles = xpos[:, self._feet] + self._robot.sole.middle * axes[..., 0] - centres[:, self._base, None]
        offset = time_constant(self._robot) * velocity - soles.mean(axis=1, keepdims=True)
        vectors = np.concatenate([soles, axes[..., 2], velocity, offset], axis=1).transpose(1, 2, 0)
        yaw = np.arctan2(xmat[:, self._base, 3], xmat[:, self._base, 0])
        heights = xpos[:, [*self._feet, self._base], 2] - (xpos[:, self._base, 2:] - base_height)
        return np.concatenate([in_heading_frame(vectors, yaw), heights], axis=1, dtype=np.float32)


def imbalance(robot: Robot, group: rlx.Array, physics: rlx.Array) -> rlx.Array:
    """From 0 with the capture point between the soles to 1 on the floor. A bow or a half squat costs nothing."""
    offset = np.linalg.norm(group[:, 6 * len(robot.feet) + 3 :][:, :2], axis=1) / robot.size
    up = 1 - 2 * (physics[:, 4] ** 2 + physics[:, 5] ** 2)
    tilted, low = np.interp(up, (0.5, 0.85), (1, 0)), np.interp(group[:, -1] / robot.size, (0.4, 0.6), (1, 0))
    return (0.6 * np.minimum(offset / 0.4, 1) + 0.2 * tilted + 0.2 * low).astype(np.float32)
