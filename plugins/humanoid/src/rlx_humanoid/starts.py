"""Where training episodes begin: in a frame of a clip, which is drawn by its priority."""

from collections.abc import Mapping

import numpy as np

import rlx
from rlx_humanoid import states
from rlx_humanoid.clips import Clips

_LYING_HEIGHT = 0.5


class Starts:
    def __init__(self, clips: Clips, lying_probability: float, standing_probability: float) -> None:
        self._clips = clips
        self._lying_probability, self._standing_probability = lying_probability, standing_probability
        self._bounds = np.array([(rows.start, rows.stop) for rows in clips.rows.values()])
        self.priorities = np.ones(len(self._bounds)) / len(self._bounds)

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        if missing := [name for name in self._clips.rows if name not in weights]:
            raise rlx.InputError(f"the priorities lack {len(missing)} of the clips, such as {missing[0]!r}")
        given = np.array([weights[name] for name in self._clips.rows], np.float64)
        if not (np.isfinite(given).all() and (given >= 0).all() and given.sum() > 0):
            raise rlx.InputError("priorities must be finite and not negative, and at least one must be above 0")
        self.priorities[:] = given / given.sum()

    def draw(self, count: int, rng: np.random.Generator) -> rlx.Array:
        if self._clips.rows:
            clips = rng.choice(len(self.priorities), count, p=self.priorities)
            physics = self._clips.physics[rng.integers(*self._bounds[clips].T)].astype(np.float64)
        else:
            physics = np.tile(states.standing(), (count, 1)).astype(np.float64)
        if self._standing_probability:
            physics[rng.random(count) < self._standing_probability] = states.standing()
        lying = rng.random(count) < self._lying_probability
        # A quarter turn either way about the world's x axis, as a product of quaternions.
        side = rng.choice((-1.0, 1.0), (lying.sum(), 1))
        quaternions = physics[lying, 3:7]
        physics[lying, 3:7] = (quaternions + side * quaternions[:, [1, 0, 3, 2]] * (-1, 1, -1, 1)) * np.sqrt(0.5)
        physics[lying, 2] = _LYING_HEIGHT
        return physics
