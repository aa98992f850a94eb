import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlx_defmarl import Budget, agree, smallest_safe

RANGE = Budget(-0.5, 3.0)
FUNCTIONS = {
    "linear": lambda z: 1.234 - z,
    "curved": lambda z: np.exp(-3 * z) - 0.2,
    "flat at the root": lambda z: (0.8 - z) ** 5,
    "jump": lambda z: np.where(z < 2.71, 1.0, -1.0),
    "safe, unsafe and safe again": lambda z: np.cos(3 * z + 0.6),
    "safe only in the middle": lambda z: (z - 1.2) ** 2 - 0.3,
    "safe only at the bottom": lambda z: z + 0.4,
    "safe only at the top": lambda z: 3 - z,
    "all safe": lambda z: -1 - z**2,
    "never safe": lambda z: 0.01 + z**2,
    "not a number below 0.7": lambda z: np.where(z < 0.7, np.nan, -1.0),
    "minus infinity": lambda z: np.full_like(z, -np.inf),
}


def solve(functions):
    calls = []

    def danger(rows, z):
        calls.append(len(rows))
        assert RANGE.low <= z.min() <= z.max() <= RANGE.high
        return np.array([functions[row](np.asarray(value)) for row, value in zip(rows, z, strict=True)])

    return *smallest_safe(danger, len(functions), RANGE), calls


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_search_agrees_with_a_dense_scan(name):
    z, infeasible, _ = solve(list(FUNCTIONS.values()))
    row, function = list(FUNCTIONS).index(name), FUNCTIONS[name]
    scan = np.linspace(RANGE.low, RANGE.high, 350_001)
    safe = np.isfinite(function(scan)) & (function(scan) <= 0)
    assert infeasible[row] == (not safe.any())
    assert z[row] == pytest.approx(scan[safe][0] if safe.any() else RANGE.high, abs=1.1e-4)
    assert infeasible[row] or function(z[row]) <= 0


@given(st.floats(-0.49, 2.99), st.floats(0.1, 200))
def test_the_answer_is_on_the_safe_side_and_near(root, steepness):
    (z,), _, _ = solve([lambda z: np.tanh(steepness * (root - z))])
    assert root <= z < root + 1e-4


def test_interpolation_beats_bisection():
    # Four grid points reach the bracket, which bisection would then halve 13 times.
    assert len(solve([FUNCTIONS["curved"]])[2]) <= 4 + 6


def test_consensus_spreads_along_chains_of_sight():
    z = np.array([[1.0, 2, 3, 9, 0]])
    edges = np.zeros((1, 5, 7), bool)
    edges[0, [0, 1, 1, 2, 4], [1, 0, 2, 1, 6]] = True
    assert agree(z, edges, "neighbours").tolist() == [[3, 3, 3, 9, 0]]
    assert agree(z, edges, "global").tolist() == [[9] * 5]
    assert agree(z, edges, "none").tolist() == [[1, 2, 3, 9, 0]]


def test_budgets_are_drawn_with_weight_on_the_ends():
    z = RANGE.draw(np.random.default_rng(0), 20_000, 0.3, 0.2)
    assert [(z == -0.5).mean(), (z == 3).mean(), (z < 1.25).mean()] == pytest.approx([0.3, 0.2, 0.55], abs=0.01)


def test_spending_is_discounted_and_clipped():
    assert RANGE.spend(np.array([1, -0.4, 2]), np.array([0.25, 0.25, 0]), 0.5).tolist() == [1.5, -0.5, 3]
