"""Networks that know which observations they read, and what goes into and comes out of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

import rlx
from rlx_toolkit.torch_tools import to_device

Groups = Mapping[str, Tensor]
"""Observations on the agent's device, by group."""


@dataclass(frozen=True)
class Inputs:
    """The observation groups that one network reads, and their total size."""

    names: tuple[str, ...]
    size: int

    @classmethod
    def of(
        cls, env: rlx.EnvSpec, names: Sequence[str] | None = None, key: str = "agent", flattened: bool = False
    ) -> "Inputs":
        """The named groups of the env, or all of them. A refusal names the recipe's `key`.

        They must be vectors, unless the caller hands them over `flattened`.
        """
        groups = env.groups
        names = tuple(names or groups)
        for name in names:
            if name not in groups:
                raise rlx.InputError(f"{key}: the env has no group {name!r}; it has {', '.join(groups)}")
            if len(groups[name].shape) != 1 and not flattened:
                raise rlx.InputError(
                    f"{key}: the group {name!r} has shape {groups[name].shape}, and the agent reads only vectors"
                )
        return cls(names, sum(math.prod(groups[name].shape) for name in names))

    def join(self, obs: Groups) -> Tensor:
        """The groups side by side."""
        return torch.cat([obs[name] for name in self.names], dim=-1) if len(self.names) > 1 else obs[self.names[0]]


class Network(nn.Module):
    """A network that knows which groups it reads."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.inputs = inputs


def to_tensor(array: rlx.Array | Tensor, device: torch.device) -> Tensor:
    """As float32 on the device. On the CPU it may share the array's memory."""
    return to_device(array, device, torch.float32)


def to_tensors(obs: rlx.Obs, device: torch.device) -> Groups:
    """`to_tensor` of each group."""
    return {name: to_tensor(x, device) for name, x in obs.items()}


def to_sphere(x: Tensor) -> Tensor:
    """Rescales each row of size d to length sqrt(d)."""
    return math.sqrt(x.shape[-1]) * functional.normalize(x, dim=-1)


def clipped_loss(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's loss, for the ratios of the actions' new and old probabilities."""
    assert ratio.shape == advantage.shape
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def perturb(mean: Tensor, noise: Tensor) -> Tensor:
    """The noisy action, kept inside (-1, 1) by a clamp that passes gradients straight through."""
    action = mean + noise
    action.detach().clamp_(-1 + 1e-6, 1 - 1e-6)
    return action
