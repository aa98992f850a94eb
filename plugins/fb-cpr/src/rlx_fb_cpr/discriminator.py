"""The discriminator and its losses."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from rlx.agent_tools import Groups, Inputs, Layers, Network
from rlx_fb_cpr.settings import DiscriminatorSettings

_LARGEST_LOGIT = math.log((1 - 1e-7) / 1e-7)


class Discriminator(Network):
    """The logit that a pair [z, s] comes from the demonstrations."""

    def __init__(self, settings: DiscriminatorSettings, inputs: Inputs, z_dim: int) -> None:
        super().__init__(inputs)
        self.net = Layers().mlp(z_dim + inputs.size, settings.width, settings.layers, 1)

    def forward(self, pairs: Tensor) -> Tensor:
        return self.net(pairs).squeeze(-1).float()

    def slope(self, pairs: Tensor) -> Tensor:
        """d logit_i / d pair_i by the chain rule. Left to autograd, its own gradient could not be compiled."""
        first, norm, squash, *rest, last = self.net
        centred = first(pairs)
        centred = centred - centred.mean(-1, keepdim=True)
        scale = (centred.square().mean(-1, keepdim=True) + norm.eps).rsqrt()
        unit = centred * scale
        hidden = squashed = squash(unit * norm.weight + norm.bias)
        active = []
        for linear in rest[::2]:
            hidden = linear(hidden).relu()
            active.append((linear, hidden > 0))
        slope = last.weight
        for linear, is_active in reversed(active):
            slope = (slope * is_active) @ linear.weight
        slope = slope * (1 - squashed.square()) * norm.weight
        slope = scale * (slope - slope.mean(-1, keepdim=True) - unit * (slope * unit).mean(-1, keepdim=True))
        return (slope @ first.weight).float()


def pair(discriminator: Network, obs: Groups, z: Tensor) -> Tensor:
    """The discriminator's input."""
    return torch.cat([z, discriminator.inputs.join(obs)], dim=-1)


def classification_loss(expert_logits: Tensor, replay_logits: Tensor) -> Tensor:
    """The cross-entropy of calling expert pairs real, plus that of calling replayed pairs false."""
    assert expert_logits.ndim == replay_logits.ndim == 1
    return functional.softplus(-expert_logits).mean() + functional.softplus(replay_logits).mean()


def gradient_penalty(slope: Tensor) -> Tensor:
    """mean_i (|d logit_i / d pair_i| - 1)^2, over task and observation together (Gulrajani et al., 2017)."""
    return (slope.norm(dim=-1) - 1).square().mean()


def imitation_reward(logits: Tensor) -> Tensor:
    """log p - log(1 - p), with p kept 1e-7 away from 0 and 1."""
    return logits.clamp(-_LARGEST_LOGIT, _LARGEST_LOGIT)
