"""Starts episodes on the frames of demonstrations."""

from collections.abc import Mapping

import numpy as np

import rlx
from rlx_world._simulator import Simulator
from rlx_world._streams import Streams


class ClipStarts:
    """Draws a clip by its weight, whatever its length, and then a frame uniformly."""

    def __init__(self, clips: Mapping[str, rlx.Array], share: float) -> None:
        self._names, self._share = list(clips), share
        self._states = np.concatenate(list(clips.values()))
        self._lengths = np.array([len(states) for states in clips.values()])
        self._weights = np.ones(len(clips))

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        if missing := [name for name in self._names if name not in weights]:
            raise rlx.InputError(f"the priorities lack {len(missing)} of the demonstrations, such as {missing[0]!r}")
        given = np.array([weights[name] for name in self._names], np.float64)
        if not (np.isfinite(given).all() and given.min() >= 0 and given.any()):
            raise rlx.InputError("priorities must be finite and not negative, and at least one must be above 0")
        self._weights = given

    def priorities(self) -> dict[str, float]:
        return dict(zip(self._names, self._weights.tolist(), strict=True))

    def place(self, simulator: Simulator, rows: rlx.Array, streams: Streams) -> None:
        whether, which, where = streams.uniform(rows, 3, 0, 1).T
        bounds, model = np.cumsum(self._weights), simulator.model
        clips = np.searchsorted(bounds / bounds[-1], which, side="right")
        frames = np.cumsum(self._lengths)[clips] - 1 - (where * self._lengths[clips]).astype(int)
        chosen = whether < self._share
        states = self._states[frames[chosen]]
        simulator.qpos[rows[chosen]] = states[:, : model.nq]
        simulator.qvel[rows[chosen]] = states[:, model.nq : model.nq + model.nv]
