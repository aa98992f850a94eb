"""The curriculum: harder clips are drawn more often."""

from collections.abc import Mapping

import numpy as np

import rlx
from rlx_emd.settings import EMDSettings


class EMDPrioritizer(rlx.Prioritizer):
    """Each call starts afresh: the weights are not smoothed over evaluations."""

    Settings = EMDSettings

    def __init__(self, settings: EMDSettings, context: rlx.Context) -> None:
        self._settings = settings

    def weights(self, scores: Mapping[str, float]) -> dict[str, float]:
        settings = self._settings
        # An item that could not be scored counts as the hardest.
        known = np.nan_to_num(np.array(list(scores.values()), float), nan=settings.high)
        u = settings.scale * known.clip(settings.low, settings.high)
        if settings.mode == "lin":
            raw = u if u.any() else np.ones_like(u)
        elif settings.mode == "exp":
            raw = np.exp2(u - u.max())
        else:
            _, bins, counts = np.unique(np.floor(u), return_inverse=True, return_counts=True)
            raw = 1 / counts[bins]
        return dict(zip(scores, (raw / raw.sum()).tolist(), strict=True))
