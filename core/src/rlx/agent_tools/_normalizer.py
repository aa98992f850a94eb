"""Running statistics of observations."""

from collections.abc import Mapping

import torch
from torch import Tensor

import rlx
from rlx.agent_tools._networks import Groups

MOMENTUM = 0.01


class ObsNormalizer:
    """Standardizes each feature of each group. Only `absorb` changes the statistics."""

    def __init__(self, sizes: Mapping[str, int], enabled: bool, device: torch.device, group: rlx.Group) -> None:
        self._enabled = enabled
        self._group = group
        self._moments = torch.zeros(2, sum(sizes.values()), device=device)
        self._moments[1] = 1
        self._by_group = dict(zip(sizes, self._moments.split(list(sizes.values()), dim=1), strict=True))
        self._rows = {name: moments.unbind() for name, moments in self._by_group.items()}

    def absorb(self, obs: Groups) -> None:
        if self._enabled:
            x = torch.cat([obs[name] for name in self._by_group], dim=-1)
            mean = x.mean(0)
            # Several times faster on a CPU than torch.var along the first axis.
            moments = torch.stack([mean, (x - mean).square().sum(0) / (len(x) - 1)])
            self._group.average(moments)
            self._moments.lerp_(moments, MOMENTUM)

    def __call__(self, obs: Groups) -> Groups:
        if not self._enabled:
            return obs
        moments = self._rows
        return {name: (x - moments[name][0]).div_((moments[name][1] + 1e-5).sqrt_()) for name, x in obs.items()}

    def tensors(self) -> dict[str, Tensor]:
        """The mean and variance of each group, as rows 0 and 1."""
        return dict(self._by_group)
