"""The interquartile mean over seeds, which one lucky or diverged run cannot move far."""

from collections.abc import Sequence
from dataclasses import dataclass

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


def align(curves: Sequence[dict[int, float]]) -> tuple[rlx.Array, rlx.Array]:
    """Steps that all curves span, and each curve at those steps: shapes (points,) and (runs, points)."""
    first, last = max(map(min, curves)), min(map(max, curves))
    steps = np.array(sorted({step for curve in curves for step in curve if first <= step <= last}), dtype=np.int64)
    if len(steps) > _CURVE_POINTS:
        steps = steps[np.linspace(0, len(steps) - 1, _CURVE_POINTS).round().astype(int)]
    return steps, np.array([np.interp(steps, sorted(curve), [curve[at] for at in sorted(curve)]) for curve in curves])
