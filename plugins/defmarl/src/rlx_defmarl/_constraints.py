"""Brings signed constraints of any scale to the form that the critics and the safety margin are made for."""

import numpy as np

import rlx

_GAP = 0.5
# The particle tasks' constraints go a little above 1 inside a large obstacle.
_LOWEST, _HIGHEST = -1, 2


class ConstraintShaper:
    """Maps safe values into [-1, -0.5] and violations into [0.5, 1], so that a critic's small error cannot mix them up.

    A constraint is left as it is for as long as it has that form. The first rollout in which it has not fixes its
    scale, the median of its size, which is mapped to 1.
    """

    def __init__(self, count: int, group: rlx.Group) -> None:
        self.scales, self._group = np.zeros(count), group

    def __call__(self, constraints: rlx.Array) -> rlx.Array:
        if not self.scales.all():
            self._measure(constraints.reshape(-1, len(self.scales)).T)
        if not self.scales.any():
            return constraints
        share = np.abs(constraints) / np.where(self.scales, self.scales, 1)
        shaped = np.where(constraints > 0, 1, -1) * (_GAP + (1 - _GAP) * share.clip(max=1))
        return np.where(self.scales, shaped, constraints).astype(np.float32)

    def margins(self, safety_margin: float | tuple[float, ...]) -> rlx.Array:
        """On the critic's scale. What a margin has above 0.5 is a clearance in the constraint's own units."""
        margins = np.broadcast_to(safety_margin, self.scales.shape)
        slopes = np.divide(1 - _GAP, self.scales, out=np.ones_like(self.scales), where=self.scales > 0)
        return np.where(margins > _GAP, _GAP + slopes * (margins - _GAP), margins).astype(np.float32)

    def _measure(self, columns: rlx.Array) -> None:
        found = np.zeros((2, len(columns)))
        for index, values in enumerate(columns):
            sizes = np.abs(values)
            if not self.scales[index] and (sizes.min() < _GAP or values.min() < _LOWEST or values.max() > _HIGHEST):
                sizes = sizes[(sizes > 0) & (sizes < np.inf)]
                found[:, index] = np.median(sizes) if len(sizes) else 1, 1
        self._group.average(found)
        scales, share_of_ranks = found
        self.scales = self.scales + scales / np.where(share_of_ranks, share_of_ranks, 1)
