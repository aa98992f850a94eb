"""FB that explores by random network distillation."""

import numpy as np
import pytest
import torch

import rlx
from rlx_toolkit import descend
from tests.plugins.fb.point import Point
from tests.plugins.fb.small import agent_settings, recipe


class Ramp(Point):
    """The point starts in a corner, and slides back to it unless it is pushed."""

    def reset(self):
        obs = self.start_from(-np.ones_like(self.position))
        self.limited = True
        return obs

    def step(self, action):
        return super().step(action - 0.15)


def train(folder, env_steps, **novelty):
    plan = recipe("fb", env_steps) | {"evaluators": {}}
    plan["env"]["type"] = Ramp
    novelty = {"width": 32, "inputs": ["position"], "lr": 3e-3, "discount": 0.8, "return_steps": 2} | novelty
    plan["agent"] = {"type": "fb_rnd", **agent_settings("fb"), "novelty": novelty}
    return rlx.run(plan, out=folder)


def test_the_exploration_policy_covers_more_of_the_plane_than_an_untrained_one(tmp_path):
    def cells(lr):
        replay = train(tmp_path / str(lr), 4800, lr=lr, predictor_lr=1e-3, gather_updates="100%").buffer_state("replay")
        return np.count_nonzero(np.histogram2d(*replay["columns"]["obs.position"].T, bins=10, range=[[-1, 1]] * 2)[0])

    assert cells(3e-3) > 3 * cells(0)


def test_fb_waits_for_the_data_and_exploration_stops_when_it_has_no_share(tmp_path):
    def weights(env_steps):
        tensors = train(tmp_path / str(env_steps), env_steps, gather_updates=10, share=0).agent.tensors()
        return [tensors[name] for name in ("actor.online.trunk.0.weight", "seeker.online.net.0.weight")]

    # The first update comes at step 64, and one more every 16.
    early, gathered, late = map(weights, [96, 208, 320])
    assert torch.equal(early[0], gathered[0])
    assert not torch.equal(early[1], gathered[1])
    assert not torch.equal(gathered[0], late[0])
    assert torch.equal(gathered[1], late[1])


@pytest.mark.parametrize("side", [-1, 1])
def test_states_that_the_predictor_has_seen_are_not_novel(side, tmp_path):
    agent = train(tmp_path / "run", 16, predictor_lr=1e-2).agent
    seen = side * (1 + torch.rand(64, 2, generator=torch.Generator().manual_seed(0)))
    for _ in range(100):
        descend(agent.prediction_errors(seen).mean(), agent.networks["predictor"])
    assert agent.prediction_errors(-seen).mean() > 20 * agent.prediction_errors(seen).mean()
