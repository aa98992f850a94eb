import math

import numpy as np
import pytest
import torch
from torch import distributions
from torch.testing import assert_close

from rlx_defmarl import DefMarl, Graph, GraphTransformer, TanhNormal
from rlx_defmarl.settings import NetworkSettings
from tests.plugins.defmarl.helpers import Training, make_target


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.mark.parametrize("agents", [1, 3, 8])
def test_parameter_counts_are_the_authors_for_any_team(agents):
    spec = DefMarl.plan(DefMarl.Settings(), make_target(0, num_agents=agents, side=1.5, episode_steps=128).spec)
    assert spec.parameters == {"policy": 63_188, "cost_value": 58_833, "constraint_value": 39_954}


def textbook_layer(layer, features, states, edges):
    """The layer's equations, one receiver at a time, with every key, value and edge formed."""
    rows = []
    for i, own in enumerate(features):
        message = 0
        if i < len(edges) and edges[i].any():
            senders, shape = features[edges[i]], (-1, layer.heads, layer.width)
            scores = (layer.query(own).view(shape) * layer.key(senders).view(shape)).sum(2) / math.sqrt(layer.width)
            values = layer.value(senders) + layer.edge(layer.edge_scale * (states[i] - states[edges[i]]))
            message = (scores.softmax(0)[..., None] * values.view(shape)).sum(0).mean(0)
        rows.append((layer.skip(own) + message).relu())
    return torch.stack(rows)


@pytest.mark.parametrize(("nodes", "density", "gathered"), [(9, 0.5, False), (80, 0.9, False), (80, 0.08, True)])
def test_the_folded_graph_layers_equal_the_equations(nodes, density, gathered):
    encoder = GraphTransformer(7, 4, 2, NetworkSettings(edge_scale=3)).double()
    features, edges = torch.randn(2, nodes, 7).double(), torch.rand(2, 4, nodes) < density
    edges[0, 1] = False
    graph = Graph(features, edges, 4)
    assert (graph.sender_states.shape[1] < nodes) == gathered
    expected = []
    for inputs, seen in zip(features, edges, strict=True):
        hidden = inputs
        for layer in encoder.layers:
            hidden = textbook_layer(layer, hidden, inputs[:, :4], seen)
        expected.append(hidden[:4])
    results = encoder(graph), torch.stack(expected)
    assert_close(*results)
    parameters = list(encoder.parameters())
    assert_close(*(torch.autograd.grad(out.square().sum(), parameters, materialize_grads=True) for out in results))


def test_the_gru_and_its_gradient_equal_pytorchs():
    gru = Training(network={"width": 5}).agent.networks["policy"].recurrent.layers[0].double()
    for parameter in gru.parameters():
        torch.nn.init.normal_(parameter)
    inputs, start = (torch.randn(shape).double().requires_grad_() for shape in [(6, 3, 5), (3, 5)])
    weights = {
        "weight_ih_l0": torch.cat([gru.gates.weight, gru.candidate.weight]),
        "bias_ih_l0": torch.cat([gru.gates.bias, gru.candidate.bias]),
        "weight_hh_l0": gru.hidden_weight,
        "bias_hh_l0": torch.cat([torch.zeros(10), gru.hidden_bias]),
    }
    peer = torch.func.functional_call(torch.nn.GRU(5, 5).double(), weights, (inputs, start[None]))
    results = gru(inputs, start)[0], peer[0]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(out.sin().sum(), [inputs, start, *gru.parameters()]) for out in results))


def test_a_new_policy_is_centred_with_a_spread_of_a_half():
    training = Training(network={}, env={"num_envs": 300})
    drawn = np.arctanh(training.explorer.act(training.obs).action)
    assert (drawn.mean(), drawn.std()) == pytest.approx((0, 0.5), abs=0.04)
    hidden = training.agent.networks["policy"].recurrent.layers[0].hidden_weight[:64]
    assert_close(hidden @ hidden.T, torch.eye(64))


def test_log_probabilities_match_pytorch_inside_and_hold_the_tails_outside():
    distribution = TanhNormal(torch.tensor([[3.0, 2.0]]).double().expand(4, 2))
    normal = distributions.Normal(distribution.mean, distribution.spread)
    action = torch.tensor([[0.3], [-0.99], [1], [-0.9995]]).double()
    inside = distributions.TransformedDistribution(normal, distributions.TanhTransform()).log_prob(action)
    edge = torch.tensor(math.atanh(0.999))
    tails = torch.stack([1 - normal.cdf(edge)[0, 0], normal.cdf(-edge)[0, 0]]) / 0.001
    assert_close(distribution.log_prob(action), torch.cat([inside[:2, 0], tails.log()]), atol=1e-5, rtol=0)


def test_extreme_outputs_give_finite_gradients():
    outputs = torch.tensor([[40.0, -30], [-40, -30], [40, 30]], requires_grad=True)
    distribution = TanhNormal(outputs)
    (distribution.log_prob(torch.ones(3, 1)) + distribution.entropy(torch.ones(3, 1))).sum().backward()
    assert outputs.grad.isfinite().all()


def test_entropy_is_the_mean_of_minus_the_log_probability():
    distribution = TanhNormal(torch.tensor([[0.7, -0.3, 0.0, 0.5]]).expand(50_000, 4))
    sampled = -distribution.log_prob(distribution.sample(torch.randn(50_000, 2))).mean().item()
    assert distribution.entropy(torch.randn(50_000, 2)).mean().item() == pytest.approx(sampled, abs=0.02)
