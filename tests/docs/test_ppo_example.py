"""The tutorial's agent computes what it says, and learns."""

import importlib
from types import SimpleNamespace

import numpy as np
import pytest

import rlx
from tests.docs.pages import ROOT

EXAMPLE = ROOT / "examples/ppo"


@pytest.fixture
def agent_type(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE / "src")
    return importlib.import_module("rlx_tiny_ppo.agent").PpoAgent


def test_advantages_bootstrap_at_a_time_limit_and_not_at_a_termination(agent_type):
    env = rlx.make_env({"env": {"type": "cartpole", "num_envs": 1}})
    agent = agent_type(agent_type.Settings(discount=0.5, trace_decay=0.5), env.spec, rlx.Context())
    agent.networks.value = lambda state: state[..., 0]
    rollout = SimpleNamespace(
        obs={"state": np.ones((1, 4, 1))},
        next_obs={"state": np.full((1, 4, 1), 4)},
        reward=np.array([[2, 4, 6, 8]]),
        truncated=np.array([[False, True, False, False]]),
        terminated=np.array([[False, False, False, True]]),
    )
    # The errors r / 2 + 2 - 1 are 2, 3, 4 and, with no future, 3. A quarter carries back within an episode.
    assert agent.advantages(rollout).tolist() == [[2.75, 3, 4.75, 3]]


@pytest.mark.parametrize(
    ("recipe", "metric", "goal"), [("recipe.yaml", "length", 400), ("pendulum.yaml", "return", -400)]
)
def test_it_learns(agent_type, tmp_path, recipe, metric, goal):
    summary = rlx.run(EXAMPLE / recipe, ["agent.type=rlx_tiny_ppo.agent:PpoAgent"], tmp_path / "run").summary
    first, last = (summary[when][f"eval/returns/{metric}"] for when in ("first", "last"))
    print(f"{recipe}: {metric} from {first:.0f} to {last:.0f} in {summary['seconds']:.0f} s")
    assert first < goal < last
