"""The interquartile mean over seeds, which one lucky or diverged run cannot move far."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import rlx

_RESAMPLES = 2000


@dataclass(frozen=True)
class Score:
    """One cell of the table."""

    iqm: float
    interval: tuple[float, float] | None
    sets: tuple[int, ...]
    """The number of runs behind it. A mean has several numbers if its columns come from different runs."""

    @property
    def counted(self) -> str:
        return "+".join(map(str, self.sets))

    def as_json(self) -> dict[str, object]:
        return {"iqm": self.iqm, "interval": self.interval and list(self.interval), "runs": sum(self.sets)}


def iqm(values: rlx.Array, axis: int = 0) -> rlx.Array:
    """The mean without the lowest and the highest quarter, each rounded down to whole runs."""
    return np.asarray(stats.trim_mean(values, 0.25, axis=axis))


def band(curves: rlx.Array) -> rlx.Array:
    """The two ends of the 95% bootstrap interval at each point, from `curves` of shape (runs, points)."""
    draws = np.random.default_rng(0).integers(len(curves), size=(_RESAMPLES, len(curves)))
    return np.percentile(iqm(np.sort(curves, axis=0)[draws], axis=1), [2.5, 97.5], axis=0)


def score(values: rlx.Array) -> Score:
    """The mean over columns of the IQM over runs, from `values` of shape (runs, columns), with NaN for none.

    The bootstrap draws whole runs, each from among those that fill the same columns. So it keeps what one run's
    columns have in common, and treats runs that were trained for different columns as independent.
    """
    values = values[np.isfinite(values).any(axis=1)]
    values = values[np.lexsort(values.T)]  # The interval must not depend on the order in which runs were named.
    present = np.isfinite(values)
    sets = [np.flatnonzero((present == kind).all(axis=1)) for kind in np.unique(present, axis=0)[::-1]]

    def mean(rows: rlx.Array) -> rlx.Array:
        return np.mean([iqm(values[rows[..., has], at], axis=-1) for at, has in enumerate(present.T)], axis=0)

    interval = None
    if min(map(len, sets)) > 1:
        random, draws = np.random.default_rng(0), np.empty((_RESAMPLES, len(values)), np.int64)
        for rows in sets:
            draws[:, rows] = rows[random.integers(len(rows), size=(_RESAMPLES, len(rows)))]
        low, high = np.percentile(mean(draws), [2.5, 97.5])
        interval = float(low), float(high)
    return Score(float(mean(np.arange(len(values)))), interval, tuple(map(len, sets)))
