"""Returns and advantages, as pure functions. Axes: T steps, E environments, N agents, K constraints."""

from typing import NamedTuple

import torch
from torch import Tensor


class Ends(NamedTuple):
    """Where episodes end within a rollout, and the values on which the returns bootstrap there."""

    ended: Tensor
    """Booleans, (T, E)."""
    values: Tensor
    """Shaped like a critic's values without their last row. Only the entries where an episode ended are read."""

    def mask(self) -> Tensor:
        """`ended`, with an axis of 1 for each further axis of `values`."""
        return self.ended.view(*self.ended.shape, *[1] * (self.values.ndim - 2))


def lambda_returns(
    rewards: Tensor, values: Tensor, discount: float, trace_decay: float, ends: Ends | None = None
) -> Tensor:
    """The targets of ordinary GAE, from rewards (T, ...) and values (T + 1, ...), whose last row is the bootstrap."""
    assert values[1:].shape == rewards.shape
    returns = rewards + discount * (1 - trace_decay) * values[1:]
    if ends is not None:
        returns = torch.where(ends.mask(), rewards + discount * ends.values, returns)
    following = values[-1]
    for step in reversed(range(len(returns))):
        if ends is not None:
            following = following.masked_fill(ends.mask()[step], 0)
        following = returns[step].add_(following, alpha=discount * trace_decay)
    return returns


def standardize(advantages: Tensor, axes: tuple[int, ...] = (0,)) -> Tensor:
    """Zero mean and unit spread over `axes`, by default over time."""
    centred = advantages - advantages.mean(dim=axes, keepdim=True)
    return centred / (centred.square().mean(dim=axes, keepdim=True).sqrt() + 1e-8)


def total_value(constraint_values: Tensor, cost_values: Tensor, z: Tensor) -> Tensor:
    """V = max(max_k Vh, Vl - z), of shape (T, E, N), from (T, E, N, K), (T, E) and (T, E). Lower is better."""
    assert constraint_values.shape[:2] == cost_values.shape == z.shape
    return torch.maximum(constraint_values.amax(dim=3), (cost_values - z).unsqueeze(2))


class EpigraphReturns(NamedTuple):
    constraints: Tensor
    """Qh, (T, E, N, K)."""
    cost: Tensor
    """Ql, (T, E)."""
    total: Tensor
    """Q, (T, E, N)."""


def epigraph_returns(
    *,
    constraints: Tensor,
    costs: Tensor,
    z: Tensor,
    constraint_values: Tensor,
    cost_values: Tensor,
    discount: float,
    trace_decay: float,
    discount_to_max: bool = True,
    ends: tuple[Ends, Ends] | None = None,
) -> EpigraphReturns:
    """Lambda-weighted means of the n-step returns of Def-MARL (Zhang et al., 2025), which are

        Gl(t, n) = l_t + g Gl(t + 1, n - 1)                                  Gl(t, 0) = Vl_t
        Gh(t, n) = max(h_t, (1 - g) max_k h_t + g Gh(t + 1, n - 1))          Gh(t, 0) = Vh_t
        G(t, n)  = max(max_k Gh(t, n), Gl(t, n) - z_t)

    `constraints` is (T, E, N, K), `costs` and `z` are (T, E), and the values have T + 1 rows. The maxima come before
    the mean over n: the one-pass recursion of ordinary GAE would take them after it, and underestimate danger.
    `ends` are those of the constraint values and of the cost values.
    """
    assert constraint_values[1:].shape == constraints.shape
    assert cost_values[1:].shape == costs.shape == z.shape == constraints.shape[:2]
    steps = len(costs)
    # With environments last, every operation below runs along contiguous memory.
    h, h_return = (tensor.permute(0, 3, 2, 1).contiguous() for tensor in (constraints, constraint_values))
    drift = (1 - discount) * (h.amax(dim=1, keepdim=True) if discount_to_max else h)
    cost_return = cost_values
    h_mean, total_mean = torch.zeros_like(h), torch.zeros_like(h[:, 0])
    h_final = ends[0].values.permute(0, 3, 2, 1).contiguous() if ends else h

    for n in range(1, steps + 1):
        rows = steps - n + 1
        cost_return, h_return = cost_return[1:], h_return[1:]
        if ends:
            cost_return = torch.where(ends[1].ended[:rows], ends[1].values[:rows], cost_return)
            h_return = torch.where(ends[0].ended[:rows, None, None], h_final[:rows], h_return)
        cost_return = torch.add(costs[:rows], cost_return, alpha=discount)
        h_return = torch.add(drift[:rows], h_return, alpha=discount).clamp_min_(h[:rows])
        total_return = (cost_return - z[:rows]).unsqueeze(1)
        for one_constraint in h_return.unbind(1):
            total_return = torch.maximum(total_return, one_constraint)
        remaining_weight = trace_decay ** (n - 1)
        for mean, n_step in (h_mean, h_return), (total_mean, total_return):
            mean[:rows].add_(n_step, alpha=(1 - trace_decay) * remaining_weight)
            # The last row has no longer return, so this one takes all the weight that is left.
            mean[rows - 1].add_(n_step[-1], alpha=trace_decay * remaining_weight)

    cost_mean = lambda_returns(costs, cost_values, discount, trace_decay, ends[1] if ends else None)
    return EpigraphReturns(h_mean.permute(0, 3, 2, 1), cost_mean, total_mean.permute(0, 2, 1))
