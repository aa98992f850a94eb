"""The graph transformer, which turns what each agent sees into one vector."""

from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlx_defmarl.settings import NetworkSettings

# Below this many nodes, scoring all of them is quicker than gathering the ones in sight.
_FEW_NODES = 64
# On a CPU, a softmax along a last axis shorter than this is several times slower than one along the first.
_VECTOR_LANES = 16
# Finite, so that an agent that sees nothing gets no NaN.
_UNSEEN_SCORE = -1e30


class Graph:
    """A batch of observations, with what every layer of every network needs from them worked out once."""

    def __init__(self, nodes: Tensor, edges: Tensor, edge_size: int) -> None:
        """`nodes` is (..., nodes, features) and `edges` is (..., agents, nodes); see `TeamSpec`."""
        self.batch_shape = nodes.shape[:-2]
        self.nodes, self.edges = nodes.flatten(0, -3), edges.flatten(0, -3)
        self.num_agents = edges.shape[-2]
        self.agent_states = self.nodes[:, : self.num_agents, :edge_size].contiguous()
        self._score_biases: dict[int, Tensor] = {}
        self.shared: dict[object, Tensor] = {}
        """What an encoder works out without weights, kept for the other networks."""

    @cached_property
    def _lists(self) -> tuple[Tensor | None, Tensor]:
        return _neighbour_lists(self.edges)

    @cached_property
    def visible(self) -> Tensor:
        """1 for each of an agent's `senders` that it sees, else 0: (graphs, agents, senders)."""
        return self._lists[1].to(self.nodes.dtype)

    @cached_property
    def sees_any(self) -> Tensor:
        return self.visible.amax(dim=2, keepdim=True)

    @cached_property
    def sender_states(self) -> Tensor:
        return self.senders(self.nodes[..., : self.agent_states.shape[2]])

    def score_bias(self, heads: int) -> Tensor:
        """What to add to the scores, (graphs, agents x heads, senders), so that unseen nodes get no attention."""
        if heads not in self._score_biases:
            self._score_biases[heads] = ((1 - self.visible) * _UNSEEN_SCORE).repeat_interleave(heads, dim=1)
        return self._score_biases[heads]

    def senders(self, features: Tensor) -> Tensor:
        """The rows to attend over: all of a graph's nodes, or (graphs x agents, neighbours, width) in a large one."""
        neighbours = self._lists[0]
        if neighbours is None:
            return features
        return functional.embedding(neighbours.flatten(0, 1), features.flatten(0, 1))


def _neighbour_lists(edges: Tensor) -> tuple[Tensor | None, Tensor]:
    """Each agent's senders as rows of the whole batch, padded to the longest list, and which entries are real."""
    graphs, _, nodes = edges.shape
    # The lists' length depends on the data, and a GPU would have to be waited for to learn it.
    if nodes < _FEW_NODES or edges.device.type != "cpu" or torch.compiler.is_exporting():
        return None, edges
    graph, agent, sender = edges.nonzero(as_tuple=True)
    counts = torch.bincount(graph * edges.shape[1] + agent, minlength=graphs * edges.shape[1]).view(graphs, -1, 1)
    longest = max(int(counts.max()), 1)
    if 4 * longest > nodes:
        return None, edges
    real = torch.arange(longest, device=edges.device) < counts
    return torch.zeros_like(real, dtype=torch.long).masked_scatter_(real, graph * nodes + sender), real


class GraphLayer(nn.Module):
    """x_i' = ReLU(Ws x_i + mean over heads of sum_j alpha_ij (Wv x_j + We e_ij)), alpha = softmax_j(q_i.k_j / sqrt d).

    No key or value is ever formed. The key matrix is folded into the query, and the senders are averaged before the
    value matrix is applied, so the wide products are paid per agent and not per node or edge. The key's bias adds the
    same to all of an agent's scores and so has no effect.
    """

    def __init__(self, inputs: int, width: int, edge_size: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.heads, self.width, self.edge_scale = settings.heads, width, settings.edge_scale
        self.query, self.key, self.value = (nn.Linear(inputs, self.heads * width) for _ in range(3))
        self.edge = nn.Linear(edge_size, self.heads * width, bias=False)
        self.skip = nn.Linear(inputs, width)

    def messages(self, features: Tensor, agents: Tensor, graph: Graph) -> Tensor:
        """What the agents receive, (graphs, agents, width), from the features of all nodes and of the agents."""
        heads, width = self.heads, self.width
        senders = graph.senders(features)
        attention = self._attention(agents, senders, graph)

        # An edge is the agent's state minus the sender's, so the sender's half is averaged along with its features.
        value = self.value.weight.view(heads, width, -1)
        edge = self.edge_scale * self.edge.weight.view(heads, width, -1)
        if features is graph.nodes:  # These features begin with the state.
            value = value - functional.pad(edge, (0, value.shape[2] - edge.shape[2]))
        else:
            value, senders = torch.cat([value, -edge], dim=2), torch.cat([senders, graph.sender_states], dim=2)
        mean_sender = torch.bmm(attention, senders).view(*agents.shape[:2], -1)
        message = functional.linear(
            torch.cat([mean_sender, graph.agent_states], dim=2),
            torch.cat([*value, edge.sum(dim=0)], dim=1) / heads,
            self.value.bias.view(heads, width).mean(dim=0),
        )
        return message * graph.sees_any

    def _attention(self, agents: Tensor, senders: Tensor, graph: Graph) -> Tensor:
        """Weights over the rows of `senders`, for each agent and head."""
        heads, width = self.heads, self.width
        groups, count, inputs = senders.shape
        key = self.key.weight.view(heads, width, -1).mT * width**-0.5
        probe_weight = (key @ self.query.weight.view(heads, width, -1)).flatten(0, 1)
        probe_bias = (key @ self.query.bias.view(heads, width, 1)).flatten()
        probes = functional.linear(agents, probe_weight, probe_bias).view(groups, -1, inputs)
        bias = graph.score_bias(heads).view(groups, -1, count)
        scores = torch.baddbmm(bias, probes, senders.mT)
        if count >= _VECTOR_LANES:
            return scores.softmax(dim=2)
        return scores.view(-1, count).T.contiguous().softmax(dim=0).T.contiguous().view_as(scores)


class GraphTransformer(nn.Module):
    """Maps a `Graph` to features of shape (graphs, agents, `settings.graph_width`)."""

    def __init__(self, node_size: int, edge_size: int, layers: int, settings: NetworkSettings) -> None:
        super().__init__()
        widths = [node_size, *[settings.message_width] * (layers - 1), settings.graph_width]
        self.layers = nn.ModuleList(GraphLayer(widths[i], widths[i + 1], edge_size, settings) for i in range(layers))

    def forward(self, graph: Graph) -> Tensor:
        features = graph.nodes
        agents, others = (part.contiguous() for part in features.tensor_split([graph.num_agents], dim=1))
        for depth, layer in enumerate(self.layers):
            assert isinstance(layer, GraphLayer)
            agents = (layer.skip(agents) + layer.messages(features, agents, graph)).relu_()
            if depth + 1 < len(self.layers):
                others = layer.skip(others).relu()
                features = torch.cat([agents, others], dim=1)
        return agents
