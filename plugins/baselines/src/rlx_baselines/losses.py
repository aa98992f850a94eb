"""The arithmetic of SAC and PPO, as pure functions."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import rlx

__all__ = ["advantages", "gaussian_log_prob", "multistep_return", "soft_policy_loss", "soft_target", "squashed_sample"]


def gaussian_log_prob(noise: Tensor, log_std: Tensor) -> Tensor:
    """The log density of each row of mean + std * noise."""
    return -(0.5 * noise.square() + log_std).sum(-1) - 0.5 * math.log(2 * math.pi) * noise.shape[-1]


def squashed_sample(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """tanh(mean + std * noise), and its log density."""
    x = torch.addcmul(mean, log_std.exp(), noise)
    # log(1 - tanh(x)^2) / 2, in a form that stays finite where tanh rounds to 1.
    half_log_slope = math.log(2) + x - functional.softplus(2 * x)
    return x.tanh(), gaussian_log_prob(noise, log_std) - 2 * half_log_slope.sum(-1)


def multistep_return(
    rewards: rlx.Array, terminated: rlx.Array, is_step: rlx.Array, discount: float
) -> tuple[rlx.Array, rlx.Array]:
    """The discounted sum of rewards, and the weight of the value that follows them, which is 0 after a termination.

    The arrays have shape (steps, rows). `is_step` is false once a row's episode, or its data, has ended.
    """
    total = (discount ** np.arange(len(rewards))[:, None] * np.where(is_step, rewards, 0)).sum(0)
    return total, discount ** is_step.sum(0) * ~(terminated & is_step).any(0)


def soft_target(
    reward: Tensor, discount: Tensor, next_values: Tensor, next_log_prob: Tensor, temperature: Tensor
) -> Tensor:
    """reward + discount * (the least of the critics' values - temperature * log probability)."""
    return reward + discount * (next_values.amin(0) - temperature * next_log_prob)


def soft_policy_loss(values: Tensor, log_prob: Tensor, log_temperature: Tensor, target_entropy: float) -> Tensor:
    """The policy's loss plus the temperature's. Each holds the other constant."""
    entropy = -log_prob.mean()
    policy_loss = -values.amin(0).mean() - log_temperature.detach().exp() * entropy
    return policy_loss + log_temperature * (entropy.detach() - target_entropy)


def advantages(
    rollout: rlx.Batch, values: rlx.Array, next_values: rlx.Array, discount: float, trace_decay: float
) -> rlx.Array:
    """Generalised advantage estimates, of shape (environments, steps).

    A time limit ends the sum, but only a termination ends the future.
    """
    estimates = rollout.reward + discount * ~rollout.terminated * next_values - values
    carried = discount * trace_decay * ~(rollout.terminated | rollout.truncated)
    for step in reversed(range(estimates.shape[1] - 1)):
        estimates[:, step] += carried[:, step] * estimates[:, step + 1]
    return estimates
