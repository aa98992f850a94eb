"""The `balance` group and its auxiliary term, built on the capture point (Pratt et al., 2006).

The capture point is where the robot would have to stand to come to rest. It answers to an action at once.
"""

import numpy as np

import rlx
from rlx_humanoid import robot
from rlx_humanoid.observations import in_heading_frame
from rlx_world import Simulator

TERM, WEIGHT = "penalty_imbalance", -10.0
SOLE_AHEAD = 0.035
"""From the origin of a foot's link to the middle of its sole, along its x axis."""
TIME_CONSTANT = 0.27
"""sqrt(height / g) of the standing robot's centre of mass, in seconds."""

_CAPTURE_OFFSET, _PELVIS_HEIGHT = slice(15, 17), 20


class Balance:
    """Reads a simulator whose velocity stage is current."""

    def __init__(self, simulator: Simulator) -> None:
        self._pelvis = simulator.model.body("pelvis").id
        self._feet = [simulator.model.body(robot.LINK_NAMES[foot]).id for foot in robot.FEET]
        self._fields = [simulator.bind(field) for field in ("xpos", "xmat", "subtree_com", "cvel", "cinert")]

    def observe(self, worlds: rlx.Array | slice) -> rlx.Array:
        xpos, xmat, centres, cvel, cinert = (field[worlds] for field in self._fields)
        masses, moments = cinert[..., 9:], cinert[..., 6:9]
        momentum = (masses * cvel[..., 3:] + np.cross(cvel[..., :3], moments)).sum(axis=1, keepdims=True)
        velocity = momentum / masses.sum(axis=1, keepdims=True)
        axes = xmat[:, self._feet].reshape(-1, 2, 3, 3)
        soles = xpos[:, self._feet] + SOLE_AHEAD * axes[..., 0] - centres[:, self._pelvis, None]
        offset = TIME_CONSTANT * velocity - soles.mean(axis=1, keepdims=True)
        vectors = np.concatenate([soles, axes[..., 2], velocity, offset], axis=1).transpose(1, 2, 0)
        yaw = np.arctan2(xmat[:, self._pelvis, 3], xmat[:, self._pelvis, 0])
        heights = xpos[:, [*self._feet, self._pelvis], 2]
        return np.concatenate([in_heading_frame(vectors, yaw), heights], axis=1, dtype=np.float32)


def imbalance(group: rlx.Array, physics: rlx.Array) -> rlx.Array:
    """From 0 with the capture point between the soles to 1 on the floor. A bow or a half squat costs nothing."""
    offset = np.linalg.norm(group[:, _CAPTURE_OFFSET], axis=1)
    up = 1 - 2 * (physics[:, 4] ** 2 + physics[:, 5] ** 2)
    tilted, low = np.interp(up, (0.5, 0.85), (1, 0)), np.interp(group[:, _PELVIS_HEIGHT], (0.4, 0.6), (1, 0))
    return (0.6 * np.minimum(offset / 0.4, 1) + 0.2 * tilted + 0.2 * low).astype(np.float32)
