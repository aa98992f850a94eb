import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import rlx
from rlx_defmarl import DefMarl, Graph, GraphTransformer, NearestEncoder
from rlx_defmarl.settings import NetworkSettings
from tests.plugins.defmarl.helpers import SMALL, Training, make_target


def surroundings(graph, settings):
    return NearestEncoder(graph.nodes.shape[-1], graph.agent_states.shape[-1], 1, settings).inputs(graph)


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
    assert_close(surroundings(graph, NetworkSettings(nearest=2, reach=0.7)), expected)


def test_an_agent_exactly_on_its_goal_has_a_finite_view():
    obs = make_target(0, num_agents=1).place([[0.3, 0.3, 0, 0]], [[0.3, 0.3]], [[0.3, 0.3]] * 3)
    graph = Graph(torch.tensor(obs["nodes"]), torch.tensor(obs["edges"]), 4)
    assert surroundings(graph, NetworkSettings(nearest=5, facing=1)).isfinite().all()


def test_an_agent_that_faces_its_goal_turns_its_action_with_the_scene():
    network = SMALL | {"nearest": [2, 2, 2], "facing": 1, "rnn": "none"}
    training = Training(network=network, z_choice="max")
    policy = training.agent.networks["policy"].requires_grad_(False)
    policy.before_output.weight.mul_(100)
    # The first three multiples of the heading tell the axes apart. The fourth is the same after a quarter turn.
    policy.encoder.layer.weight[:, 3:9] = 0
    training.collect(3)
    turn, nodes = np.array([[0, 1], [-1, 0]], np.float32), training.obs["nodes"]
    turned = np.concatenate([nodes[..., :2] @ turn, nodes[..., 2:4] @ turn, nodes[..., 4:]], axis=2)
    action, other = (training.agent.actor(4).act(training.obs | {"nodes": each}).action for each in (nodes, turned))
    assert action.std() > 0.1
    assert_close(other, action @ turn, atol=1e-5, rtol=0)


def test_what_an_agent_that_faces_its_goal_is_shown_by_hand():
    # It moves north at 1 with a goal 0.3 ahead, another 0.4 to the west, and an agent 0.1 east of the first goal.
    nodes = torch.tensor([[0, 0, 0, 1, 0, 1], [0.1, 0.3, 0, 0, 0, 1], [0, 0.3, 0, 0, 1, 0], [-0.4, 0, 0, 0, 1, 0]])
    graph = Graph(nodes[None], torch.tensor([[[False, True, True, True]]]), 4)
    view = surroundings(graph, NetworkSettings(nearest=(2, 1), facing=0, positions=True))[0]
    harmonics, approaches = [0, -1, -1, 0, 0, 1, 1, 0], [0.05, math.hypot(0.1, 0.05), 0.4]
    expected = [-1, 0, 2 * math.exp(-10), *harmonics, *(4 * math.exp(-10 * each) for each in approaches)]
    # The other agent is well ahead for the first goal and well behind for the second. Then come positions and offsets.
    expected += [-2, 0, 1.6, 0, -2, -2, -1.6, -2, -0.8, -0.8, -0.6, -0.6, 0, 0, 0.2, -0.8]
    assert_close(view[: len(expected)], torch.tensor(expected))


def test_nearest_is_refused_where_it_cannot_apply():
    class OwnEncoder(DefMarl):
        encoder = type("Encoder", (GraphTransformer,), {})

    settings, spec = DefMarl.Settings(network={"nearest": 2}, chunk_steps=2), make_target(0).spec
    with pytest.raises(rlx.InputError, match="have no positions"):
        DefMarl.plan(settings, replace(spec, team=replace(spec.team, spatial=False)))
    with pytest.raises(rlx.InputError, match="own encoder"):
        OwnEncoder.plan(settings, spec)
