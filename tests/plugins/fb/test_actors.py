"""Exploration, the schedule and prompts."""

import copy

import numpy as np
import pytest
import torch

import rlx
from rlx_toolkit import RecentRows
from tests.plugins.fb.small import build, collect


def tasks(decisions):
    return np.stack([decision.extras["z"] for decision in decisions])


def test_tasks_change_at_each_period_and_at_each_reset():
    z = tasks(collect(build("fb", steps=0, z_period=8), 30))
    changed = (z[1:] != z[:-1]).any(-1)
    assert (np.flatnonzero(changed.all(1)) + 1).tolist() == [8, 16, 20, 28]
    assert changed.sum() == 4 * 8
    np.testing.assert_allclose(np.linalg.norm(z, axis=-1), 6**0.5, rtol=1e-5)


@pytest.mark.parametrize("mixed", [True, False])
def test_mixed_rollouts_take_recent_training_tasks(mixed):
    parts = build("fb", steps=20, mixed_rollouts=mixed)
    parts.agent.update(parts.buffers)
    recent = parts.agent.recent_z.rows.tolist()
    assert [z in recent for z in tasks(collect(parts, 1))[0].tolist()] == [mixed] * 8


def test_actions_are_uniform_in_the_warm_up_and_then_have_unclipped_noise():
    parts = build("fb", steps=0, num_envs=2000, warmup_steps=2000, actor={"std": 0.1, "noise_clip": 0.01})
    assert collect(parts, 1)[0].action.std() == pytest.approx(3**-0.5, abs=0.02)
    obs, (decision,) = parts.obs, collect(parts, 1)
    follower = parts.agent.actor(2000)
    follower.prompt = decision.extras["z"]
    assert (decision.action - follower.act(obs).action).std() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("repeat", [1, 3])
def test_expert_rollouts_follow_a_window_at_its_own_speed_in_exactly_their_share_of_environments(repeat):
    parts = build("fb_cpr", steps=0, action_repeat=repeat, expert_rollout_share=0.5, expert_rollout_steps=20)
    frames = range(0, 20, repeat)
    z = tasks(collect(parts, len(frames)))
    tracking = np.flatnonzero((z[1] != z[0]).any(-1))
    assert len(tracking) == 4
    codes = [parts.agent.goal_prompts(clip.obs)[1:] for clip in parts.env.demonstrations()]
    means = np.array([[code[u : u + 4].mean(0) for u in frames] for code in codes])
    expected = 6**0.5 * means / np.linalg.norm(means, axis=-1, keepdims=True)
    for env in tracking:
        assert np.abs(expected - z[:, env]).max((1, 2)).min() < 1e-5


def test_expert_rollouts_keep_their_share_when_episodes_are_out_of_step():
    parts = build("fb_cpr", steps=0, num_envs=10, expert_rollout_share=0.3, z_period=10**6)
    shares = []
    for step in range(10, 1000):
        parts.explorer.episode_step = np.arange(10) + step
        parts.explorer.refresh_tasks()
        shares.append(parts.explorer.tracking.mean())
    assert np.mean(shares) == pytest.approx(0.3, abs=0.04)


def test_bursts_come_at_least_their_period_apart_after_the_warm_up():
    agent = build("fb", steps=0, warmup_steps=20, burst_every=10, burst_updates=3).agent
    due = {steps: agent.updates_due(steps, {}) for steps in range(8, 64, 8)}
    assert due == {8: 0, 16: 0, 24: 3, 32: 0, 40: 3, 48: 0, 56: 3}


def test_prompts_against_their_formulas():
    parts = build("fb")
    parts.agent.update(parts.buffers)
    agent, frames = parts.agent, parts.env.demonstrations()[1].obs
    before = copy.deepcopy(agent.state_dict())
    b = agent.goal_prompts(frames)

    def proj(x):
        return 6**0.5 * x / np.linalg.norm(x)

    tracking = agent.tracking_prompts(frames, window=3, decay=0.8)
    assert len(tracking) == 20
    np.testing.assert_allclose(tracking[4], proj(b[5] + 0.8 * b[6] + 0.64 * b[7]), atol=1e-5)
    np.testing.assert_allclose(tracking[18], proj(b[19] + 0.8 * b[20]), atol=1e-5)
    r = np.linspace(0, 1, 21)
    np.testing.assert_allclose(agent.reward_prompts(frames, r[None], weighted=False)[0], proj(r @ b), atol=1e-5)
    np.testing.assert_allclose(agent.reward_prompts(frames, r[None])[0], proj(r * np.exp(10 * r) @ b), atol=1e-5)
    with pytest.raises(rlx.InputError, match="other than zero"):
        agent.reward_prompts(frames, np.stack([r, 0 * r]))
    agent.actor(8).act(parts.obs)
    np.testing.assert_equal(agent.state_dict(), before)


def test_prompts_that_are_targets_are_weighted_means():
    parts = build("fb", steps=0, normalize_z=False, actor={"overshoot_penalty": 1})
    agent, frames = parts.agent, parts.env.demonstrations()[1].obs
    b, r = agent.goal_prompts(frames), np.linspace(0, 1, 21)
    tracking = agent.tracking_prompts(frames, window=3, decay=0.5)
    np.testing.assert_allclose(tracking[4], (4 * b[5] + 2 * b[6] + b[7]) / 7, atol=1e-5)
    np.testing.assert_allclose(tracking[19], b[20], atol=1e-5)
    for weighted, weights in ((False, r), (True, r * np.exp(10 * r))):
        (prompt,) = agent.reward_prompts(frames, r[None], weighted)
        np.testing.assert_allclose(prompt, np.average(b, 0, weights), atol=1e-5)
        np.testing.assert_allclose(agent.reward_prompts(frames, r[None] - 1, weighted)[0], prompt, atol=1e-5)


@pytest.mark.parametrize(("normalize_z", "length"), [(True, 6**0.5), (False, 5)])
def test_a_perturbed_prompt_is_projected_onto_the_sphere_if_there_is_one(normalize_z, length):
    agent = build("fb", steps=0, normalize_z=normalize_z).agent
    projected = agent.project_prompts(np.array([[3.0, 0, 0, 0, 0, 4]]))
    np.testing.assert_allclose(projected, [[0.6 * length, 0, 0, 0, 0, 0.8 * length]], rtol=1e-6)


def test_recent_rows_drop_the_oldest():
    recent = RecentRows(5, 1, torch.device("cpu"))
    for rows in torch.arange(9.0)[:, None].split(3):
        recent.push(rows)
    assert sorted(recent.rows[:, 0].tolist()) == [4, 5, 6, 7, 8]


def test_a_random_stream_from_another_kind_of_device_seeds_this_one():
    first, second = build("fb", seed=0).agent, build("fb", seed=1).agent
    state = copy.deepcopy(first.state_dict()) | {"generator": np.arange(16, dtype=np.uint8)}
    for agent in (first, second):
        agent.load_state_dict(state)
    assert torch.equal(first.generator.get_state(), second.generator.get_state())
