"""Velocities as rewards, and a controller that picks among them to reach a place."""

import itertools
from typing import Any

import numpy as np

import rlx

TOLERANCES = {"forward_speed": 0.2, "sideways_speed": 0.2, "turn_rate": 0.4, "height": 0.1}
"""The errors, in m/s, rad/s and m, beyond which a request counts as missed."""
VELOCITIES = np.array(list(itertools.product((-0.3, 0, 0.3, 0.6), (-0.3, 0, 0.3), (-1, -0.4, 0, 0.4, 1))))
"""Those that the controller picks from."""

_SCALES = np.array(list(TOLERANCES.values())[:3], np.float32)
_HEIGHT_SCALE = 0.15
_ARRIVED, _NEAR = 0.15, 0.6


def velocity_rewards(env: Any, velocities: list[tuple[float, ...]], physics: rlx.Array) -> list[rlx.Array]:
    """For each velocity, 1 at that velocity and the standing height."""
    actual, stands = (
        env.heading_velocity(physics),
        np.exp(-np.square((env.relative_height(physics) - 1) / _HEIGHT_SCALE)),
    )
    misses = (np.square((actual - np.array(each, np.float32)) / _SCALES).sum(axis=1) for each in velocities)
    # Close to exp(-miss), with a tail that still ranks the states when all of them are far off.
    return [stands * (1 + miss / 8) ** -8 for miss in misses]


def choose_velocity(env: Any, states: rlx.Array, place: tuple[float, float]) -> rlx.Array:
    """For each robot, a row of `VELOCITIES`. It turns toward a far place, and steps sideways or back to a near one."""
    x, y, _, heading = env.base_pose(states).T
    offset = (complex(*place) - (x + 1j * y)) * np.exp(-1j * heading)
    distance, bearing = np.abs(offset), np.angle(offset)
    far = [0.6 * np.cos(bearing).clip(0), 0 * bearing, (1.5 * bearing).clip(-1, 1)]
    near = [0.3 * np.cos(bearing), 0.3 * np.sin(bearing), 0 * bearing]
    wanted = np.where(distance > _NEAR, far, near) * (distance > _ARRIVED)
    return np.square(wanted.T[:, None] - VELOCITIES).sum(axis=2).argmin(axis=1)
