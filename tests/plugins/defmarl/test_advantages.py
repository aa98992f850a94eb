import json
from pathlib import Path

import pytest
import torch
from numpy.testing import assert_allclose

from rlx_defmarl import epigraph_returns, lambda_returns, standardize, total_value

CASES = json.loads((Path(__file__).parent / "reference" / "gae.json").read_text())["cases"]
assert CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_epigraph_targets_match_the_authors(case):
    # The second environment holds other numbers, which must not leak into the first.
    h, costs, z, vh, vl = (
        torch.stack([torch.tensor(case[key]), 1 - torch.tensor(case[key])], dim=1)
        for key in ("h", "l", "z", "Vh", "Vl")
    )
    returns = epigraph_returns(
        constraints=h,
        costs=costs,
        z=z,
        constraint_values=vh,
        cost_values=vl,
        discount=case["gamma"],
        trace_decay=case["lam"],
    )
    value = total_value(vh[:-1], vl[:-1], z)
    found = dict(zip(("Qh", "Ql", "Q"), returns, strict=True), V=value, A_norm=standardize(returns.total - value))
    for name, expected in case["expected"].items():
        assert_allclose(found[name][:, 0], expected, rtol=0, atol=1e-4 if name == "A_norm" else 1e-5, err_msg=name)


@pytest.mark.parametrize(("discount_to_max", "expected"), [(True, [0.6, 0.3]), (False, [0.6, -0.5])])
def test_a_constraint_is_discounted_towards_the_worst_or_towards_itself(discount_to_max, expected):
    returns = epigraph_returns(
        constraints=torch.tensor([[[[0.6, -1.0]]]]),
        costs=torch.zeros(1, 1),
        z=torch.zeros(1, 1),
        constraint_values=torch.zeros(2, 1, 1, 2),
        cost_values=torch.zeros(2, 1),
        discount=0.5,
        trace_decay=0.9,
        discount_to_max=discount_to_max,
    )
    assert returns.constraints.flatten().tolist() == pytest.approx(expected)


def test_lambda_returns_by_hand():
    # The last is 2 + 8/2 = 6. The first is the mean of 1 + 4/2 and 1 + 6/2.
    assert lambda_returns(torch.tensor([1.0, 2]), torch.tensor([9.0, 4, 8]), 0.5, 0.5).tolist() == [3.5, 6]
