"""The departures with which the recipe `bfm_zero` trains FB-CPR-Aux, against plain and hand-computed values."""

import copy

import numpy as np
import pytest
import torch

import rlx
from rlx_fb_cpr_aux import FBCPRAux
from tests.core.helpers import refusal
from tests.integration import tiny
from tests.plugins.fb.plain_bfm_zero import PlainBFMZero, aux_weights, on_g1
from tests.plugins.fb.small import build


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return tiny.bfm_zero(tmp_path_factory.mktemp("motions"))


@pytest.fixture(scope="module")
def trained(recipe):
    parts = on_g1(recipe)
    for _ in range(20):
        parts.agent.update(parts.buffers)
    return parts


def test_losses_and_gradients_equal_the_plain_version(recipe):
    # The robots fall within these episodes, and the small coefficients are raised so that a mistake in them shows.
    overrides = ["env.episode_steps=70", "agent.batch_size=256", "agent.reg_coef=0.3", "agent.aux_coef=0.2"]
    ours, theirs = (on_g1(recipe, [*overrides, "agent.precision=float32"], steps=150) for _ in range(2))
    replay = copy.deepcopy(ours.buffers["replay"])
    steps = FBCPRAux(ours.agent.settings, ours.env.spec, rlx.Context()).draw_replay(replay).steps
    assert not steps.stays_up.all()
    assert not steps.exists.all()
    plain = PlainBFMZero(theirs.agent, aux_weights(theirs.agent))
    for _ in range(9):
        metrics, expected = ours.agent.update(ours.buffers), plain.update(theirs.buffers)
        assert {key: metrics[key] for key in expected} == pytest.approx(expected, rel=2e-3, abs=1e-3)
    for key, stored in ours.agent.state_dict()["optimizers"].items():
        moment = torch.cat([each["exp_avg"].flatten() for each in plain.moments(key)]).numpy()
        assert np.linalg.norm(stored["exp_avg"] - moment) < 5e-3 * np.linalg.norm(moment), key


def test_each_sphere_of_b_reads_its_own_columns_and_the_last_takes_the_spare_outputs():
    backward = {"layers": 0, "spheres": [[0, 3], [1]], "inputs": ["position", "last_action"]}
    network = build("fb", steps=0, z_dim=7, backward=backward).agent.networks["backward"].frozen
    x = torch.randn(4, 4, generator=torch.Generator().manual_seed(0))
    before, after = (
        network({"position": y[:, :2], "last_action": y[:, 2:]}) for y in (x, x + torch.tensor([0, 1, 1, 0]))
    )
    torch.testing.assert_close(after[:, :3], before[:, :3])
    assert (after[:, 3:] != before[:, 3:]).all()
    torch.testing.assert_close([part.square().sum(1) for part in after.split([3, 4], 1)], [0 * x[0] + 3, 0 * x[0] + 4])


def test_the_stereographic_projection_by_hand():
    backward = {"layers": 0, "spheres": [[0, 1, 2]], "inputs": ["position", "last_action"]}
    network = build("fb", steps=0, z_dim=4, backward=backward).agent.networks["backward"].frozen
    next(network.parameters()).copy_(torch.eye(3))
    x = torch.tensor([[0.0, 0, 0, 9], [1, 1, -1, 9], [3, 0, 0, 9]])
    points = network({"position": x[:, :2], "last_action": x[:, 2:]})
    third = 3**-0.5
    np.testing.assert_allclose(
        points / 2, [[0, 0, 0, 1], [third, third, -third, 0], [0.75**0.5, 0, 0, -0.5]], atol=1e-6
    )


@pytest.mark.parametrize("name", ["fb", "fb_cpr_aux"])
def test_the_return_of_a_fixed_task_over_three_steps(name):
    """F starts at zero, so the loss on F . z is half the mean squared return."""
    forward = {"kind": "swish", "members": 1, "value_head": True}
    parts = build(name, return_steps=3, q_coef=1, forward=forward, steps=5)
    agent = parts.agent
    batch = agent.draw_replay(parts.buffers["replay"])
    z = agent.model.uniform_z(32, agent.generator)
    _, metrics = agent.representation_loss(batch, z, agent.next_mean(batch, z), agent.draw_noise(batch))
    lengths = batch.steps.exists.sum(0).int().tolist()
    assert set(lengths) == {1, 2, 3}
    returns = [sum(0.8**j * batch.steps.b[j, row] @ z[row] for j in range(n)) for row, n in enumerate(lengths)]
    assert metrics["q_loss"] == pytest.approx(0.5 * torch.stack(returns).square().mean().item(), rel=1e-4)


def test_z_is_a_mean_of_b_for_a_goal_a_motion_and_a_reward(trained):
    agent, d = trained.agent, trained.agent.settings.z_dim
    frames = max(trained.env.demonstrations(), key=lambda clip: len(clip.physics)).obs
    b = agent.networks["backward"].frozen(agent.normalizer({"gait": torch.tensor(frames["gait"])})).numpy()
    np.testing.assert_allclose(agent.goal_prompts(frames)[:, :d], b, atol=1e-4)
    np.testing.assert_allclose(agent.tracking_prompts(frames, 3)[7, :d], b[8:11].mean(0), atol=1e-4)
    rewards = np.zeros((1, len(b)), np.float32)
    rewards[0, [3, 30]] = 0.1, 0.3
    (prompt,) = agent.reward_prompts(frames, rewards, weighted=False)
    np.testing.assert_allclose(prompt[:d], (b[3] + 3 * b[30]) / 4, atol=1e-4)


def test_the_clock_moves_only_a_steady_prompt_that_travels(trained):
    agent, policy = trained.agent, trained.agent.model.actor
    walk = max(trained.env.demonstrations(), key=lambda clip: len(clip.physics)).obs
    steady = torch.tensor(agent.reward_prompts(walk, np.ones((1, len(walk["gait"])), np.float32), weighted=False))
    tracked = torch.tensor(agent.tracking_prompts(walk, 8)[:1])
    left_up, right_up = torch.tensor([[1.0, 0]]), torch.tensor([[-1.0, 0]])
    lifts = [policy.encoder.reference(policy.at_phase(steady, clock))[0, 32].item() for clock in (left_up, right_up)]
    assert lifts[0] > 0.03 > -0.03 > lifts[1]
    torch.testing.assert_close(policy.at_phase(tracked, left_up), tracked)


def test_a_mirrored_state_and_prompt_get_the_mirrored_action(trained):
    agent, robot = trained.agent, trained.env.spec.legged

    def flip(x, mirror):
        return x[:, list(mirror.order)] * np.float32(mirror.signs)

    def action(obs, goals):
        actor = agent.actor(len(obs["gait"]))
        actor.prompt = agent.goal_prompts(goals)
        return actor.act(obs).action

    obs = trained.env.step(np.zeros((4, 29))).obs
    goals = {name: x[::-1].copy() for name, x in obs.items()}
    flipped = ({name: flip(x, robot.mirrors[name]) for name, x in each.items()} for each in (obs, goals))
    np.testing.assert_allclose(action(*flipped), flip(action(obs, goals), robot.action_mirror), atol=1e-4)


def test_projecting_keeps_the_agents_own_prompts_and_bounds_the_steady_flag(trained):
    agent, frames = trained.agent, trained.env.demonstrations()[0].obs
    own = np.vstack([agent.tracking_prompts(frames, 8)[:1], agent.reward_prompts(frames, frames["gait"].T[-1:])])
    np.testing.assert_array_equal(agent.project_prompts(own), own)
    perturbed = own.copy()
    perturbed[:, -1] += (-0.2, 0.3)
    np.testing.assert_array_equal(agent.project_prompts(perturbed), own)


def test_an_export_says_for_how_many_steps_to_hold_an_action():
    assert build("fb", steps=0, action_repeat=3).agent.networks_for_export().action_repeat == 3


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("agent.practice=null", "feedforward needs the reference poses of `practice`"),
        ("agent.type=fb_rnd", "cannot train on the clips"),
        ("agent.q_coef=0", "value_head needs"),
        ("agent.backward.inputs=[state]", "backward.inputs: [gait]"),
        ("agent.backward.normalize=false", "spheres needs"),
        ("agent.capture=true", "capture needs single transitions"),
        ("agent.expert_rollout_share=0.5", "expert_rollout_share must be 0"),
        ("env.groups=[state,last_action,gait,balance,foot_load]", "reads pd_targets, clock"),
        ("buffers.replay.type=transitions", "buffers.replay"),
    ],
)
def test_settings_that_do_not_fit_are_refused_with_the_reason(recipe, override, message):
    assert message in refusal(recipe, override)
