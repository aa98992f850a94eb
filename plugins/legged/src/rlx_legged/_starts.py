"""Where training episodes begin: in a frame of a clip, standing, dropped on the side, or on the way up."""

import numpy as np

import rlx
from rlx_legged import _states
from rlx_legged._robot import Robot
from rlx_legged.settings import TaskSettings
from rlx_motions import Clips

_DROP_HEIGHT = 0.5
_CANDIDATES = 64
_P_LOW_FRAME = 0.1
# Shares of the standing height: below the first the robot is low, and a rise is practised between the other two.
_LOW, _RISING = 0.56, (0.33, 0.85)


class Starts:
    def __init__(
        self, robot: Robot, settings: TaskSettings, clips: Clips, rise: Clips, rng: np.random.Generator
    ) -> None:
        self._robot, self._settings, self._clips, self._rng = robot, settings, clips, rng
        # A share of the environments and not of the episodes, since floor episodes are long and would fill the replay.
        self.on_floor = np.arange(settings.num_envs) < settings.floor_share * settings.num_envs
        height = rise.physics[:, 2] / robot.height
        self._rising = rise.physics[(height > _RISING[0]) & (height < _RISING[1])]

    def draw(self, worlds: rlx.Array) -> rlx.Array:
        settings, rng, count, standing = self._settings, self._rng, len(worlds), _states.standing(self._robot)
        on_floor = self.on_floor[worlds]
        if not self._clips:
            physics = np.tile(standing, (count, 1))
        elif settings.floor_share:
            physics = self._frames(on_floor)
        else:
            physics = self._clips.physics[self._clips.draw(rng, count)]
        physics = physics.astype(np.float64)
        if settings.standing_probability:
            physics[(rng.random(count) < settings.standing_probability) & ~on_floor] = standing
        dropped = rng.random(count) < settings.lying_probability
        if settings.floor_share:
            is_high = physics[:, 2] > _LOW * self._robot.height
            rises = on_floor & ~dropped & (is_high | (rng.random(count) > _P_LOW_FRAME)) & bool(len(self._rising))
            physics[rises] = rng.choice(self._rising, rises.sum())
            dropped = on_floor & ~rises & (dropped | is_high)
        # A quarter turn either way about the world's x axis, as a product of quaternions.
        side, quaternions = rng.choice((-1.0, 1.0), (dropped.sum(), 1)), physics[dropped, 3:7]
        physics[dropped, 3:7] = (quaternions + side * quaternions[:, [1, 0, 3, 2]] * (-1, 1, -1, 1)) * np.sqrt(0.5)
        physics[dropped, 2] = _DROP_HEIGHT * max(self._robot.size, self._robot.view)
        return physics

    def _frames(self, is_low: rlx.Array) -> rlx.Array:
        """Rejection sampling of a low or an upright frame for each start. If no candidate fits, the first is used."""
        rows = self._clips.draw(self._rng, len(is_low) * _CANDIDATES).reshape(-1, _CANDIDATES)
        fits = (self._clips.physics[rows, 2] <= _LOW * self._robot.height) == is_low[:, None]
        return self._clips.physics[rows[np.arange(len(rows)), fits.argmax(1)]]
