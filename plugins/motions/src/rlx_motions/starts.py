"""Starts episodes on the frames of clips."""

from collections.abc import Mapping

import numpy as np

import rlx


class ClipStarts:
    """Chooses a clip by its weight, whatever its length. `lengths` are those of the clips, laid end to end."""

    def __init__(self, lengths: Mapping[str, int]) -> None:
        self._names, self._lengths = list(lengths), np.array(list(lengths.values()), np.int64)
        self.weights = np.ones(len(lengths))

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        if missing := [name for name in self._names if name not in weights]:
            raise rlx.InputError(f"the priorities lack {len(missing)} of the clips, such as {missing[0]!r}")
        given = np.array([weights[name] for name in self._names], np.float64)
        if not (np.isfinite(given).all() and (given >= 0).all() and given.any()):
            raise rlx.InputError("priorities must be finite and not negative, and at least one must be above 0")
        self.weights[:] = given

    def priorities(self) -> dict[str, float]:
        return dict(zip(self._names, self.weights.tolist(), strict=True))

    def rows(self, draws: rlx.Array) -> tuple[rlx.Array, rlx.Array]:
        """The start and stop of one clip for each uniform draw from [0, 1)."""
        bounds = np.cumsum(self.weights)
        clips = np.searchsorted(bounds / bounds[-1], draws, side="right")
        stops = np.cumsum(self._lengths)[clips]
        return stops - self._lengths[clips], stops
