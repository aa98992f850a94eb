"""The losses on numbers small enough to work out by hand."""

import math

import pytest
import torch

from rlx_fb import losses
from rlx_toolkit import perturb
from tests.plugins.fb.small import build

T = torch.tensor


def test_half_pessimism_of_two_members_is_their_minimum():
    assert losses.pessimistic(T([[1.0, 5.0], [3.0, -2.0]]), 0.5).tolist() == [1, -2]


def test_uncertainty_of_three_members_and_of_one():
    assert losses.uncertainty(T([[0.0], [1.0], [5.0]])).item() == pytest.approx((1 + 5 + 4) / 3)
    assert losses.uncertainty(T([[7.0]])).item() == 0


@pytest.mark.parametrize("pessimism", [0.0, 0.5], ids=["gram", "dense"])
def test_measure_loss(pessimism):
    # M = [[3, 4], [6, 8]] and the discounted target is [[1, 2], [0, 0]], so R = [[2, 2], [6, 8]].
    off, diagonal = losses.measure_loss(
        T([[[1.0], [2.0]]]), T([[3.0], [4.0]]), T([[[2.0], [9.0]]]), T([[1.0], [2.0]]), T([0.5, 0.0]), pessimism
    )
    assert (off.item(), diagonal.item()) == (0.5 * (4 + 36) / 2, -(2 + 8) / 2)


def test_orthonormality_loss():
    assert losses.orthonormality_loss(T([[1.0, 0.0], [2.0, 1.0]])).item() == 0.5 * 4 - (1 + 5) / 2


def test_implied_reward():
    # S = diag(2, 0.5).
    assert losses.implied_reward(T([[2.0, 0.0], [0.0, 1.0]]), T([[3.0, 1.0], [1.0, 4.0]])).tolist() == [3, 8]


def test_td_loss_sums_over_members_and_holds_the_target_constant():
    target = T([[4.0], [2.0]], requires_grad=True)
    loss = losses.td_loss(T([[1.0], [5.0]]), T([1.0]), T([0.5]), target, 0.5)
    assert loss.item() == 0.5 * (1 + 9)
    assert not loss.requires_grad


def test_losses_refuse_shapes_that_would_broadcast():
    with pytest.raises(AssertionError):
        losses.td_loss(torch.ones(2, 3), torch.ones(3, 1), torch.ones(3), torch.ones(2, 3), 0.5)


@pytest.mark.parametrize(("logit", "reward"), [(math.log(3), math.log(3)), (40, 16.118), (-40, -16.118)])
def test_the_losses_and_the_reward_of_a_constant_discriminator(logit, reward):
    parts = build("fb_cpr", steps=5)
    agent, batch = parts.agent, parts.agent.draw_replay(parts.buffers["replay"])
    *_, weight, bias = agent.networks["discriminator"].frozen.parameters()
    weight.zero_()
    bias.fill_(logit)
    _, metrics = agent.discriminator_loss(batch, *agent.draw_expert(parts.buffers["expert"]), T(0.5))
    assert metrics["discriminator_loss"] == pytest.approx(math.log(2 + math.exp(logit) + math.exp(-logit)))
    assert metrics["gradient_penalty"] == 1
    assert agent.discriminator_reward(batch, batch.stored["z"]).tolist() == pytest.approx([reward] * 32, abs=1e-3)


def test_the_action_clamp_passes_gradients():
    mean = T([0.9, 0.0], requires_grad=True)
    action = perturb(mean, T([0.3, 0.1]))
    action.sum().backward()
    assert action.tolist() == pytest.approx([1, 0.1], abs=1e-5)
    assert action[0] < 1
    assert mean.grad.tolist() == [1, 1]


def test_the_task_value_peaks_where_the_mean_future_code_is_the_task():
    z = torch.tensor([[3.0, -1.0]])
    f = torch.tensor([[[12.0, -4.0]], [[2.0, 2.0]]], requires_grad=True)
    values = losses.task_values(f, z, overshoot_penalty=1, discount=0.75)
    assert values.tolist() == [[20], [3]]
    assert torch.autograd.grad(values.sum(), f)[0].tolist() == [[[0, 0]], [[2.5, -1.5]]]
    assert losses.task_values(f, z, overshoot_penalty=0, discount=0.75).tolist() == [[40], [4]]


def test_the_decoder_gives_back_the_proportions_of_the_inputs():
    b = torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    x = b * torch.tensor([3.0, 4]) + 7
    torch.testing.assert_close(b @ losses.decoder(b, x), (x - 7) * 2**0.5 / 5)
