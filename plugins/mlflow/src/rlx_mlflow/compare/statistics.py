"""The interquartile mean over seeds, which one lucky or diverged run cannot move far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

import rlx

_RESAMPLES = 2000
_CURVE_POINTS = 200


@dataclass(frozen=True)
class Estimate:
    """An interquartile mean and its 95% interval, which a single run does not have."""

    iqm: rlx.Array
    low: rlx.Array | None = None
    high: rlx.Array | None = None


@dataclass(frozen=True)
class Score:
    """One cell of the table."""

    iqm: float
    interval: tuple[float, float] | None
    sets: tuple[int, ...]
    """The number of runs behind it. A mean has several numbers if its columns come from different runs."""

    @property
    def runs(self) -> int:
        return sum(self.sets)

    @property
    def counted(self) -> str:
        return "+".join(map(str, self.sets))

    def as_json(self) -> dict[str, Any]:
        return {"iqm": self.iqm, "interval": list(self.interval) if self.interval else None, "runs": self.runs}


def iqm(values: rlx.Array, axis: int = 0) -> rlx.Array:
    """The mean without the lowest and the highest quarter, each rounded down to whole runs."""
    return np.asarray(stats.trim_mean(values, 0.25, axis=axis))


def estimate(values: rlx.Array) -> Estimate:
    """From `values` of shape (runs, ...), with a percentile bootstrap over runs."""
    values = np.sort(values, axis=0)  # The interval must not depend on the order in which runs were named.
    if len(values) == 1:
        return Estimate(values[0])
    draws = np.random.default_rng(0).integers(len(values), size=(_RESAMPLES, len(values)))
    low, high = np.percentile(iqm(values[draws], axis=1), [2.5, 97.5], axis=0)
    return Estimate(iqm(values), low, high)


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


def align(curves: Sequence[dict[int, float]]) -> tuple[rlx.Array, rlx.Array]:
    """Steps that all curves span, and each curve at those steps: shapes (points,) and (runs, points)."""
    first, last = max(map(min, curves)), min(map(max, curves))
    steps = np.array(sorted({step for curve in curves for step in curve if first <= step <= last}), dtype=np.int64)
    if len(steps) > _CURVE_POINTS:
        steps = steps[np.linspace(0, len(steps) - 1, _CURVE_POINTS).round().astype(int)]
    return steps, np.array([np.interp(steps, sorted(curve), [curve[at] for at in sorted(curve)]) for curve in curves])
