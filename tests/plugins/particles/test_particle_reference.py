import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.plugins.particles.helpers import TASKS, make

FILES = sorted((Path(__file__).parent / "reference").glob("env_*.json"))
CASES = [case for file in FILES for case in json.loads(file.read_text())["cases"]]


def test_every_task_has_cases():
    assert {case["task"] for case in CASES} == set(TASKS)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['task']}-{case['name']}")
def test_graph_cost_constraints_and_motion_match_the_authors(case):
    settings = {"num_agents": len(case["agents"]), "side": case["side"]}
    if case["task"] == "Corridor":
        settings["gap"] = case["side"] - 4 * case["obstacle_radius"]
    else:
        settings["obstacle_radius"] = case["obstacle_radius"]
    if case["task"] not in ("Corridor", "ConnectSpread"):
        settings["num_obstacles"] = len(case["obstacles"])
    env, expected = make(case["task"], **settings), case["expected"]
    assert env.spec.team.return_range == pytest.approx((-expected["z_max"], -expected["z_min"]), abs=1e-5)

    obs = env.place(case["agents"], case["markers"], np.reshape(case["obstacles"], (-1, 2)))
    nodes, edges = obs["nodes"][0], np.argwhere(obs["edges"][0])
    assert_allclose(nodes, expected["graph"]["nodes"], rtol=0, atol=1e-5)
    assert edges.tolist() == expected["graph"]["edges"]
    states = nodes[:, : env.spec.team.edge_size]
    assert_allclose(states[edges[:, 0]] - states[edges[:, 1]], expected["graph"]["edge_features"], rtol=0, atol=1e-5)

    for action, outcome in zip(case["actions"], expected["steps"], strict=True):
        step = env.step(np.array([action]))
        assert_allclose(step.reward[0], outcome["reward"], rtol=0, atol=1e-7)
        assert_allclose(step.info["constraints"][0], outcome["h"], rtol=0, atol=1e-5)
        assert_allclose(step.next_obs["nodes"][0, : len(action), :4], outcome["next_agents"], rtol=0, atol=1e-5)
