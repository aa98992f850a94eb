"""Getting up: the G1's rise, the starts on the floor, and the reference pose of a robot that is down."""

import numpy as np
import pytest
import torch

import rlx
from tests.core.helpers import refusal
from tests.integration import tiny
from tests.plugins.fb.plain_bfm_zero import on_g1
from tests.plugins.humanoid.g1_helpers import live_physics, make_env

WHOLE_BODY = [
    "env.rise=starter_rise",
    "env.floor_share=0.5",
    "env.action_scale=7",
    "env.default_pose=nominal",
    "env.pushes=null",
    "agent.rise=true",
    "agent.practice.limb_scale=0.25",
    "agent.actor.inputs=[state,last_action]",
]


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return tiny.bfm_zero(tmp_path_factory.mktemp("motions"))


@pytest.fixture(scope="module")
def untrained(recipe):
    return on_g1(recipe, [*WHOLE_BODY, "env.num_envs=4"])


def highest(parts, prompt):
    """Of the pelvis, in 8 s after a start on the back, the front and each side."""
    actor, heights = parts.agent.actor(4), []
    obs = parts.env.start_from(np.stack(list(parts.env.floor_starts().values())))
    actor.prompt = np.tile(prompt, (4, 1))
    for _ in range(400):
        step = parts.env.step(actor.act(obs).action)
        obs = step.obs
        heights.append(step.info["physics"][:, 2])
    return np.max(heights[20:], axis=0)


def test_the_rise_alone_brings_the_robot_to_its_feet_unless_it_is_asked_to_lie(untrained):
    env = untrained.env
    goals = np.stack([env.task_starts()[0], env.floor_starts()["back"]])
    stand, lie = untrained.agent.goal_prompts(env.observe_physics(goals))
    assert (highest(untrained, stand) > 0.6).all()
    assert (highest(untrained, lie) < 0.3).all()


def test_the_rise_changes_only_the_pose_and_only_of_a_robot_that_is_down(untrained):
    env, rise = untrained.env, untrained.agent.model.actor.rise
    standing, frames = env.observe_physics(env.task_starts()[:1]), env.spec.legged.rise["state"]
    prompt = torch.tensor(untrained.agent.goal_prompts(standing)).expand(2, -1)
    moved, share = rise(prompt, torch.tensor(np.stack([standing["state"][0], frames[50]])))
    expected = prompt.clone()
    expected[1, -39:-10] = torch.tensor(frames[61, :29])
    torch.testing.assert_close(moved, expected)
    assert share.flatten().tolist() == [1, 0]


def test_the_actor_corrects_the_arms_by_their_share(untrained):
    policy = untrained.agent.model.actor
    prompt = policy.default_prompt()[None]
    change = policy.action(prompt, torch.ones(1, 29)) - policy.action(prompt, torch.zeros(1, 29))
    np.testing.assert_allclose(change[0], [0.5] * 15 + [0.125] * 14, atol=1e-6)


def test_states_on_the_floor_stay_out_of_the_statistics_and_keep_their_returns(recipe):
    parts = on_g1(recipe, [*WHOLE_BODY, "env.floor_share=1", "env.lying_probability=1", "env.episode_steps=40"])
    steps = parts.agent.draw_replay(parts.buffers["replay"]).steps
    assert steps.stays_up.float().mean() > 0.9
    # A hundredth of a lying robot's height would be 0.001 or more.
    assert parts.agent.normalizer.tensors()["gait"][0, -1] < 5e-4


@pytest.mark.parametrize("rise", [None, "starter_rise"])
def test_a_share_of_the_environments_starts_on_the_floor_and_has_time_to_get_up(rise):
    env = make_env(num_envs=8, floor_share=0.5, rise=rise, lying_probability=0.3, fallen_steps=1, fallen_height=0.7)
    for _ in range(10):
        env.reset()
        physics = live_physics(env)
        assert (physics[:4, 2] < 0.69).all()
        assert (physics[4:, 2] > 0.5).all()
        step = env.step(np.zeros((8, 29), np.float32))
        height = step.info["physics"][:, 2]
        np.testing.assert_array_equal(step.truncated, (height < 0.7) & ((np.arange(8) >= 4) | (height > 0.65 * 0.8)))


def test_mistakes_are_named(recipe, tmp_path):
    assert "agent.rise: needs a motion in env.rise" in refusal(recipe, "agent.rise=true")
    assert "need feedforward" in refusal(recipe, *WHOLE_BODY, "agent.feedforward=false")
    np.savetxt(tmp_path / "stand.csv", np.tile([0, 0, 0.79, 0, 0, 0, 1, *[0] * 29], (40, 1)), delimiter=",")
    with pytest.raises(rlx.InputError, match="one motion that begins lying and ends standing"):
        make_env(motions=None, rise=str(tmp_path / "stand.csv"))
