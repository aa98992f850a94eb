"""One member of a team as a module of fixed shapes, with no branch that depends on its inputs, for export."""

import copy

import torch
from torch import Tensor, nn

from rlx_defmarl._budget import GRID_POINTS, Budget
from rlx_defmarl._distribution import TanhNormal
from rlx_defmarl._graph import Graph
from rlx_defmarl._networks import Network
from rlx_defmarl.settings import NetworkSettings
from rlx_protocols import TeamSpec

# Finer grids take the place of Chandrupatla's method, whose number of steps varies. They narrow a bracket 65,536 times.
_FINE_POINTS, _FINE_GRIDS = 257, 2


Search = tuple[Network, Budget, Tensor]
"""The constraint critic, the range of z and the safety margins. A range of no width holds z fixed."""


class Member(nn.Module):
    """Acts as the first agent of a graph; see `ExportsTeamPolicy`."""

    def __init__(
        self, policy: Network, team: TeamSpec, settings: NetworkSettings, search: Search | None = None
    ) -> None:
        super().__init__()
        networks = [policy, search[0]] if search else [policy]
        self.policy, self.critic = (copy.deepcopy(network).cpu() for network in (networks[0], networks[-1]))
        self._budget, self._edge_size = search[1] if search else None, team.edge_size
        self.margins = nn.Buffer(search[2] if search else torch.zeros(()))
        self._state_sizes = [network.recurrent.state_size for network in networks]
        self.state_size = sum(self._state_sizes)
        sees_one_hop = settings.nearest or max(network.role.layers for network in networks) == 1
        self.edge_rows = 1 if sees_one_hop else team.num_agents
        self.output_names = ["action", *["z", "infeasible"] * bool(search), *["next_state"] * bool(self.state_size)]

    def forward(self, nodes: Tensor, edges: Tensor, state: Tensor | None = None) -> tuple[Tensor, ...]:
        graph = Graph(nodes[None, None], edges[None, None], self._edge_size)
        states = list((nodes.new_zeros(0) if state is None else state)[None].split(self._state_sizes, dim=1))
        z, chosen = None, []
        if self._budget:
            features = self.critic.encode(graph)[:, 0, :1]
            z, infeasible = self._smallest_safe(self._budget, features, states[1])
            chosen = [z.view(()), infeasible]
            states[1] = self.critic.head(features, z[0], states[1])[1]
        # The other agents' rows cost little, and are dropped.
        outputs, after = self.policy(graph, z, states[0].expand(1, self.edge_rows, -1).contiguous())
        memory = [torch.cat([after[0, :1], *states[1:]], dim=1)[0]] if self.state_size else []
        return TanhNormal(outputs[0, 0, 0]).mode(), *chosen, *memory

    def _smallest_safe(self, budget: Budget, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        low, high = (features.new_full((), end) for end in (budget.low, budget.high))
        none_safe = []
        for points in GRID_POINTS, *[_FINE_POINTS] * _FINE_GRIDS:
            numbers = torch.arange(points, dtype=features.dtype)
            spacing = (high - low) / (points - 1)
            trials = features.repeat(1, points, 1), (low + spacing * numbers)[None], state.repeat(points, 1)
            safe = (self.critic.head(*trials)[0][0] + self.margins).amax(dim=1) <= 0
            first = torch.where(safe, numbers, points).amin(dim=0)
            none_safe.append(first == points)
            # With no safe point the bracket closes on its upper end, and with a safe first point on its lower.
            low, high = low + spacing * (first - 1).clamp_min(0), low + spacing * first.clamp_max(points - 1)
        return high.view(1, 1, 1), none_safe[0]
