"""The shipped agents and evaluators take from their `rlx.Group` what other ranks would contribute."""

import numpy as np
import pytest

import rlx
from rlx_defmarl import Safety
from rlx_emd import Tracking
from tests.plugins.defmarl.helpers import AGENTS, Training, make_target, weights
from tests.plugins.fb.point import Point
from tests.plugins.fb.small import ConstantMean, build, online_weights
from tests.thread_ranks import on_ranks


def test_every_network_of_fb_steps_along_the_mean_gradient():
    parts = build("fb_cpr_aux", group=ConstantMean())
    before = online_weights(parts.agent)
    parts.agent.update(parts.buffers)
    np.testing.assert_allclose(before - online_weights(parts.agent), 1e-3, rtol=1e-3)


@pytest.mark.parametrize("agent_type", AGENTS)
def test_every_network_of_a_team_steps_along_the_mean_gradient(agent_type):
    training = Training(agent_type, group=ConstantMean(), policy_lr=1e-3, critic_lr=1e-3)
    before = weights(training.agent)
    assert len(training.train(8)) == 1
    after = weights(training.agent)
    np.testing.assert_allclose(before - after, 1e-3, rtol=1e-3)


def evaluate_on(ranks, evaluator_type, settings, make_env, agent):
    """Each rank's metrics, and the env steps that it took for them."""

    def evaluate(group):
        steps = []

        def counted_env(seed, **changes):
            env = make_env(seed, **changes)
            step = env.step
            env.step = lambda action: steps.append(len(action)) or step(action)
            return env

        evaluator = evaluator_type(settings, counted_env, rlx.Context(group=group))
        return evaluator.evaluate(agent).metrics, sum(steps)

    return on_ranks(ranks, evaluate)


def make_point(seed, **settings):
    return Point(Point.Settings(**settings), rlx.Context(seed))


@pytest.mark.parametrize(
    "case",
    [
        lambda: (Tracking, Tracking.Settings(num_envs=1), make_point, build("fb", steps=0).agent),
        lambda: (Safety, Safety.Settings(episodes=8, num_envs=4), make_target, Training().agent),
    ],
    ids=["tracking", "safety"],
)
def test_two_ranks_share_an_evaluation_out_and_get_the_result_of_one(case):
    ((expected, alone),) = evaluate_on(1, *case())
    shared = evaluate_on(2, *case())
    assert sum(steps for _, steps in shared) == alone
    for metrics, steps in shared:
        assert 0 < steps < alone
        assert metrics == pytest.approx(expected, nan_ok=True)
