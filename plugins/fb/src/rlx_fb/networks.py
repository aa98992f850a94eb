"""F, B and the policy. Each takes normalised observation groups and returns float32."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

import rlx
from rlx_fb.layers import Layers
from rlx_fb.settings import ActorSettings, BackwardSettings, ForwardSettings, NetworkSettings, TwoStreamSettings

Groups = Mapping[str, Tensor]


def to_sphere(x: Tensor) -> Tensor:
    """Rescales each row of size d to length sqrt(d)."""
    return math.sqrt(x.shape[-1]) * functional.normalize(x, dim=-1)


@dataclass(frozen=True)
class Inputs:
    """The observation groups that one network reads."""

    names: tuple[str, ...]
    size: int

    @classmethod
    def of(cls, key: str, settings: NetworkSettings, env: rlx.EnvSpec) -> "Inputs":
        """Checks the groups that the recipe gives under `agent.KEY.inputs` against the env."""
        groups = env.groups
        names = settings.inputs or tuple(groups)
        for name in names:
            if name not in groups:
                raise rlx.InputError(f"agent.{key}.inputs: the env has no group {name!r}; it has {', '.join(groups)}")
            if len(groups[name].shape) != 1:
                raise rlx.InputError(
                    f"agent.{key}.inputs: the group {name!r} has shape {groups[name].shape}, and FB reads only vectors"
                )
        return cls(names, sum(groups[name].shape[0] for name in names))

    def join(self, obs: Groups) -> Tensor:
        return torch.cat([obs[name] for name in self.names], dim=-1) if len(self.names) > 1 else obs[self.names[0]]


class Network(nn.Module):
    """A network that knows which groups it reads."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.inputs = inputs


class TaskNetwork(Network):
    """A function of a task z and of x, which is an observation followed by `extra` more numbers."""

    def __init__(
        self, settings: TwoStreamSettings, inputs: Inputs, extra: int, z_dim: int, outputs: int, layers: Layers
    ) -> None:
        super().__init__(inputs)
        kind, width, everything = settings.kind, settings.width, inputs.size + extra + z_dim
        self._is_joint = not settings.embedding_layers
        if self._is_joint:
            self.trunk = layers.mlp(everything, width, 1 + settings.layers, outputs)
        else:
            self.embed_x = layers.embedding(kind, inputs.size + extra, width, settings.embedding_layers)
            self.embed_z = layers.embedding(kind, inputs.size + z_dim, width, settings.embedding_layers)
            self.trunk = layers.trunk(kind, width, settings.layers, outputs)
        self.shortcut = layers.shortcut(everything, outputs) if settings.shortcut else None

    def _output(self, obs: Groups, extra: list[Tensor], z: Tensor) -> Tensor:
        s = [obs[name] for name in self.inputs.names]
        if self._is_joint or self.shortcut:
            everything = torch.cat([*s, *extra, z], -1)
        if self._is_joint:
            output = self.trunk(everything)
        else:
            streams = [self.embed_x(torch.cat([*s, *extra], -1)), self.embed_z(torch.cat([*s, z], -1))]
            output = self.trunk(torch.cat(streams, -1))
        return (output + self.shortcut(everything) if self.shortcut else output).float()


class ForwardMap(TaskNetwork):
    """F(s, a, z), of shape (members, rows, outputs). With one output it is a critic."""

    def __init__(self, settings: ForwardSettings, inputs: Inputs, actions: int, z_dim: int, outputs: int) -> None:
        super().__init__(settings, inputs, actions, z_dim, outputs, Layers(settings.members))

    def forward(self, obs: Groups, action: Tensor, z: Tensor) -> Tensor:
        return self._output(obs, [action], z)


class Policy(TaskNetwork):
    """The policy's mean action before tanh, of shape (rows, actions)."""

    def __init__(self, settings: ActorSettings, inputs: Inputs, actions: int, z_dim: int) -> None:
        super().__init__(settings, inputs, 0, z_dim, actions, Layers())

    def forward(self, obs: Groups, z: Tensor) -> Tensor:
        return self._output(obs, [], z)


class BackwardMap(Network):
    """B(s), of shape (rows, z_dim)."""

    def __init__(self, settings: BackwardSettings, inputs: Inputs, z_dim: int) -> None:
        super().__init__(inputs)
        self.net = Layers().mlp(inputs.size, settings.width, settings.layers, z_dim)
        self.normalize = settings.normalize

    def forward(self, obs: Groups) -> Tensor:
        b = self.net(self.inputs.join(obs)).float()
        return to_sphere(b) if self.normalize else b


def perturb(mean: Tensor, noise: Tensor) -> Tensor:
    """The noisy action, kept inside (-1, 1) by a clamp that passes gradients straight through."""
    action = mean + noise
    action.detach().clamp_(-1 + 1e-6, 1 - 1e-6)
    return action
