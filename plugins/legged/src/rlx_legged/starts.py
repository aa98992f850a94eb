"""Where training episodes begin: in a frame of a clip, standing, or dropped on the side."""

import numpy as np

import rlx
from rlx_legged import states
from rlx_legged.clips import Clips
from rlx_legged.robot import Robot
from rlx_legged.settings import TaskSettings

_LYING_HEIGHT = 0.5


class Starts:
    def __init__(self, clips: Clips, robot: Robot, settings: TaskSettings) -> None:
        self._clips, self._robot, self._settings = clips, robot, settings
        self.weights, self.set_priorities = clips.priorities, clips.set_priorities

    def draw(self, count: int, rng: np.random.Generator) -> rlx.Array:
        standing = states.standing(self._robot)
        if self._clips:
            physics = self._clips.physics[self._clips.draw(rng, count)].astype(np.float64)
        else:
            physics = np.tile(standing, (count, 1)).astype(np.float64)
        if self._settings.standing_probability:
            physics[rng.random(count) < self._settings.standing_probability] = standing
        lying = rng.random(count) < self._settings.lying_probability
        # A quarter turn either way about the world's x axis, as a product of quaternions.
        side = rng.choice((-1.0, 1.0), (lying.sum(), 1))
        quaternions = physics[lying, 3:7]
        physics[lying, 3:7] = (quaternions + side * quaternions[:, [1, 0, 3, 2]] * (-1, 1, -1, 1)) * np.sqrt(0.5)
        physics[lying, 2] = _LYING_HEIGHT * max(self._robot.size, self._robot.view)
        return physics
