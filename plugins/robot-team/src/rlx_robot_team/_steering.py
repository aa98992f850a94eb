"""From an action to a command, which is a forward speed, a leftward speed and a rate of turning left."""

import itertools

import numpy as np

import rlx
from rlx_robot_team.settings import Speeds

# A robot turns as fast as it may while it faces this many radians or more away from where it should go.
_FULL_TURN_ANGLE = 0.7


def steer(action: rlx.Array, heading: rlx.Array, speeds: Speeds) -> rlx.Array:
    """Commands, (robots, 3), for actions that are velocities on the floor, as complex shares of the forward speed.

    A robot sets off in the action's direction at once, more slowly if that is sideways or back, and turns to face it.
    """
    wanted = speeds.forward * action / np.maximum(np.abs(action), 1) * np.exp(-1j * heading)
    excess = np.maximum(-wanted.real / speeds.backward, np.abs(wanted.imag) / speeds.sideways)
    velocity = wanted / np.maximum(excess, 1)
    demand = np.minimum(np.abs(wanted) / speeds.sideways, 1)
    turn = speeds.turn * demand * np.clip(np.angle(wanted) / _FULL_TURN_ANGLE, -1, 1)
    return np.column_stack([velocity.real, velocity.imag, turn])


class CommandGrid:
    """A few commands, between which any other is interpolated."""

    def __init__(self, speeds: Speeds) -> None:
        self._axes = (
            (-speeds.backward, 0, speeds.forward / 3, 2 * speeds.forward / 3, speeds.forward),
            (-speeds.sideways, 0, speeds.sideways),
            (-speeds.turn, 0, speeds.turn),
        )
        self.commands = np.array(list(itertools.product(*self._axes)))
        self.spacing = np.array([np.diff(axis).mean() for axis in self._axes])

    def weights(self, commands: rlx.Array) -> rlx.Array:
        """Of trilinear interpolation: (commands, points of the grid)."""
        forward, sideways, turn = (
            np.column_stack([np.interp(values, axis, peak) for peak in np.eye(len(axis))])
            for values, axis in zip(commands.T, self._axes, strict=True)
        )
        return (forward[:, :, None, None] * sideways[:, None, :, None] * turn[:, None, None]).reshape(len(commands), -1)
