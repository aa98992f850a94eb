"""The arithmetic of SAC and PPO, against values worked out by hand or by torch.distributions."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import distributions

from rlx_baselines import losses
from rlx_toolkit import clipped_loss


def test_the_squashed_density_is_that_of_a_transformed_gaussian():
    mean, log_std, noise = torch.randn(3, 5, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    action, log_prob = losses.squashed_sample(mean, log_std, noise)
    squashed = distributions.TransformedDistribution(
        distributions.Normal(mean, log_std.exp()), distributions.TanhTransform()
    )
    torch.testing.assert_close(action, (mean + log_std.exp() * noise).tanh())
    torch.testing.assert_close(log_prob, squashed.log_prob(action).sum(-1))


@pytest.mark.parametrize("mean", [-50.0, 50.0])
def test_the_squashed_density_is_finite_where_tanh_saturates(mean):
    _, log_prob = losses.squashed_sample(torch.tensor([[mean]]), torch.zeros(1, 1), torch.zeros(1, 1))
    # There, 1 - tanh(x)^2 is 4 exp(-2 |x|).
    assert log_prob.item() == pytest.approx(100 - math.log(4) - math.log(2 * math.pi) / 2)


def test_the_soft_target_takes_the_lesser_critic_and_adds_entropy():
    reward, discount, log_prob = torch.tensor([[1.0, 2, 3], [0.5, 0.5, 0], [-2, 4, 9]])
    values = torch.tensor([[4.0, 9, 9], [6, 8, 9]])
    assert losses.soft_target(reward, discount, values, log_prob, torch.tensor(0.5)).tolist() == [3.5, 5, 3]


def test_the_policy_climbs_the_lesser_critic_and_the_temperature_falls_while_entropy_is_above_its_target():
    values = torch.tensor([[1.0, 5], [2, 3]], requires_grad=True)
    log_prob = torch.tensor([-1.0, -3], requires_grad=True)
    log_temperature = torch.tensor(math.log(0.5), requires_grad=True)
    losses.soft_policy_loss(values, log_prob, log_temperature, target_entropy=-1).backward()
    assert values.grad.tolist() == [[-0.5, 0], [0, -0.5]]
    assert log_prob.grad.tolist() == [0.25, 0.25]
    assert log_temperature.grad == 3


def test_advantages_bootstrap_at_a_time_limit_and_not_at_a_termination():
    rollout = SimpleNamespace(
        reward=np.array([[1.0, 2, 3, 4, 5]]),
        truncated=np.array([[False, True, False, False, False]]),
        terminated=np.array([[False, False, False, True, False]]),
    )
    # The errors r + 4 / 2 - 1 are 2, 3, 4, then 3 with no future, and 6. A quarter carries back within an episode.
    estimates = losses.advantages(rollout, np.ones((1, 5)), np.full((1, 5), 4), discount=0.5, trace_decay=0.5)
    assert estimates.tolist() == [[2.75, 3, 4.75, 3, 6]]


def test_clipping_stops_only_the_gradients_that_lead_further_away():
    ratio = torch.tensor([1.5, 1.5, 0.5, 0.5], requires_grad=True)
    loss = clipped_loss(ratio, torch.tensor([4.0, -4, 4, -4]), clip=0.25)
    loss.backward()
    assert loss == -(5 - 6 + 2 - 3) / 4
    assert ratio.grad.tolist() == [0, 1, -1, 0]
