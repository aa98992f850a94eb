"""FB that draws its tasks from the frontier of its replay."""

import numpy as np
import pytest
import torch

import rlx
from rlx_fb.frontier import frontier
from tests.plugins.fb.small import agent_settings, recipe

LINEAR = {"layers": 0, "normalize": False, "lr": 5e-3}


def plan(env_steps, **changes):
    quick = {"forward": {"lr": 5e-3, "tau": 0.05}, "actor": {"lr": 3e-3, "action_penalty": 0.05}, "backward": LINEAR}
    settings = agent_settings("fb", z_dim=3, discount=0.5, ortho_coef=10, p_goal=0, batch_size=64, **quick)
    search = {"window": 4, "candidates": 128, "refresh_updates": 50}
    agent = {"type": "fb_frontier", **settings, "frontier": search, **changes}
    return recipe("fb", env_steps) | {"agent": agent, "evaluators": {}}


def test_the_frontier_holds_the_farthest_points_in_each_direction():
    points = torch.tensor([[0.0, 0.0], [3.0, 0.0], [2.0, 2.0], [-1.0, 0.5], [0.1, 0.1]])
    found = frontier(points, torch.tensor([[1.0, 0.0], [-1.0, 1.0]]), best=2)
    assert found[:3].tolist() == [[3, 0], [2, 2], [-1, 0.5]]
    assert len(found) == 4


def test_it_practises_the_corners_of_a_square_and_then_follows_rewards(tmp_path):
    run = rlx.run(plan(4800, p_frontier=1.0), out=tmp_path / "run")
    agent, env = run.agent, run.make_env(0, num_envs=2)
    states, actor = agent.visited_states(), agent.actor(2)
    corners = agent.goal_prompts(env.observe_physics(np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])))
    # These cones hold a tenth of all directions.
    near_a_corner = (agent.recent_z.rows.numpy() @ corners.T / 3).max(1) > 0.95
    assert near_a_corner.mean() > 0.6

    rewards = np.stack([(states > 0.5).all(1), (states < -0.5).all(1)])
    actor.prompt = agent.reward_prompts(env.observe_physics(states), rewards)
    obs = env.start_from(np.zeros((2, 2)))
    for _ in range(15):
        obs = env.step(actor.act(obs).action).obs
    np.testing.assert_allclose(obs["position"], [[1, 1], [-1, -1]], atol=0.2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"p_goal": 0.5}, "add up to more than 1"), ({"frontier": {"candidates": 2}}, "must not exceed candidates")],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(rlx.InputError, match=message):
        rlx.check(plan(16, **changes))
