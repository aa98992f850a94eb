"""Random numbers with one stream per world, so that what happens in one world never changes another's draws."""

from collections.abc import Sequence

import numpy as np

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
