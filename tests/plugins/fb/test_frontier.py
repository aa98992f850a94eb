"""FB that draws its tasks from the frontier of its replay."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import rlx
from rlx_fb import FBFrontier
from tests.plugins.fb.point import Point
from tests.plugins.fb.small import agent_settings, recipe

NOVELTY = {"width": 8, "gather_updates": 5, "share": 0}
LINEAR = {"layers": 0, "normalize": False, "lr": 5e-3}


def plan(env_steps, **changes):
    quick = {"forward": {"lr": 5e-3, "tau": 0.05}, "actor": {"lr": 3e-3, "action_penalty": 0.05}, "backward": LINEAR}
    settings = agent_settings("fb", z_dim=3, discount=0.5, ortho_coef=10, p_goal=0, batch_size=64, **quick)
    search = {"window": 4, "candidates": 128, "refresh_updates": 50}
    agent = {"type": "fb_frontier", **settings, "frontier": search, "novelty": NOVELTY, **changes}
    return recipe("fb", env_steps) | {"agent": agent, "evaluators": {}}


class Stretches:
    """Three stretches of two steps: one kept up, one that swings, and one cut short by the end of its episode."""

    positions = np.array([[0, 0], [0.5, 0], [0.5, 0], [0, 0], [1, 1], [-1, -0.6], [0, 0], [9, 9]], np.float32)

    def sample_sequences(self, rows, steps):
        return np.array([[0, 1, 2], [3, 4, 5], [6, 7, 7]]).T

    def read(self, column, indices):
        return self.positions[indices]


def test_tasks_are_the_mean_codes_of_whole_stretches_or_those_that_were_stored():
    given = plan(0, frontier={"window": 2, "best": 1}, p_frontier=0.75, p_relabel=0.8)["agent"]
    settings = FBFrontier.Settings(**{key: value for key, value in given.items() if key != "type"})
    agent = FBFrontier(settings, Point.plan(Point.Settings()), rlx.Context())
    agent.find_frontier(Stretches())
    # B is linear, so the mean code is that of the mean position.
    wanted = torch.tensor(agent.goal_prompts({"position": np.array([[0.5, 0], [0, 0.2]])}))
    stored = torch.full((4000, 3), 7.0)
    z = agent.mix_tasks(SimpleNamespace(action=stored, b=stored, stored={"z": stored}))

    shares = (torch.cdist(z, wanted) < 1e-2).float().mean(0)
    assert shares.min() > 0.1
    assert shares.sum() == pytest.approx(0.8 * 0.75, abs=0.03)
    assert (z == 7).all(1).float().mean() == pytest.approx(0.2, abs=0.03)


def test_the_frontier_leaves_out_a_stretch_that_lies_between_two_others():
    given = plan(0, frontier={"window": 2, "best": 1}, normalize_z=False)["agent"]
    settings = FBFrontier.Settings(**{key: value for key, value in given.items() if key != "type"})
    agent, replay = FBFrontier(settings, Point.plan(Point.Settings()), rlx.Context()), Stretches()
    replay.positions = np.float32([[x, 0] for x in (-1, 0.2, 1) for _ in range(3)])
    replay.sample_sequences = lambda rows, steps: np.arange(9).reshape(3, 3).T
    agent.find_frontier(replay)
    codes = torch.tensor(agent.goal_prompts({"position": replay.positions[::3]}))
    assert (torch.cdist(agent.frontier_z, codes) < 1e-2).any(0).tolist() == [True, False, True]


def test_it_learns_to_follow_rewards(tmp_path):
    run = rlx.run(plan(4800), out=tmp_path / "run")
    agent, env = run.agent, run.make_env(0, num_envs=2)
    states, actor = agent.visited_states(), agent.actor(2)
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
