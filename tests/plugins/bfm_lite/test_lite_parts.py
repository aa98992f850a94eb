"""The pieces of `bfm_lite` against values computed by hand."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import rlx
from rlx_bfm_lite import BFMLite
from rlx_bfm_lite.settings import BFMLiteSettings, NearnessSettings
from rlx_toolkit import return_weights
from tests.core.helpers import refusal
from tests.plugins.bfm_lite.skater import AGENT, CLIPS, Skater, observe

SPEC = Skater.plan(rlx.EnvSettings())
CODE = BFMLite(BFMLiteSettings(**AGENT), SPEC, rlx.Context()).code


def code(legs=(0, 0), arm=0, gravity=(0, 0, -1), height=1, velocity=(0, 0, 0), lift=0, steady=0):
    return torch.tensor([*legs, arm, *gravity, height, *velocity, lift, steady], dtype=torch.float32)


def test_a_return_stops_at_a_fall_and_bootstraps_at_the_end_of_the_data():
    exists = torch.tensor([[True, True, True], [True, True, False], [True, True, False]])
    ends = torch.tensor([[False, False, False], [False, True, True], [False, False, False]])
    weights, final_weight = return_weights(exists.float(), 0.5 * ~ends)
    assert (torch.tensor([1.0, 10, 100]) @ weights).tolist() == [1 + 5 + 25, 1 + 5, 1]
    assert final_weight.tolist() == [0.125, 0, 0.5]


def test_an_error_of_one_scale_costs_half_the_weight_and_the_limbs_cost_nothing():
    costs, level = NearnessSettings(), torch.zeros(2)
    best = CODE.tracking_reward(code(), code(), level)
    assert CODE.tracking_reward(code(arm=1), code(), level) == best
    slow = CODE.tracking_reward(code(), code(velocity=(costs.forward.scale, 0, 0)), level)
    assert slow / best == pytest.approx(np.exp(-costs.forward.weight / 2))
    bent = CODE.tracking_reward(code(legs=(costs.legs.scale, 0)), code(), level)
    assert bent / best == pytest.approx(np.exp(-costs.legs.weight / 2 / 2))


def test_only_the_foot_that_should_be_up_pays_for_its_load():
    left_up = code(lift=0.05)
    free, on_left, on_right = (CODE.tracking_reward(left_up, left_up, loads) for loads in torch.eye(3)[[2, 0, 1], :2])
    assert on_right == free
    assert on_left / free == pytest.approx(np.exp(-NearnessSettings().swing_load))


def test_a_fall_is_measured_from_the_prompt():
    states = torch.stack(
        [code(height=0.7), code(height=0.6), code(gravity=(0.6, 0, -0.8)), code(gravity=(0.8, 0, -0.6))]
    )
    assert CODE.has_fallen(states, code()).tolist() == [False, True, False, True]
    assert not CODE.has_fallen(states[1], code(height=0.6))


def test_the_gait_keeps_the_clips_step_for_each_metre_at_the_clocks_own_rate():
    period, strides_a_second = 0.02, 0.8

    def walk(speed):
        phases = 2 * np.pi * strides_a_second * period * np.arange(1000)
        swings = speed / strides_a_second * 0.4 * np.sin(phases)
        frames = zip(swings, 0.06 * np.cos(phases), strict=True)
        return torch.stack([code((swing, -swing), velocity=(speed, 0, 0), lift=lift) for swing, lift in frames])

    spec = replace(SPEC, legged=replace(SPEC.legged, stride_rate=2))
    gait = BFMLite(BFMLiteSettings(**AGENT), spec, rlx.Context()).model.actor.stride
    gait.fit([walk(0.4), walk(-0.5), walk(1)], period)
    steady, (lifting, landing) = code(velocity=(1, 0, 0), steady=1), torch.eye(2)
    assert gait(steady, lifting)[CODE.lift] == pytest.approx(0.06, abs=0.005)
    assert gait(steady, landing)[:2].tolist() == pytest.approx([0.2, -0.2], abs=0.015)
    for unchanged in (code(velocity=(1, 0, 0)), code(steady=1)):
        assert torch.equal(gait(unchanged, landing)[:-1], unchanged[:-1])


def test_prompts_are_means_of_the_code_and_only_a_rewards_is_steady():
    agent, frames = BFMLite(BFMLiteSettings(**AGENT), SPEC, rlx.Context()), CLIPS[1].obs
    codes, arm = agent.goal_prompts(frames), CLIPS[1].physics[:, 2]
    np.testing.assert_allclose(codes[7], code(arm=arm[7], velocity=(0.5, 0, 0)))
    np.testing.assert_allclose(agent.tracking_prompts(frames, 2)[7], (codes[8] + codes[9]) / 2, atol=1e-6)
    rewards = np.zeros((1, len(arm)))
    rewards[0, [3, 30]] = 0.1, 0.3
    (prompt,) = agent.reward_prompts(frames, rewards, weighted=False)
    np.testing.assert_allclose(prompt, code(arm=(arm[3] + 3 * arm[30]) / 4, velocity=(0.5, 0, 0), steady=1), atol=1e-6)
    with pytest.raises(rlx.InputError, match="other than zero"):
        agent.reward_prompts(frames, 0 * rewards)


def test_a_limb_takes_one_rewarding_pose_and_not_the_mean_of_two():
    obs = observe(np.float32([(0, 0, arm, speed, 0) for arm, speed in [(2, 0), (2.1, 0), (-2, 0.9), (0, 5)]]))
    (prompt,) = BFMLite(BFMLiteSettings(**AGENT), SPEC, rlx.Context()).reward_prompts(obs, np.array([[1, 1, 1, 0]]))
    np.testing.assert_allclose(prompt, code(arm=2.05, velocity=(0.3, 0, 0), steady=1), atol=1e-3)


def test_what_it_cannot_train_on_is_refused_with_the_reason():
    recipe = {"agent": {"type": "bfm_lite"}, "buffers": {"replay": {"type": "trajectories"}}, "train": {"env_steps": 1}}
    assert "needs a legged robot" in refusal(recipe, "env.type=cartpole")
    assert "clock" in refusal(recipe, "env.type=g1")
    assert "must include state" in refusal(recipe, "env.type=g1", "agent.actor.inputs=[pose]")
    assert "nothing to estimate" in refusal(recipe, "env.type=g1", "agent.actor.inputs=[state]", "agent.estimator={}")
