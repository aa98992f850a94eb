"""The one architecture behind the policy and every critic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlx_defmarl._graph import Graph
from rlx_defmarl._nearest import NearestEncoder
from rlx_defmarl._recurrent import Gru, Lstm, Recurrent
from rlx_defmarl.settings import NetworkSettings

MakeEncoder: TypeAlias = Callable[[int, int, int, NetworkSettings], nn.Module]
"""Builds, from node size, edge size, layers and settings, a module that does the job of `GraphTransformer`."""

LAST_REWARD = "last_reward"
_Z_CODE_SIZE = 8


@dataclass(frozen=True, kw_only=True)
class Role:
    """What tells one of an agent's networks from another."""

    layers: int
    outputs: int
    view: Literal["agent", "team", "agent_and_team"] = "agent"
    """One row per agent, one row for the mean of the agents, or each agent's row joined with that mean."""
    reads_z: bool = False
    is_policy: bool = False


class Network(nn.Module):
    """Graph encoder, z code, two dense layers, recurrent layers, output.

    Tensors are (steps, environments, rows, width), where rows are the agents, or 1 for the team's view.
    """

    def __init__(self, role: Role, encoder: nn.Module, settings: NetworkSettings) -> None:
        super().__init__()
        self.role, self.encoder = role, encoder
        width = settings.width
        self._output_scale = settings.value_scale if role.view == "team" else 1
        self._reads_reward = settings.last_reward and role.view == "team"
        inputs = settings.graph_width * (2 if role.view == "agent_and_team" else 1) + _Z_CODE_SIZE * role.reads_z
        inputs += self._reads_reward
        self.z_code = nn.Linear(1, _Z_CODE_SIZE) if role.reads_z else None
        self.dense = nn.Sequential(
            *(nn.Linear(inputs, width), nn.LayerNorm(width, eps=1e-6), nn.ReLU(inplace=True)),
            *(nn.Linear(width, width), nn.LayerNorm(width, eps=1e-6), nn.ReLU(inplace=True)),
        )
        self.recurrent = Recurrent(settings)
        self.before_output = nn.Linear(width, width) if role.is_policy else None
        self.output = nn.Linear(width, role.outputs)

    def initialise(self) -> None:
        """Orthogonal weights and zero biases. A policy starts with outputs near zero."""
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.orthogonal_(module.weight, 0.01 if module is self.before_output else 1)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)
        if self.role.is_policy:
            for mean_or_spread in self.output.weight.detach().chunk(2):
                nn.init.orthogonal_(mean_or_spread)
        for module in self.modules():
            if isinstance(module, Gru | Lstm):
                module.initialise()

    def blank_state(self, envs: int, agents: int) -> Tensor:
        """The recurrent state at the start of an episode."""
        return self.output.weight.new_zeros(envs, 1 if self.role.view == "team" else agents, self.recurrent.state_size)

    def encode(self, graph: Graph) -> Tensor:
        """The part that depends on neither z nor the past, and so runs once, over all steps together."""
        features = self.encoder(graph).unflatten(0, graph.batch_shape)
        if self.role.view == "agent":
            return features
        team = features.mean(dim=-2, keepdim=True)
        if self._reads_reward:
            return torch.cat([team, graph.shared[LAST_REWARD][..., None, None]], dim=-1)
        return team if self.role.view == "team" else torch.cat([features, team.expand_as(features)], dim=-1)

    def head(
        self, features: Tensor, z: Tensor | None, state: Tensor, ended: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Outputs, and the state after the last step. `z` is (steps, environments, rows or 1).

        `ended`, (steps, environments), marks the steps after which the state is cleared.
        """
        first, *others = self.dense
        assert isinstance(first, nn.Linear)
        if self.z_code is None:
            hidden = first(features)
        else:
            assert z is not None
            assert z.ndim == features.ndim - 1
            # The layer reads features and code side by side. Joining them would cost a copy, and a team shares its z.
            from_features, from_code = first.weight.split([features.shape[-1], _Z_CODE_SIZE], dim=1)
            code = self.z_code(z.unsqueeze(-1) - 1).tanh()
            hidden = functional.linear(features, from_features).add_(functional.linear(code, from_code, first.bias))
        hidden = hidden.flatten(0, -2)
        for layer in others:
            hidden = layer(hidden)
        hidden = hidden.view(len(features), -1, self.output.in_features)
        if ended is not None:
            ended = ended.unsqueeze(2).expand(features.shape[:3]).reshape(len(features), -1, 1)
        hidden, end = self.recurrent(hidden, state.flatten(0, -2), ended)
        weight, bias = self.output.weight, self.output.bias
        if self.before_output is not None:
            # There is no activation between these two layers, so they are applied as one.
            weight, bias = weight @ self.before_output.weight, self.output(self.before_output.bias)
        return functional.linear(hidden, weight, bias).view(*features.shape[:-1], -1), end.view(state.shape)

    def forward(
        self, graph: Graph, z: Tensor | None, state: Tensor, ended: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        outputs, state = self.head(self.encode(graph), z, state, ended)
        if self.role.is_policy and isinstance(self.encoder, NearestEncoder):
            outputs = self.encoder.in_world(outputs, graph)
        return outputs if self._output_scale == 1 else self._output_scale * outputs, state
