"""An encoder that lists what is nearest to each agent, as seen from the agent."""

import torch
from torch import Tensor, nn

from rlx_defmarl.graph import Graph
from rlx_defmarl.settings import NetworkSettings

# Lengths are given as shares of `reach`. Within this share a node counts as close.
_CLOSE = 0.1
_UNSEEN = 1e30
SURROUNDINGS = "surroundings"


def _slot_size(axes: int) -> int:
    return 4 * axes + 4


def surroundings(graph: Graph, slots: int, reach: float) -> Tensor:
    """Each agent's velocity and its `slots` nearest nodes of each kind, (graphs x agents, features).

    No absolute position enters and no length exceeds `reach`, so a larger arena looks like the one trained in.
    """
    size = graph.agent_states.shape[2]
    axes = size // 2
    # With the agents on the last axis, every operation below runs along contiguous memory.
    own = graph.agent_states.flatten(0, 1).T.contiguous()
    senders = graph.senders(graph.nodes).permute(2, 1, 0).contiguous()
    if senders.shape[2] != own.shape[1]:
        senders = torch.stack([senders] * graph.num_agents, dim=3).flatten(2)
    relative = senders[:size] - own[:, None]
    belongs = senders[size:] * graph.visible.flatten(0, 1).T.contiguous()
    remoteness = torch.add(relative[:axes].square().sum(dim=0), 1 - belongs, alpha=_UNSEEN)
    picks, found = [], []
    for _ in range(slots):
        least, pick = remoteness.min(dim=1)
        remoteness.scatter_(1, pick[:, None], _UNSEEN)
        picks.append(pick)
        found.append(least < _UNSEEN)
    present = torch.cat(found).to(own.dtype)[None]
    offset, velocity = (relative.gather(1, torch.cat(picks).expand(size, -1, -1)) * present).chunk(2)

    distance = offset.square().sum(dim=0, keepdim=True).sqrt() / reach
    offset = offset / (reach * distance.clamp_min(1))
    distance = distance.clamp_max(1)
    bearing = offset / (distance + _CLOSE / 2)
    closeness = present * (-distance / _CLOSE).exp()
    closing = (bearing * velocity).sum(dim=0, keepdim=True)
    slot = [2 * offset, bearing, 4 * closeness * bearing, velocity, 2 * distance, 4 * closeness, closing, present]
    return torch.cat([own[axes:], *(part.flatten(0, 1) for part in slot)]).T.contiguous()


class NearestEncoder(nn.Module):
    """One dense layer on `surroundings`. It is built and called like `GraphTransformer`, and sees one hop."""

    def __init__(self, node_size: int, edge_size: int, layers: int, settings: NetworkSettings) -> None:
        super().__init__()
        assert settings.nearest is not None
        self._view = settings.nearest, settings.reach
        axes, kinds = edge_size // 2, node_size - edge_size
        self.layer = nn.Linear(axes + kinds * settings.nearest * _slot_size(axes), settings.graph_width)

    def look(self, graph: Graph) -> Tensor:
        """The layer's input, which is the same for all of an agent's networks."""
        if SURROUNDINGS not in graph.shared:
            graph.shared[SURROUNDINGS] = surroundings(graph, *self._view)
        return graph.shared[SURROUNDINGS]

    def forward(self, graph: Graph) -> Tensor:
        return self.layer(self.look(graph)).relu_().unflatten(0, (-1, graph.num_agents))
