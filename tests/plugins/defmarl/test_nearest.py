import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

import rlx
from rlx_defmarl._nearest import surroundings
from rlx_defmarl.defmarl import DefMarl
from rlx_defmarl.graph import Graph, GraphTransformer
from tests.plugins.defmarl.helpers import make_target


def one_agents_view(nodes, seen, agent, slots, reach):
    """The same numbers by sorting, one node at a time."""
    relative = nodes[:, :4] - nodes[agent, :4]
    order = relative[:, :2].norm(dim=1).argsort().tolist()
    by_kind = [[node for node in order if seen[node] and nodes[node, kind]] for kind in (4, 5, 6)]
    columns = torch.zeros(12, slots, 3, dtype=nodes.dtype)
    for kind, members in enumerate(by_kind):
        for slot, node in enumerate(members[:slots]):
            x, y, vx, vy = relative[node].tolist()
            length = math.hypot(x, y)
            shown = min(length / reach, 1)
            x, y = x * shown / length, y * shown / length
            bx, by, close = x / (shown + 0.05), y / (shown + 0.05), 4 * math.exp(-10 * shown)
            features = [2 * x, 2 * y, bx, by, close * bx, close * by, vx, vy, 2 * shown, close, bx * vx + by * vy, 1]
            columns[:, slot, kind] = nodes.new_tensor(features)
    return torch.cat([nodes[agent, 2:4], columns.flatten()])


@pytest.mark.parametrize(("agents", "gathered"), [(1, False), (3, False), (40, True)])
def test_an_agent_is_shown_the_nearest_of_what_it_sees_wherever_it_is(agents, gathered):
    env = make_target(0, num_envs=2, num_agents=agents, side=1.5, keep_density=True)
    env.reset()
    action = torch.randn(2, agents, 2, generator=torch.Generator().manual_seed(0))
    obs = env.step(action.numpy()).obs
    nodes, edges = torch.tensor(obs["nodes"]).double(), torch.tensor(obs["edges"])
    expected = torch.stack(
        [one_agents_view(nodes[e], edges[e, agent], agent, 2, 0.7) for e in range(2) for agent in range(agents)]
    )
    nodes[..., :2] += 100
    graph = Graph(nodes, edges, 4)
    assert (graph.sender_states.shape[1] < nodes.shape[1]) == gathered
    assert_close(surroundings(graph, 2, 0.7), expected)


def test_an_agent_exactly_on_its_goal_has_a_finite_view():
    obs = make_target(0, num_agents=1).place([[0.3, 0.3, 0, 0]], [[0.3, 0.3]], [[0.3, 0.3]] * 3)
    assert surroundings(Graph(torch.tensor(obs["nodes"]), torch.tensor(obs["edges"]), 4), 5, 1).isfinite().all()


def test_nearest_is_refused_where_it_cannot_apply():
    class OwnEncoder(DefMarl):
        encoder = type("Encoder", (GraphTransformer,), {})

    settings, spec = DefMarl.Settings(network={"nearest": 2}, chunk_steps=2), make_target(0).spec
    with pytest.raises(rlx.InputError, match="have no positions"):
        DefMarl.plan(settings, replace(spec, team=replace(spec.team, spatial=False)))
    with pytest.raises(rlx.InputError, match="own encoder"):
        OwnEncoder.plan(settings, spec)
