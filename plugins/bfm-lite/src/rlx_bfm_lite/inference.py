"""From the rewards of some states to a prompt."""

import torch
from torch import Tensor

import rlx
from rlx_fb import mean_weights

_CANDIDATES, _SIMILAR_RADIANS = 512, 0.8


def reward_prompts(codes: Tensor, rewards: Tensor, robot: rlx.LeggedSpec, weighted: bool) -> Tensor:
    """The mean of the codes, weighted by each task's rewards, as a steady prompt.

    With `weighted`, a limb takes the mean of its commonest rewarding pose alone. An arm is high when it points forward
    and when it points sideways, but not in the mean of the two.
    """
    # The weighting then finds the best states also of a reward that none earns in full.
    weights = mean_weights(rewards / rewards.abs().amax(1, keepdim=True), weighted)
    z = weights @ codes
    z[:, -1] = 1
    if weighted:
        best, rows = weights.topk(min(_CANDIDATES, len(codes)))
        for limb in map(list, robot.limbs):
            z[:, limb] = _commonest(codes[:, limb][rows], best)
    return z


def _commonest(poses: Tensor, weights: Tensor) -> Tensor:
    """For each task, the mean of the poses near the one that has the most weight around it."""
    around = torch.exp(-((torch.cdist(poses, poses) / _SIMILAR_RADIANS) ** 2)) * weights[:, None]
    chosen = around[torch.arange(len(poses)), around.sum(2).argmax(1)]
    return (chosen[..., None] * poses).sum(1) / chosen.sum(1, keepdim=True)
