"""Steering as a reward, so that any agent that takes prompts can be steered."""

from collections.abc import Callable

import numpy as np

import rlx
from rlx_play._commands import Steering

# The errors at which the reward falls to 1/e: in m/s, m/s and rad/s, and as a share of the standing height.
_VELOCITY_SCALES = np.array([0.2, 0.2, 0.4], np.float32)
_HEIGHT_SCALE = 0.15
_LEAST_LIMITS = (1.0, 1.5)


def steering_reward(env: rlx.CanTravel, command: Steering) -> Callable[[rlx.Array], rlx.Array]:
    angle = np.radians(command.heading)
    wanted = np.array([command.speed * np.cos(angle), command.speed * np.sin(angle), command.turn], np.float32)

    def steering(physics: rlx.Array) -> rlx.Array:
        miss = np.square((env.heading_velocity(physics) - wanted) / _VELOCITY_SCALES).sum(axis=1)
        return np.exp(-miss - np.square((env.relative_height(physics) - 1) / _HEIGHT_SCALE))

    return steering


def steering_limits(env: rlx.CanTravel, visited: rlx.Array) -> tuple[float, float]:
    """The ends of the sliders for speed and for turning. A robot that was faster in training gets longer ones."""
    if not len(visited):
        return _LEAST_LIMITS
    velocity = env.heading_velocity(visited)
    usual = np.percentile([np.hypot(velocity[:, 0], velocity[:, 1]), np.abs(velocity[:, 2])], 99, axis=1)
    speed, turn = np.maximum(usual, _LEAST_LIMITS).round(1).tolist()
    return speed, turn
