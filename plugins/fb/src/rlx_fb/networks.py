"""F, B and the policy. Each takes normalised observation groups and returns float32."""

import torch
from torch import Tensor

from rlx.agent_tools import Groups, Inputs, Layers, Network, to_sphere
from rlx_fb.settings import ActorSettings, BackwardSettings, ForwardSettings, TwoStreamSettings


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
