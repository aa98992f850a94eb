"""With tables for F and B and d equal to the number of states, the FB loss must find the exact successor measure."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import rlx
from rlx_fb import Model, losses
from rlx_toolkit import Inputs, Network, ObsNormalizer

STATES, ACTIONS, MEMBERS, DISCOUNT = 6, 3, 2, 0.8
UPDATES, BATCH = 1200, 2048
# Each (s, a) leads to ten equally likely outcomes, so every probability is an exact share of the rows.
OUTCOMES = np.random.default_rng(0).integers(STATES, size=(STATES, ACTIONS, 2)).repeat([7, 3], axis=2)
TRANSITION = np.eye(STATES)[OUTCOMES].mean(axis=2)
DATA_SHARE = TRANSITION.mean(axis=(0, 1))
POLICY = 0.7 * np.eye(ACTIONS)[np.arange(STATES) % ACTIONS] + 0.1


def successor_measure(policy):
    """sum_t discount^t Pr(s_{t+1} | s_0, a_0), in closed form."""
    return TRANSITION @ np.linalg.inv(np.eye(STATES) - DISCOUNT * np.einsum("sa,sat->st", policy, TRANSITION))


def action_values(reward):
    """By iterating Bellman's equation, which shares nothing with the closed form. A state pays on arrival."""
    values = np.zeros((STATES, ACTIONS))
    for _ in range(200):
        values = TRANSITION @ (reward + DISCOUNT * (POLICY * values).sum(axis=1))
    return values


class Table(Network):
    """B of one-hot states."""

    def __init__(self, rows):
        super().__init__(Inputs(("state",), STATES))
        self.rows = nn.Parameter(rows, requires_grad=False)

    def forward(self, obs):
        return obs["state"] @ self.rows


@pytest.fixture(scope="module")
def learned():
    """F and B after training on uniformly drawn states and actions."""
    generator = torch.Generator().manual_seed(0)
    f = torch.randn(MEMBERS, STATES * ACTIONS, STATES, generator=generator).requires_grad_()
    b = torch.randn(STATES, STATES, generator=generator).requires_grad_()
    target_f, target_b = f.detach().clone(), b.detach().clone()
    outcomes, thresholds = torch.tensor(OUTCOMES).flatten(0, 1), torch.tensor(POLICY).cumsum(1)[:, :-1]
    optimizer = torch.optim.Adam([f, b], lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, UPDATES)
    for _ in range(UPDATES):
        pairs, outcome = (torch.randint(count, (BATCH,), generator=generator) for count in outcomes.shape)
        next_states = outcomes[pairs, outcome]
        next_actions = (torch.rand(BATCH, 1, generator=generator) > thresholds[next_states]).sum(1)
        codes = b.index_select(0, next_states)
        off_diagonal, diagonal = losses.measure_loss(
            f.index_select(1, pairs),
            codes,
            target_f.index_select(1, next_states * ACTIONS + next_actions),
            target_b.index_select(0, next_states),
            torch.full((BATCH,), DISCOUNT),
            pessimism=0,
        )
        optimizer.zero_grad()
        (off_diagonal + diagonal + 10 * losses.orthonormality_loss(codes)).backward()
        optimizer.step()
        schedule.step()
        target_f.lerp_(f.detach(), 0.2)
        target_b.lerp_(b.detach(), 0.2)
    return SimpleNamespace(f=f.detach().numpy().reshape(MEMBERS, STATES, ACTIONS, STATES), b=b.detach().numpy())


def test_the_loss_recovers_the_successor_measure(learned):
    exact = successor_measure(POLICY)
    error = np.abs(learned.f @ learned.b.T * DATA_SHARE - exact).max()
    print(f"largest error {error:.4f} in a measure of up to {exact.max():.2f}")
    assert error < 0.03
    # The measure of the policy that drew the data would not pass.
    assert np.abs(successor_measure(np.full_like(POLICY, 1 / ACTIONS)) - exact).max() > 0.3


def test_b_becomes_orthonormal_under_the_data(learned):
    np.testing.assert_allclose(learned.b.T * DATA_SHARE @ learned.b, np.eye(STATES), atol=0.03)


def test_f_dot_the_inferred_z_gives_the_action_values_of_random_rewards(learned):
    cpu, states = torch.device("cpu"), OUTCOMES.ravel()
    normalizer = ObsNormalizer({"state": STATES}, False, cpu, rlx.Group())
    table = Table(torch.tensor(learned.b))
    model = Model(table, table, normalizer, STATES, False, cpu)
    rewards = np.random.default_rng(1).uniform(-1, 1, (50, STATES))
    z = model.reward_z(
        {"state": np.eye(STATES)[states]}, torch.tensor(rewards[:, states]).float(), weighted=False
    ).numpy()
    exact = np.stack([action_values(reward) for reward in rewards], axis=-1)
    error = np.abs(learned.f @ z.T - exact).max()
    print(f"largest error {error:.4f} in values of up to {np.abs(exact).max():.2f}")
    assert error < 0.06
