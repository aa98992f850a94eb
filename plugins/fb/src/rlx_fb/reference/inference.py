"""From weighted states to the reference of a reward."""

import torch
from torch import Tensor

import rlx

_CANDIDATES, _SIMILAR_RADIANS = 512, 0.8


def steady_reference(references: Tensor, weights: Tensor, robot: rlx.LeggedSpec, weighted: bool) -> Tensor:
    """The mean of the states' references under each row of `weights`, marked as steady.

    With `weighted`, a limb takes the mean of its commonest rewarding pose alone. An arm is high when it points forward
    and when it points sideways, but not in the mean of the two.
    """
    mean = weights @ references
    mean[:, -1] = 1
    if weighted:
        best, rows = weights.topk(min(_CANDIDATES, len(references)))
        for limb in map(list, robot.limbs):
            mean[:, limb] = _commonest(references[:, limb][rows], best)
    return mean


def _commonest(poses: Tensor, weights: Tensor) -> Tensor:
    """For each task, the mean of the poses near the one that has the most weight around it."""
    around = torch.exp(-((torch.cdist(poses, poses) / _SIMILAR_RADIANS) ** 2)) * weights[:, None]
    chosen = around[torch.arange(len(poses)), around.sum(2).argmax(1)]
    return (chosen[..., None] * poses).sum(1) / chosen.sum(1, keepdim=True)
