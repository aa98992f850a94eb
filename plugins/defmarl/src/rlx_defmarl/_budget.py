"""The budget z: how it is drawn and spent in training, and how agents choose it afterwards."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

import rlx

Danger: TypeAlias = Callable[[rlx.Array, rlx.Array], rlx.Array]
"""Takes the indices of some problems and a z for each. A result that is finite and at most 0 means safe."""

GRID_POINTS = 8
_ITERATIONS = 20
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Budget:
    """The range of z."""

    low: float
    high: float

    def draw(self, rng: np.random.Generator, count: int, low_share: float, high_share: float) -> rlx.Array:
        """Budgets for new episodes: uniform, with extra weight on the two ends."""
        lot, anywhere = rng.random(count), rng.uniform(self.low, self.high, count)
        return np.select([lot < low_share, lot >= 1 - high_share], [self.low, self.high], anywhere).astype(np.float32)

    def spend(self, z: rlx.Array, cost: rlx.Array, discount: float) -> rlx.Array:
        """The budget one step later."""
        return np.clip((z - cost) / discount, self.low, self.high).astype(np.float32)


def smallest_safe(danger: Danger, count: int, budget: Budget) -> tuple[rlx.Array, rlx.Array]:
    """For each of `count` problems the smallest safe z, and whether none was found, in which case z is the largest.

    A grid of 8 points finds the first safe stretch, so one that lies wholly between two of its points is missed.
    """

    def checked(rows: rlx.Array, z: rlx.Array) -> rlx.Array:
        values = np.asarray(danger(rows, z), np.float64)
        return np.where(np.isfinite(values), values, np.inf)

    grid = np.linspace(budget.low, budget.high, GRID_POINTS)
    values = np.full((GRID_POINTS, count), np.inf)
    unsafe = np.arange(count)
    for index, point in enumerate(grid):
        if len(unsafe):
            values[index, unsafe] = checked(unsafe, np.full(len(unsafe), point))
            unsafe = unsafe[values[index, unsafe] > 0]

    first_safe = (values <= 0).argmax(axis=0)
    infeasible = values.min(axis=0) > 0
    z = np.where(infeasible, budget.high, budget.low)
    rows = np.flatnonzero(first_safe)
    right = first_safe[rows]
    _chandrupatla(checked, z, rows, grid[right], values[right, rows], grid[right - 1], values[right - 1, rows])
    return z, infeasible


def _chandrupatla(
    danger: Danger, z: rlx.Array, rows: rlx.Array, a: rlx.Array, fa: rlx.Array, b: rlx.Array, fb: rlx.Array
) -> None:
    """Narrows the brackets (a, b) by Chandrupatla's method (1997), and writes their safe ends to `z[rows]`.

    a is the newest point, b the bracket's other end and c the point dropped last.
    """
    fraction = np.full(len(rows), 0.5)
    for _ in range(_ITERATIONS):
        if not len(rows):
            return
        x = a + fraction * (b - a)
        fx = danger(rows, x)
        same_side = (fx <= 0) == (fa <= 0)
        c, fc, b, fb = np.where(same_side, (a, fa, b, fb), (b, fb, a, fa))
        a, fa = x, fx
        z[rows] = np.where(fa <= 0, a, b)

        with np.errstate(all="ignore"):
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            quadratic = fa * fc / ((fb - fa) * (fb - fc)) + (c - a) / (b - a) * fa * fb / ((fc - fa) * (fc - fb))
            trusted = (phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi) & (quadratic > 0) & (quadratic < 1)
            least = 0.5 * _TOLERANCE / np.abs(b - a)
        fraction = np.clip(np.where(trusted, quadratic, 0.5), least, 1 - least)
        wide = np.abs(b - a) >= _TOLERANCE
        rows, a, fa, b, fb, fraction = (array[wide] for array in (rows, a, fa, b, fb, fraction))


def agree(z: rlx.Array, edges: rlx.Array, consensus: str) -> rlx.Array:
    """The budgets, (environments, agents), after consensus. `edges` is the observation group of that name."""
    agents = z.shape[1]
    if consensus == "global":
        return np.repeat(z.max(axis=1, keepdims=True), agents, axis=1)
    if consensus == "neighbours":
        env, receiver, sender = np.nonzero(edges[:, :, :agents])
        z = z.copy()
        while (z[env, sender] > z[env, receiver]).any():
            np.maximum.at(z, (env, receiver), z[env, sender])
    return z
