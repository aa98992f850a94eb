"""Running statistics of the auxiliary reward."""

import torch
from torch import Tensor

import rlx

DECAY = 0.99


class RewardNormalizer:
    """Exponential averages of the reward and its square, corrected for their start at zero."""

    def __init__(self, center: bool, scale: bool, device: torch.device, group: rlx.Group) -> None:
        self._center = center
        self._scale = scale
        self._group = group
        self.moments = torch.zeros(3, dtype=torch.float64, device=device)
        """Averages of 1, r and r^2. The first is the correction, 1 - DECAY^updates."""

    def absorb_and_normalize(self, reward: Tensor) -> Tensor:
        precise = reward.double()
        batch = torch.stack([torch.ones_like(precise), precise, precise.square()]).mean(1)
        self._group.average(batch)
        self.moments.lerp_(batch, 1 - DECAY)
        mean, mean_square = self.moments[1:] / self.moments[0]
        if self._center:
            precise = precise - mean
        if self._scale:
            precise = precise / (mean_square - mean.square()).clamp(min=1e-8).sqrt()
        return precise.float()
