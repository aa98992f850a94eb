"""Random numbers with one stream per world, so that what happens in one world never changes another's draws."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

import rlx

# The constants of SplitMix64 (Steele, Lea and Flood, 2014), whose state is one counter and so vectorises.
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class Streams:
    def __init__(self, num_envs: int) -> None:
        self.counters = np.zeros(num_envs, np.uint64)

    def seed(self, rows: rlx.Array, seed: int | Sequence[int]) -> None:
        """One seed gives each world a stream that depends on its index. A list gives each its own seed."""
        shared = not isinstance(seed, Sequence | np.ndarray)
        seeds = [seed] if shared else list(seed)  # type: ignore[arg-type]
        if not all(isinstance(each, int | np.integer) and each >= 0 for each in seeds):
            raise rlx.InputError(f"seeds must be whole numbers from 0 up, not {seed!r}")
        if shared:
            self.counters[rows] = np.random.SeedSequence(seeds).generate_state(len(self.counters), np.uint64)[rows]
        elif len(seeds) == len(rows):
            self.counters[rows] = [np.random.SeedSequence(each).generate_state(1, np.uint64)[0] for each in seeds]
        else:
            raise rlx.InputError(f"got {len(seeds)} seeds for {len(rows)} worlds")

    def uniform(self, rows: rlx.Array, count: int, low: float, high: float) -> rlx.Array:
        """The next `count` numbers of each of those worlds."""
        bits = self.counters[rows, None] + np.arange(1, count + 1, dtype=np.uint64) * _INCREMENT
        if count:
            self.counters[rows] = bits[:, -1]
        bits = (bits ^ (bits >> 30)) * _MULTIPLIERS[0]
        bits = (bits ^ (bits >> 27)) * _MULTIPLIERS[1]
        return low + ((bits ^ (bits >> 31)) >> 11) * ((high - low) * 2.0**-53)


class Draws:
    """The random numbers of a reset function. Each result has one row per world, drawn from that world's stream.

    A row has the shape `size` or, without it, that of the other arguments.
    """

    def __init__(self, streams: Streams, rows: rlx.Array) -> None:
        self._streams, self._rows = streams, rows

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: int | None = None) -> rlx.Array:
        return np.add(low, np.subtract(high, low) * self._unit(low, high, size))

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: int | None = None) -> rlx.Array:
        radius = np.sqrt(-2 * np.log1p(-self._unit(loc, scale, size)))
        return np.add(loc, np.multiply(scale, radius * np.cos(2 * np.pi * self._unit(loc, scale, size))))

    def _unit(self, first: ArrayLike, second: ArrayLike, size: int | None) -> rlx.Array:
        shape = np.broadcast_shapes(np.shape(first), np.shape(second), () if size is None else size)
        return self._streams.uniform(self._rows, int(np.prod(shape)), 0, 1).reshape(len(self._rows), *shape)
