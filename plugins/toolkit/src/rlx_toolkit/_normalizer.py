"""Running statistics of observations."""

from collections.abc import Mapping

import torch
from torch import Tensor

import rlx
from rlx_toolkit._networks import Groups

MOMENTUM = 0.01


class ObsNormalizer:
    """Standardizes each feature of each group. Only `absorb` and `pool` change the statistics."""

    def __init__(self, sizes: Mapping[str, int], enabled: bool, device: torch.device, group: rlx.Group) -> None:
        self.enabled = enabled
        self._group = group
        self._moments = torch.zeros(2, sum(sizes.values()), device=device)
        self._moments[1] = 1
        self._by_group = dict(zip(sizes, self._moments.split(list(sizes.values()), dim=1), strict=True))
        self._rows = {name: moments.unbind() for name, moments in self._by_group.items()}

    def absorb(self, obs: Groups) -> None:
        """Moves the statistics a hundredth of the way to those of a batch that was drawn from a replay."""
        if self.enabled:
            self._moments.lerp_(self._moments_of(obs), MOMENTUM)

    def pool(self, obs: Groups, share: float) -> None:
        """Takes the statistics of a mixture: `share` of this batch, which may lie apart, and the rest as before."""
        if self.enabled:
            moments = self._moments_of(obs)
            moments[1] += (1 - share) * (moments[0] - self._moments[0]).square()
            self._moments.lerp_(moments, share)

    def _moments_of(self, obs: Groups) -> Tensor:
        x = torch.cat([obs[name] for name in self._by_group], dim=-1)
        mean = x.mean(0)
        # Several times faster on a CPU than torch.var along the first axis.
        moments = torch.stack([mean, (x - mean).square().sum(0) / (len(x) - 1)])
        self._group.average(moments)
        return moments

    def __call__(self, obs: Groups) -> Groups:
        if not self.enabled:
            return obs
        moments = self._rows
        return {name: (x - moments[name][0]).div_((moments[name][1] + 1e-5).sqrt_()) for name, x in obs.items()}

    def restore(self, obs: Groups) -> Groups:
        """Undoes the standardization."""
        if not self.enabled:
            return obs
        return {name: x * (self._rows[name][1] + 1e-5).sqrt() + self._rows[name][0] for name, x in obs.items()}

    def tensors(self) -> dict[str, Tensor]:
        """The mean and variance of each group, as rows 0 and 1."""
        return dict(self._by_group)
