"""The losses of FB as pure functions. P is the ensemble's size, n the batch's and d that of a task vector."""

import torch
from torch import Tensor

__all__ = ["implied_reward", "measure_loss", "orthonormality_loss", "pessimistic", "td_loss", "uncertainty"]


def uncertainty(values: Tensor) -> Tensor:
    """The mean absolute difference between two distinct members: (P, ...) -> (...). Zero for one member."""
    members = len(values)
    if members <= 2:
        return (values[0] - values[-1]).abs()
    return (values[:, None] - values[None]).abs().sum((0, 1)) / (members * (members - 1))


def pessimistic(values: Tensor, pessimism: float) -> Tensor:
    """The members' mean less `pessimism` times their uncertainty: (P, ...) -> (...)."""
    if len(values) == 1:
        return values.squeeze(0)
    return values.mean(0) - pessimism * uncertainty(values) if pessimism else values.mean(0)


def measure_loss(
    f: Tensor,
    b: Tensor,
    target_f: Tensor,
    target_b: Tensor,
    discount: Tensor,
    pessimism: float,
    later_b: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The off-diagonal and diagonal parts of the Bellman loss on the successor measure (Touati and Ollivier, 2021).

    With R_kij = F_k(s_i, a_i, z_i) . B(s'_j) - discount_i * pessimistic(Fbar_k(s'_i, a'_i, z_i) . Bbar(s'_j)), they are
    0.5 sum_k mean_{i != j} R_kij^2 and -sum_k mean_i R_kii.

    Over several steps, the target is that of the last state, and `later_b` is the discounted sum of B over the states
    after s'. F_k . later_b_i is then added to R_kii in the second part.
    """
    _, n, d = f.shape
    assert target_f.shape == f.shape
    assert b.shape == target_b.shape == (n, d)
    assert discount.shape == (n,)
    if pessimism:
        residual = f @ b.T - discount[:, None] * pessimistic(target_f @ target_b.T, pessimism)
        diagonal, squares = residual.diagonal(dim1=1, dim2=2), residual.square().sum()
    else:
        # R_k = F_k B^T - G Bbar^T, so its squared norm needs only d x d Gram matrices.
        g = discount[:, None] * target_f.mean(0)
        diagonal = (f * b).sum(-1) - (g * target_b).sum(-1)
        stacked = f.flatten(0, 1)
        squares = (
            ((stacked.T @ stacked) * (b.T @ b)).sum()
            - 2 * ((f.sum(0).T @ g) * (b.T @ target_b)).sum()
            + len(f) * ((g.T @ g) * (target_b.T @ target_b)).sum()
        )
    visited = diagonal.sum() if later_b is None else diagonal.sum() + (f * later_b).sum()
    return 0.5 * (squares - diagonal.square().sum()) / (n * (n - 1)), -visited / n


def orthonormality_loss(b: Tensor) -> Tensor:
    """0.5 mean_{i != j} (B_i . B_j)^2 - mean_i |B_i|^2, least when the second moment of B is the identity."""
    n, _ = b.shape
    lengths = b.square().sum(-1)
    return 0.5 * ((b.T @ b).square().sum() - lengths.square().sum()) / (n * (n - 1)) - lengths.mean()


def implied_reward(b: Tensor, z: Tensor) -> Tensor:
    """B_i^T S^-1 z_i, where S is the batch's second moment of B: the reward that the task z_i stands for."""
    assert b.shape == z.shape
    # solve_ex does not wait for the GPU; a singular S shows as a non-finite loss.
    return (torch.linalg.solve_ex(b.T @ b / len(b), b, left=False).result * z).sum(-1)


def task_values(f: Tensor, z: Tensor, overshoot_penalty: float, discount: float) -> Tensor:
    """F . z - overshoot_penalty (1 - discount) |F|^2 / 2, of shape (P, n).

    (1 - discount) F is the mean of B over the future. With a penalty of 1, the value is greatest where that mean is z.
    """
    assert f.shape[1:] == z.shape
    return (f * (z.sub(f, alpha=overshoot_penalty * (1 - discount) / 2) if overshoot_penalty else z)).sum(-1)


def decoder(b: Tensor, x: Tensor) -> Tensor:
    """The matrix that best turns an orthonormal B back into x less its mean, scaled to keep B's mean squared length."""
    assert len(b) == len(x)
    covariance = b.T @ (x - x.mean(0))
    return covariance * (b.shape[1] ** 0.5 / covariance.norm().clamp(min=1e-12))


def td_loss(values: Tensor, reward: Tensor, discount: Tensor, target_values: Tensor, pessimism: float) -> Tensor:
    """0.5 sum_k mean_i (Q_ki - y_i)^2, with y = reward + discount * pessimistic(target_values) held constant."""
    _, n = values.shape
    assert target_values.shape == values.shape
    assert reward.shape == discount.shape == (n,)
    target = (reward + discount * pessimistic(target_values, pessimism)).detach()
    return 0.5 * (values - target).square().sum() / n
