"""The networks against the published description, computed member by member in NumPy."""

import numpy as np
import pytest
import torch

from tests.plugins.fb.small import build


class Weights:
    """Walks one member's parameters in order."""

    def __init__(self, network, member=None):
        self.member = member
        self.left = [parameter.detach().numpy().astype(float) for parameter in network.parameters()]

    def pair(self):
        weight, bias = self.left.pop(0), self.left.pop(0)
        return (weight.T, bias) if self.member is None else (weight[self.member], bias[self.member])

    def lin(self, x):
        weight, bias = self.pair()
        return x @ weight + bias

    def ln(self, x):
        scale, shift = self.pair()
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * scale + shift

    def relu(self, x):
        return np.maximum(self.lin(x), 0)

    def block(self, x):
        y = self.lin(self.ln(x))
        return y * np.tanh(np.log1p(np.exp(y)))

    def embed(self, kind, x):
        """Three layers."""
        if kind == "simple":
            return self.relu(self.relu(np.tanh(self.ln(self.lin(x)))))
        x = self.block(x)
        return self.block(x + self.block(x))

    def trunk(self, kind, x):
        """Two hidden layers."""
        if kind == "simple":
            return self.lin(self.relu(self.relu(x)))
        x = x + self.block(x)
        return self.lin(self.ln(x + self.block(x)))


@pytest.mark.parametrize("kind", ["simple", "residual"])
def test_outputs(kind):
    shape = {"kind": kind, "layers": 2, "embedding_layers": 3, "inputs": ["position", "last_action"]}
    networks = build("fb_cpr", steps=0, forward=shape, actor=shape).agent.networks
    rng = torch.Generator().manual_seed(0)
    for network in networks.values():
        for parameter in network.frozen.parameters():
            parameter.normal_(0, 0.3, generator=rng)
    position, last_action, action, z = (torch.randn(5, size, generator=rng) for size in (2, 2, 2, 6))
    obs = {"last_action": last_action, "position": position}

    for member, output in enumerate(networks["forward"].frozen(obs, action, z)):
        w = Weights(networks["forward"].online, member)
        streams = [w.embed(kind, np.hstack([position, last_action, other])) for other in (action, z)]
        np.testing.assert_allclose(output, w.trunk(kind, np.hstack(streams)), atol=1e-4)
        assert not w.left

    w = Weights(networks["actor"].online)
    streams = [w.embed(kind, np.hstack([position, last_action, *other])) for other in ([], [z])]
    np.testing.assert_allclose(networks["actor"].frozen(obs, z), w.trunk(kind, np.hstack(streams)), atol=1e-4)

    w = Weights(networks["backward"].online)
    b = w.lin(w.relu(np.tanh(w.ln(w.lin(position.numpy())))))
    expected = 6**0.5 * b / np.linalg.norm(b, axis=1, keepdims=True)
    np.testing.assert_allclose(networks["backward"].frozen(obs), expected, atol=1e-4)

    w, pairs = Weights(networks["discriminator"].online), torch.cat([z, position], 1)
    logits = w.lin(w.relu(np.tanh(w.ln(w.lin(pairs.numpy())))))[:, 0]
    np.testing.assert_allclose(networks["discriminator"].frozen(pairs), logits, atol=1e-4)


def test_joint_networks_with_shortcuts_and_a_linear_b():
    shape = {"embedding_layers": 0, "shortcut": True, "inputs": ["position"]}
    networks = build(
        "fb", steps=0, forward=shape, actor=shape, backward={"layers": 0, "normalize": False}
    ).agent.networks
    assert not any(weight.any() for weight in networks["actor"].frozen.shortcut.parameters())
    rng = torch.Generator().manual_seed(0)
    for network in networks.values():
        for parameter in network.frozen.parameters():
            parameter.normal_(0, 0.3, generator=rng)
    position, action, z = (torch.randn(5, size, generator=rng) for size in (2, 2, 6))
    obs = {"position": position}

    def joint(w, *parts):
        x = np.hstack(parts)
        return w.lin(w.relu(np.tanh(w.ln(w.lin(x))))) + w.lin(x)

    for member, output in enumerate(networks["forward"].frozen(obs, action, z)):
        expected = joint(Weights(networks["forward"].online, member), position, action, z)
        np.testing.assert_allclose(output, expected, atol=1e-4)
    expected = joint(Weights(networks["actor"].online), position, z)
    np.testing.assert_allclose(networks["actor"].frozen(obs, z), expected, atol=1e-4)
    expected = Weights(networks["backward"].online).lin(position.numpy())
    np.testing.assert_allclose(networks["backward"].frozen(obs), expected, atol=1e-6)


def test_initial_weights():
    networks = build("fb", steps=0).agent.networks
    members, single = networks["forward"].frozen.trunk[0], networks["actor"].frozen.trunk[0]
    for weight in members.weight:
        torch.testing.assert_close(weight @ weight.T, 2 * torch.eye(32), atol=1e-5, rtol=0)
    torch.testing.assert_close(single.weight @ single.weight.T, torch.eye(32), atol=1e-5, rtol=0)
    assert not torch.equal(*members.weight)
    assert not members.bias.any()
    assert not single.bias.any()
    torch.testing.assert_close(networks["forward"].target.state_dict(), networks["forward"].online.state_dict())
