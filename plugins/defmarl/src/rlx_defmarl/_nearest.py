"""An encoder that lists what is nearest to each agent, as seen from the agent."""

import torch
from torch import Tensor, nn

import rlx
from rlx_defmarl._graph import Graph
from rlx_defmarl.settings import NetworkSettings
from rlx_protocols import TeamSpec

SURROUNDINGS = "surroundings"

# Lengths are given as shares of `reach`. Within this share a node counts as close.
_CLOSE = 0.1
_ARRIVED = 0.03
# A node's nearest approach is sought over the time in which a speed of 1 covers this share of `reach`.
_HORIZON = 0.25
_HARMONICS = 4
_UNSEEN = 1e30


def _slot_kinds(nearest: int | tuple[int, ...], kinds: int) -> list[tuple[int, int]]:
    """The rank and kind of each listed node: the nearest of every kind, then the second nearest, and so on."""
    counts = (nearest,) * kinds if isinstance(nearest, int) else nearest
    return [(rank, kind) for rank in range(max(counts)) for kind in range(kinds) if rank < counts[kind]]


def _nearest_nodes(graph: Graph, own: Tensor, slots: list[tuple[int, int]]) -> tuple[Tensor, Tensor]:
    """The listed nodes' states relative to the agent, (state, slots, agents), and 1 where a slot is filled."""
    size = len(own)
    senders = graph.senders(graph.nodes).permute(2, 1, 0).contiguous()
    if senders.shape[2] != own.shape[1]:
        senders = torch.stack([senders] * graph.num_agents, dim=3).flatten(2)
    relative = senders[:size] - own[:, None]
    hidden = 1 - senders[size:] * graph.visible.flatten(0, 1).T.contiguous()
    remoteness = torch.add(relative[: size // 2].square().sum(dim=0), hidden, alpha=_UNSEEN)
    numbers = torch.arange(senders.shape[1], dtype=own.dtype, device=own.device)[:, None]
    leasts: list[Tensor] = []
    picks: list[Tensor] = []
    for rank in range(slots[-1][0] + 1):
        if rank:
            remoteness.scatter_(1, picks[-1], _UNSEEN)
        leasts.append(remoteness.amin(dim=1, keepdim=True))
        # This is argmin, which on a CPU takes several times as long.
        picks.append(torch.add(numbers, remoteness - leasts[-1], alpha=_UNSEEN).amin(dim=1, keepdim=True).long())
    least, pick = (torch.cat([found[rank][kind] for rank, kind in slots])[None] for found in (leasts, picks))
    present = (least < _UNSEEN).to(own.dtype)
    return relative.gather(1, pick.expand(size, -1, -1)) * present, present


def _turned(vectors: Tensor, cosine: Tensor, sine: Tensor) -> Tensor:
    """Vectors along the first axis, turned anticlockwise."""
    x, y = vectors
    return torch.stack([cosine * x - sine * y, sine * x + cosine * y])


def _nearest_approach(offset: Tensor, velocity: Tensor) -> Tensor:
    """How near each node will soon be, if no velocity changes."""
    time = -(offset * velocity).sum(dim=0) / (velocity.square().sum(dim=0) + 1e-6)
    return torch.addcmul(offset, velocity, time.clamp(0.0, _HORIZON)).square().sum(dim=0).sqrt()


def _rivalry(offset: Tensor, present: Tensor, goals: list[int], own_flags: Tensor) -> list[Tensor]:
    """For each listed goal, how much farther from it the nearest listed agent is than this one, and how close."""
    wanted = torch.stack([offset[:, slot] for slot in goals], dim=1)
    gaps = (wanted[:, :, None] - offset[:, None]).square().sum(dim=0)
    rival = torch.add(gaps, 1 - present * own_flags, alpha=_UNSEEN).amin(dim=1).sqrt()
    lead = rival - wanted.square().sum(dim=0).sqrt()
    return [(lead / _CLOSE).clamp(-1.0, 1.0) - 1, 2 * (1 - 2 * rival).relu()]


def surroundings(graph: Graph, settings: NetworkSettings) -> Tensor:
    """Each agent's velocity and its nearest nodes of each kind, (graphs x agents, features).

    Unless the settings say otherwise, no absolute position enters and no length exceeds `reach`, so a larger arena
    looks like the one trained in.
    """
    assert settings.nearest is not None
    # With the agents on the last axis, every operation below runs along contiguous memory.
    own = graph.agent_states.flatten(0, 1).T.contiguous()
    slots = _slot_kinds(settings.nearest, graph.nodes.shape[2] - len(own))
    relative, present = _nearest_nodes(graph, own, slots)
    (offset, velocity), (position, own_velocity) = relative.chunk(2), own.chunk(2)
    offset = offset / settings.reach
    distance = offset.square().sum(dim=0, keepdim=True).sqrt()

    features = [own_velocity]
    if settings.facing is not None:
        faced = slots.index((0, settings.facing))
        length = distance[0, faced]
        # The frame's first axis points from the faced node to the agent.
        x, y = -offset[:, faced] / length.clamp_min(1e-12)
        cosine, sine = torch.where(length > 1e-12, x, 1), y
        offset, velocity, own_velocity = (_turned(v, cosine, -sine) for v in (offset, velocity, own_velocity))
        arrived = present[:, faced] * (length * (-1 / _ARRIVED)).exp()
        features = [own_velocity, 2 * arrived, torch.stack([cosine, sine])]
        # Multiples of the heading's angle show what is not the same in all directions, such as limits on each axis.
        for _ in range(1, _HARMONICS):
            features.append(_turned(features[-1], cosine, sine))
        features.append(4 * present[0] * (_nearest_approach(offset, velocity) * (-1 / _CLOSE)).exp())
        goals = [slot for slot, (_, kind) in enumerate(slots) if kind == settings.facing]
        if len(goals) > 1:
            flags = graph.nodes[:, : graph.num_agents, len(own) :].flatten(0, 1)
            features += _rivalry(offset, present, goals, torch.stack([flags[:, kind] for _, kind in slots]))
    if settings.positions:
        firsts = sum(rank == 0 for rank, _ in slots)
        places = torch.cat([position[:, None], position[:, None] + relative[: len(position), :firsts]], dim=1)
        features.append((places * (4 / settings.reach) - 2).flatten(0, 1))

    if settings.clip_lengths:
        offset, distance = offset / distance.clamp_min(1), distance.clamp_max(1)
    bearing = offset / (distance + _CLOSE / 2)
    closeness = 4 * present * (distance * (-1 / _CLOSE)).exp()
    closing = (bearing * velocity).sum(dim=0, keepdim=True)
    slot = [2 * offset, bearing, closeness * bearing, velocity, 2 * distance, closeness, closing, present]
    return torch.cat([*features, *(part.flatten(0, 1) for part in slot)]).T


def check_view(settings: NetworkSettings, team: TeamSpec, node_size: int, action_size: int) -> None:
    assert settings.nearest is not None
    kinds, nearest = node_size - team.edge_size, settings.nearest
    if not team.spatial:
        raise rlx.InputError("agent.network.nearest: this env's nodes have no positions; set it to null")
    if not isinstance(nearest, int) and (len(nearest) != kinds or not any(nearest)):
        raise rlx.InputError(f"agent.network.nearest: give a number for each of the {kinds} kinds of node, not all 0")
    if settings.facing is None:
        return
    if (team.edge_size, action_size) != (4, 2):
        raise rlx.InputError("agent.network.facing: it needs positions and actions in a plane; set it to null")
    if (0, settings.facing) not in _slot_kinds(nearest, kinds):
        raise rlx.InputError(f"agent.network.facing: agent.network.nearest shows no node of kind {settings.facing}")


class NearestEncoder(nn.Module):
    """One dense layer on the nearest nodes. It is built and called like `GraphTransformer`, and sees one hop."""

    def __init__(self, node_size: int, edge_size: int, layers: int, settings: NetworkSettings) -> None:
        super().__init__()
        self._settings = settings
        with torch.device("cpu"):
            example = surroundings(Graph(torch.zeros(1, 1, node_size), torch.zeros(1, 1, 1), edge_size), settings)
        self.layer = nn.Linear(example.shape[1], settings.graph_width)

    def inputs(self, graph: Graph) -> Tensor:
        """The layer's input, which is the same for all of an agent's networks."""
        if SURROUNDINGS not in graph.shared:
            graph.shared[SURROUNDINGS] = surroundings(graph, self._settings)
        return graph.shared[SURROUNDINGS]

    def forward(self, graph: Graph) -> Tensor:
        return self.layer(self.inputs(graph)).relu_().unflatten(0, (-1, graph.num_agents))

    def in_world(self, outputs: Tensor, graph: Graph) -> Tensor:
        """With `facing`, the means and spreads in the world's frame, from a policy's four outputs in the agent's own.

        Those are pushes along and across the line to the faced node, a spread and a factor on the agent's velocity. The
        pushes fade out at that node, where the frame spins and they would make the agent swing to and fro.
        """
        if self._settings.facing is None:
            return outputs
        view, outputs_by_row = self.inputs(graph)[:, :5].T.contiguous(), outputs.reshape(-1, 4).T.contiguous()
        velocity, arrived, cosine, sine = view.split([2, 1, 1, 1])
        push, spread, factor = outputs_by_row.split([2, 1, 1])
        mean = torch.addcmul(push * (1 - arrived / 2), factor, 2 * velocity)
        mean = torch.addcmul(mean * cosine, mean.flip(0), torch.cat([-sine, sine]))
        return torch.cat([mean, spread, spread]).T.reshape(outputs.shape)
