"""Domain randomisation and pushes, for every env. Each brings its own source of random numbers."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import mujoco
import numpy as np

import rlx
from rlx_world._simulator import Simulator
from rlx_world.settings import Pushes, Randomization

Uniform: TypeAlias = Callable[[rlx.Array, int, float, float], rlx.Array]
"""From some worlds, a count and two bounds to that many draws for each of the worlds."""


def draw_parameters(
    model: mujoco.MjModel, settings: Randomization, uniform: Uniform, rows: rlx.Array, shifted: Sequence[int] = ()
) -> dict[str, rlx.Array]:
    """Values for `Simulator.set_parameters`, one row for each of those worlds.

    With `shifted`, only those bodies have their centres of mass moved.
    """
    parameters = {}
    if settings.mass:
        factor = uniform(rows, model.nbody, *settings.mass)
        parameters["body_mass"] = model.body_mass * factor
        parameters["body_inertia"] = model.body_inertia * factor[..., None]
    if settings.friction:
        # The floor is scaled too, since a contact takes the larger of its two frictions.
        factor = uniform(rows, 1, *settings.friction)[..., None]
        parameters["geom_friction"] = model.geom_friction * np.where([1, 0, 0], factor, 1)
        if model.npair:
            parameters["pair_friction"] = model.pair_friction * np.where([1, 1, 0, 0, 0], factor, 1)
    if settings.center_of_mass or shifted:
        bodies, most = list(shifted or range(model.nbody)), settings.center_of_mass
        shift = uniform(rows, 3 * len(bodies), -most, most).reshape(len(rows), len(bodies), 3)
        parameters["body_ipos"] = np.repeat(model.body_ipos[None], len(rows), axis=0)
        parameters["body_ipos"][:, bodies] += shift * (model.body_weldid[bodies, None] > 0)
    if settings.gain and model.nactuator:
        # Other kinds of actuator, such as muscles, keep more than gains in these fields.
        linear = np.isin(model.actuator_gaintype, [mujoco.mjtGain.mjGAIN_FIXED, mujoco.mjtGain.mjGAIN_AFFINE])
        linear &= np.isin(model.actuator_biastype, [mujoco.mjtBias.mjBIAS_NONE, mujoco.mjtBias.mjBIAS_AFFINE])
        factor = np.where(linear, uniform(rows, model.nactuator, *settings.gain), 1)[..., None]
        parameters["actuator_gainprm"] = model.actuator_gainprm * factor
        parameters["actuator_biasprm"] = model.actuator_biasprm * factor
    return parameters


class Pusher:
    """Pushes each world when its wait is over."""

    def __init__(self, simulator: Simulator, pushes: Pushes | None, uniform: Uniform, period: float) -> None:
        self._simulator, self._pushes, self._uniform = simulator, pushes, uniform
        self._period = period
        self.waits = np.zeros(simulator.num_envs, np.int64)
        """The steps that each world takes before the one that begins with a push."""

    def schedule(self, rows: rlx.Array) -> None:
        if self._pushes:
            seconds = self._uniform(rows, 1, *self._pushes.interval)[:, 0]
            self.waits[rows] = np.clip(np.rint(seconds / self._period), 1, 2**62)

    def before_step(self, rows: rlx.Array) -> None:
        if pushes := self._pushes:
            if (due := rows[self.waits[rows] <= 0]).size:
                linear, angular = self._uniform(due, 3, -1, 1), self._uniform(due, 3, -1, 1)
                self._simulator.push(linear * [pushes.linear, pushes.linear, 0], angular * pushes.angular, due)
                self.schedule(due)
            self.waits[rows] -= 1
