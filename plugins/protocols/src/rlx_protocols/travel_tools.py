"""Measures of where a robot goes and whether it stays on its feet, for envs that are `CanTravel`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rlx import Array

__all__ = ["following", "moving", "pooled"]

# Of the standing height. For the G1 these are 0.5 m and 0.4 m.
_ON_FEET, _FALLEN = 0.625, 0.5
_MOVING_SPEED = 0.2


def following(env: Any, states: Array, reference: Array) -> dict[str, float]:
    """How one episode followed a clip of the same length. There are no measures for a clip that goes to the floor.

    `completed` is 1 if the robot was upright in every frame. Velocities are averaged over each second before they are
    compared. Only a clip that moves has `travel`, with the `speed_error` and `clip_speed` from which it is computed.
    """
    if env.relative_height(reference).min() <= _ON_FEET:
        return {}
    got, wanted = (_each_second(env, physics) for physics in (states, reference))
    speed, error = (float(np.linalg.norm(x[:, :2], axis=1).mean()) for x in (wanted, got - wanted))
    measures = {"completed": float(env.upright(states, reference).all())}
    if speed >= _MOVING_SPEED:
        measures |= {"travel": 1 - error / speed, "speed_error": error, "clip_speed": speed}
    return measures | {"turn_error": float(np.abs(got - wanted)[:, 2].mean())}


def pooled(rows: Iterable[Mapping[str, float]]) -> float:
    """The `travel` of several clips together: 1 less their total error over their total speed."""
    errors, speeds = zip(*((row["speed_error"], row["clip_speed"]) for row in rows if "travel" in row), strict=True)
    return 1 - sum(errors) / sum(speeds)


def moving(env: Any, states: Array) -> dict[str, float]:
    """The mean velocities of one episode, and whether the robot fell. The first fifth is left for it to get going."""
    forward, sideways, turn = env.heading_velocity(states[len(states) // 5 :]).mean(axis=0).tolist()
    fell = float(env.relative_height(states).min() < _FALLEN)
    return {"forward_speed": forward, "sideways_speed": sideways, "turn_rate": turn, "falls": fell}


def _each_second(env: Any, physics: Array) -> Array:
    seconds = max(1, round(len(physics) * env.spec.control_period))
    return np.array([part.mean(axis=0) for part in np.array_split(env.heading_velocity(physics), seconds)])
