"""F, B and the policy. Each takes normalised observation groups and returns float32."""

import math

import torch
from torch import Tensor, nn

import rlx
from rlx_fb.settings import ActorSettings, BackwardSettings, ForwardSettings, TwoStreamSettings
from rlx_toolkit import Groups, Inputs, Layers, Network, to_sphere

_ACTION_UNIT, _VALUE_UNIT = 0.4, 0.2
"""`swish` networks count actions, and values per step, in these units, in which useful changes are about 1."""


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


class SwishForwardMap(Network):
    """As `ForwardMap`, in one stream. Layer norm keeps its values from diverging."""

    def __init__(
        self, settings: ForwardSettings, inputs: Inputs, actions: int, z_dim: int, outputs: int, discount: float
    ) -> None:
        super().__init__(inputs)
        layers, width = Layers(settings.members), settings.width
        self.embed_state = layers.linear(inputs.size + z_dim, width)
        # The action has weights of its own, so that the actor's backward pass can skip the other inputs.
        self.action_weight = nn.Parameter(torch.empty(settings.members, actions, width))
        after = layers.norm(width), nn.Hardswish()
        self.trunk = nn.Sequential(*after, *layers.perceptron([width] * (1 + settings.layers), outputs, *after))
        self._scale = _VALUE_UNIT / (1 - discount)

    def forward(self, obs: Groups, action: Tensor, z: Tensor) -> Tensor:
        state = self.embed_state(torch.cat([*(obs[name] for name in self.inputs.names), z], -1))
        actions = action.expand(len(state), -1, -1)
        return self._scale * self.trunk(state.baddbmm(actions, self.action_weight, alpha=1 / _ACTION_UNIT)).float()


class SwishPolicy(Network):
    """As `Policy`, in one stream that narrows to half its width after the first layer."""

    def __init__(self, settings: ActorSettings, inputs: Inputs, actions: int, z_dim: int) -> None:
        super().__init__(inputs)
        # An ensemble of one keeps its weights in the order in which a CPU multiplies fastest.
        widths = [inputs.size + z_dim, settings.width, *[settings.width // 2] * settings.layers]
        self.trunk = Layers(1).perceptron(widths, actions, nn.Hardswish())

    def forward(self, obs: Groups, z: Tensor) -> Tensor:
        return _ACTION_UNIT * self.trunk(torch.cat([*(obs[name] for name in self.inputs.names), z], -1))[0].float()


class WithValueHead(Network):
    """F from a network with one more output, which replaces F's part along z. z has length sqrt(z_dim)."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.inputs)
        self.network = network

    def forward(self, obs: Groups, action: Tensor, z: Tensor) -> Tensor:
        f, value = self.network(obs, action, z).split([z.shape[-1], 1], -1)
        return torch.addcmul(f, z, value - (f * z).mean(-1, keepdim=True))


class BackwardMap(Network):
    """B(s), of shape (rows, z_dim)."""

    def __init__(self, settings: BackwardSettings, inputs: Inputs, z_dim: int) -> None:
        super().__init__(inputs)
        self.normalize = settings.normalize
        self.net = Layers().mlp(inputs.size, settings.width, settings.layers, z_dim)

    def forward(self, obs: Groups) -> Tensor:
        b = self.net(self.inputs.join(obs)).float()
        return to_sphere(b) if self.normalize else b


class ProductBackwardMap(Network):
    """B(s) on a product of spheres. Each has a network for some of the inputs, and the last takes the spare outputs."""

    def __init__(self, settings: BackwardSettings, inputs: Inputs, z_dim: int) -> None:
        super().__init__(inputs)
        assert settings.spheres
        self._columns, others = settings.spheres, settings.spheres[:-1]
        outputs = [*map(len, others), z_dim - sum(len(columns) + 1 for columns in others) - 1]
        if outputs[-1] < 1 or max(map(max, self._columns)) >= inputs.size:
            raise rlx.InputError(f"agent.backward.spheres: B has {inputs.size} inputs, and z_dim is {z_dim}")
        self.nets = nn.ModuleList(
            Layers().mlp(len(columns), settings.width, settings.layers, size)
            for columns, size in zip(self._columns, outputs, strict=True)
        )

    def forward(self, obs: Groups) -> Tensor:
        x = self.inputs.join(obs).unbind(-1)
        parts = (torch.stack([x[column] for column in columns], -1) for columns in self._columns)
        return torch.cat([stereographic(net(part).float()) for net, part in zip(self.nets, parts, strict=True)], -1)


def stereographic(x: Tensor) -> Tensor:
    """Wraps rows of size d - 1 around the sphere of radius sqrt(d). Those of mean square 1 go to its equator."""
    size = x.shape[-1]
    square = x.square().mean(-1, keepdim=True)
    return torch.cat([2 / math.sqrt(size) * x, 1 - square], -1) * (math.sqrt(size + 1) / (1 + square))
