"""The policy and B as modules that stand alone: raw rows in, with the normaliser inside."""

import copy
import math

import torch
from torch import Tensor, nn

import rlx
from rlx.agent_tools import Groups, Network
from rlx_fb.model import Model


def exported_networks(model: Model, normalize_obs: bool) -> rlx.ExportedNetworks:
    statistics = model.normalizer.tensors()
    return rlx.ExportedNetworks(
        actor=_Actor(model.policy, statistics, normalize_obs).cpu().eval(),
        actor_groups=model.policy.inputs.names,
        encoder=_Encoder(model.backward, statistics, normalize_obs).cpu().eval(),
        encoder_groups=model.backward.inputs.names,
        prompt_size=model.z_dim,
        prompt_length=math.sqrt(model.z_dim) if model.normalize_z else None,
    )


class _WithNormalizer(nn.Module):
    def __init__(self, network: Network, statistics: Groups, normalize_obs: bool) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        self._sizes = [statistics[name].shape[1] for name in network.inputs.names]
        mean, variance = network.inputs.join(statistics)
        self.mean = nn.Buffer(mean.clone() if normalize_obs else torch.zeros_like(mean))
        self.deviation = nn.Buffer((variance + 1e-5).sqrt() if normalize_obs else torch.ones_like(mean))

    def groups(self, rows: Tensor) -> Groups:
        parts = ((rows - self.mean) / self.deviation).split(self._sizes, -1)
        return dict(zip(self.network.inputs.names, parts, strict=True))


class _Encoder(_WithNormalizer):
    def forward(self, rows: Tensor) -> Tensor:
        return self.network(self.groups(rows))


class _Actor(_WithNormalizer):
    def forward(self, rows: Tensor) -> Tensor:
        size = self.network.inputs.size
        return self.network(self.groups(rows[:, :size]), rows[:, size:]).tanh()
