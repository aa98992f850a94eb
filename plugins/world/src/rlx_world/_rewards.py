"""The reward tasks of the maze and the pendulum. Each maps physics states to rewards in [0, 1]."""

from collections.abc import Callable
from functools import partial

import numpy as np

import rlx

Reward = Callable[[rlx.Array], rlx.Array]


def reach(physics: rlx.Array, x: float, y: float) -> rlx.Array:
    """Be at a point, within about 0.2 m."""
    return _bell(np.hypot(physics[:, 0] - x, physics[:, 1] - y) / 0.2)


def circle(physics: rlx.Array, speed: float) -> rlx.Array:
    """Go round the block at this many m/s or more, anticlockwise if it is positive."""
    x, y, vx, vy = physics.T
    return np.clip((x * vy - y * vx) / np.maximum(np.hypot(x, y), 1e-6) / speed, 0, 1)


def swing_up(physics: rlx.Array) -> rlx.Array:
    """Be high."""
    return (1 + np.cos(physics[:, 0])) / 2


def spin(physics: rlx.Array, rate: float) -> rlx.Array:
    """Turn at this many rad/s or more, in the direction of its sign."""
    return np.clip(physics[:, 1] / rate, 0, 1)


def hold(physics: rlx.Array, degrees: float) -> rlx.Array:
    """Be at an angle from upright, within about 0.2 rad."""
    return _bell(((physics[:, 0] - np.radians(degrees) + np.pi) % (2 * np.pi) - np.pi) / 0.2)


def _bell(error: rlx.Array) -> rlx.Array:
    return np.exp(-0.5 * error**2)


MAZE: dict[str, Reward] = {
    "east": partial(reach, x=0.7, y=0),
    "north": partial(reach, x=0, y=0.7),
    "south-east": partial(reach, x=0.7, y=-0.7),
    "north-west": partial(reach, x=-0.7, y=0.7),
    "clockwise": partial(circle, speed=-1),
    "anticlockwise": partial(circle, speed=1),
}
PENDULUM: dict[str, Reward] = {
    "swing-up": swing_up,
    "spin-forward": partial(spin, rate=8),
    "spin-back": partial(spin, rate=-8),
    "hold": partial(hold, degrees=160),
}
