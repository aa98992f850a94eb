"""The policy and B as modules that stand alone: raw rows in, with the normaliser inside."""

import copy

import torch
from torch import Tensor, nn

from rlx.agent_tools import Groups, Network, ObsNormalizer


class _WithNormalizer(nn.Module):
    def __init__(self, network: Network, normalizer: ObsNormalizer) -> None:
        super().__init__()
        statistics, normalize_obs = normalizer.tensors(), normalizer.enabled
        self.network = copy.deepcopy(network)
        self._sizes = [statistics[name].shape[1] for name in network.inputs.names]
        mean, variance = network.inputs.join(statistics)
        self.mean = nn.Buffer(mean.clone() if normalize_obs else torch.zeros_like(mean))
        self.deviation = nn.Buffer((variance + 1e-5).sqrt() if normalize_obs else torch.ones_like(mean))

    def groups(self, rows: Tensor) -> Groups:
        parts = ((rows - self.mean) / self.deviation).split(self._sizes, -1)
        return dict(zip(self.network.inputs.names, parts, strict=True))


class Encoder(_WithNormalizer):
    def forward(self, rows: Tensor) -> Tensor:
        return self.network(self.groups(rows))


class Actor(_WithNormalizer):
    def forward(self, rows: Tensor) -> Tensor:
        size = self.network.inputs.size
        return self.network(self.groups(rows[:, :size]), rows[:, size:]).tanh()


class OnRows(nn.Module):
    """Calls a module with the groups at the start of each row, and then with any further parts."""

    def __init__(self, module: nn.Module, groups: dict[str, int], *further: int) -> None:
        super().__init__()
        self.module, self._names, self._sizes = module, list(groups), [*groups.values(), *further]

    def forward(self, rows: Tensor) -> Tensor:
        parts = rows.split(self._sizes, -1)
        return self.module(dict(zip(self._names, parts, strict=False)), *parts[len(self._names) :])
