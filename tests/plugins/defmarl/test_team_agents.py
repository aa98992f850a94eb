from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import rlx
from rlx_defmarl import ConstraintShaper, DefMarl, Graph, InforMarl, MappoLagrangian, Safety, plugin
from rlx_toolkit import Blueprint, Trained
from tests.plugins.defmarl.helpers import AGENTS, SMALL, Training, make_target, weights
from tests.thread_ranks import on_ranks


def with_a_lively_policy(training):
    """A new policy hardly reacts to its inputs, which would hide a wrong recurrent state."""
    training.agent.networks["policy"].before_output.weight.detach().mul_(100)
    return training


@pytest.mark.parametrize(
    ("agent_type", "settings"),
    [
        *((agent_type, {}) for agent_type in AGENTS),
        (DefMarl, {"rollout_steps": 4, "minibatches": 3}),
        (DefMarl, {"network": SMALL | {"rnn": "lstm", "rnn_layers": 2}}),
        (DefMarl, {"network": SMALL | {"rnn": "none"}}),
        (DefMarl, {"network": SMALL | {"nearest": 2}, "minibatches": 3}),
        (DefMarl, {"network": SMALL | {"nearest": [1, 2, 1], "facing": 1, "last_reward": True}, "minibatches": 3}),
    ],
)
def test_the_probability_ratio_is_one_before_the_first_step(agent_type, settings):
    metrics = with_a_lively_policy(Training(agent_type, **settings)).train(16)
    assert len(metrics) >= 2
    assert max(row["first_ratio_error"] for row in metrics) < 1e-4


def test_chunks_that_start_from_zero_break_the_ratio():
    assert with_a_lively_policy(Training(chunk_start="zero")).train(8)[0]["first_ratio_error"] > 0.1


class Recording(DefMarl):
    """Asks each critic for the values that it already gives, so its loss shows any error in its recurrent state."""

    def targets(self, rollout, values):
        self.seen = [*getattr(self, "seen", []), (rollout, values)]
        return super().targets(rollout, values) | {
            name: values[name][:-1] for name in self.networks if name != "policy"
        }


def test_critics_run_unbroken_through_chunks_and_rollouts_and_bootstrap_on_the_final_state():
    training = Training(Recording, rollout_steps=4, critic_lr=1e-30, reward_scale=3)
    metrics = training.train(12)
    assert max(row[f"{name}_value_loss"] for row in metrics for name in ("cost", "constraint")) < 1e-10
    (first, _), (second, second_values), (third, third_values) = training.agent.seen
    critic = training.agent.networks["constraint_value"]

    def from_the_start(rollout):
        return critic(Graph(rollout["nodes"], rollout["edges"], 4), rollout["z"], critic.blank_state(4, 3))[0].detach()

    episode = {name: torch.cat([first[name][:4], second[name]]) for name in first}
    assert_allclose(second_values["constraint_value"], from_the_start(episode)[4:], atol=1e-5)
    assert_allclose(third_values["constraint_value"], from_the_start(third), atol=1e-5)
    assert episode["nodes"][-1, :, :3, 2:4].all()
    budget, z = training.agent.budget, episode["z"][..., 0]
    assert_allclose(z[1:], ((z[:-1] + episode["reward"]) / 0.99).clamp(budget.low, budget.high), atol=1e-6)
    assert not torch.equal(third["z"][0], second["z"][-1])


@pytest.mark.parametrize("agent_type", AGENTS)
def test_resuming_in_the_middle_of_a_rollout_changes_nothing(agent_type):
    settings = {"rollout_steps": 4, "minibatches": 2, "epochs": 2, "lr_decay_updates": 3, "entropy_decay_updates": 3}
    straight, resumed = Training(agent_type, 0, **settings), Training(agent_type, 1, **settings)
    straight.train(7)
    resumed.take_over(straight)
    assert resumed.train(9) == straight.train(9)
    assert_array_equal(weights(resumed.agent), weights(straight.agent))


@pytest.mark.parametrize("anew", [False, True])
def test_a_rollout_goes_on_with_the_last_budget_or_draws_another(anew):
    training = Training(Recording, rollout_steps=4, z_each_rollout=anew)
    training.train(8)
    (first, _), (second, _) = training.agent.seen
    assert torch.equal(first["z"][-1], second["z"][0]) != anew


def test_resuming_without_the_buffer_drops_the_broken_rollout():
    stopped, resumed = Training(), Training()
    stopped.train(3)
    resumed.take_over(stopped, ("env", "agent", "explorer"))
    assert resumed.train(12) == []
    assert resumed.train(1)[0]["first_ratio_error"] < 1e-4


def test_schedules_fall_linearly_and_then_hold(monkeypatch):
    training, rates = Training(lr_decay_updates=2), []
    monkeypatch.setattr(Trained, "scale_rate", lambda self, factor: rates.append(factor))
    training.train(32)
    assert rates == pytest.approx(np.repeat([1, 0.55, 0.1, 0.1], 3))


def test_the_optimiser_equals_pytorchs_adam_and_skips_what_is_not_finite():
    generator = torch.Generator().manual_seed(0)
    theirs = [torch.randn(shape, generator=generator).requires_grad_() for shape in [(3, 2), (1,), (4,)]]
    adam = torch.optim.Adam(theirs, lr=0.1)

    def their_step(scale):
        # The middle parameter never has a gradient, as the bias of the graph layers' keys has none.
        gradients = [scale * torch.randn(weight.shape, generator=generator) * (len(weight) > 1) for weight in theirs]
        theirs[0].grad, theirs[2].grad = gradients[0].clone(), gradients[2].clone()
        torch.nn.utils.clip_grad_norm_(theirs, 2)
        adam.step()
        return gradients

    network = torch.nn.ParameterList([weight.detach().clone() for weight in theirs])
    ours = Trained(Blueprint(network, 0.1, 0, 2, skips_non_finite=True), torch.Generator(), rlx.Group())
    for scale, fault in (0.1, np.nan), (5, np.inf), (1, -np.inf):
        assert not ours.apply([torch.full_like(weight, fault) for weight in theirs]).isfinite()
        ours.apply(their_step(scale))
    torch.testing.assert_close(ours.parameters, theirs)


def test_a_stored_budget_range_outlives_a_change_of_arena():
    small, large = Training().agent, Training(env={"side": 9, "num_agents": 7}).agent
    assert large.budget.high > small.budget.high
    large.load_weights(small.state_dict())
    assert large.budget == small.budget


@pytest.mark.parametrize("consensus", ["none", "global"])
def test_each_agent_takes_its_smallest_safe_budget_and_the_critic_advances_once(consensus):
    training = Training(seed=3, env={"num_envs": 16, "episode_steps": 128}, safety_margin=0.1, consensus=consensus)
    agent, obs = training.agent, training.obs
    critic, actor = agent.networks["constraint_value"].requires_grad_(False), agent.actor(16)
    # Make the critic fall with z, and cross the margin for about half of the agents.
    state, graph = (
        critic.blank_state(16, 3),
        Graph(torch.tensor(obs["nodes"][None]), torch.tensor(obs["edges"][None]), 4),
    )
    critic.output.weight[1] = critic.output.weight[0]
    low, high = (critic(graph, torch.full((1, 16, 1), z), state)[0].median() for z in (-0.5, agent.budget.high))
    critic.output.weight *= (low - high).sign()
    critic.output.bias -= (low - high).sign() * (low + high) / 2 + 0.1
    scan, searched = torch.linspace(agent.budget.low, agent.budget.high, 400), 0
    for _ in range(2):
        decision = actor.act(obs)
        features = critic.encode(Graph(torch.tensor(obs["nodes"][None]), torch.tensor(obs["edges"][None]), 4))
        trials = features.expand(400, -1, -1, -1)[None], scan.view(1, 400, 1, 1), state.expand(400, -1, -1, -1)
        safe = critic.head(*trials)[0][0].amax(3) <= -0.1
        # Every 57th point is on the search's grid, which cannot see a safe stretch between two unsafe points.
        safe &= safe[::57].any(0) & (torch.arange(400).view(-1, 1, 1) > 57 * (safe[::57].int().argmax(0) - 1))
        expected = torch.where(safe.any(0), scan[safe.int().argmax(0)], scan[-1])
        searched += (safe.any(0) & ~safe[0]).sum()
        if consensus == "global":
            expected = expected.amax(1, keepdim=True).expand(16, 3)
        assert_allclose(decision.extras["z"], expected, atol=0.006)
        assert_array_equal(decision.extras["infeasible"], ~safe.any(0))
        state = critic.head(features, torch.tensor(decision.extras["z"][None]), state)[1]
        obs = training.env.step(decision.action).obs
    assert searched > 10


def test_informarl_charges_for_every_violation():
    agent = Training(InforMarl, penalty=0.5, trace_decay=0).agent
    constraints = torch.full((2, 1, 3, 2), -0.7)
    constraints[0, 0, :2, 0] = 0.6
    rollout = {"reward": torch.tensor([[-0.1], [-0.2]]), "constraints": constraints}
    targets = agent.targets(rollout, {"reward_value": torch.zeros(3, 1, 1, 1)})
    assert targets["reward_value"].flatten().tolist() == pytest.approx([-0.7, -0.2])
    assert_allclose(targets["advantage"][:, 0], [[1, 1, 1], [-1, -1, -1]], atol=1e-6)


def test_standardized_over_the_rollout_an_eventful_episode_keeps_its_weight():
    rollout = {"reward": torch.tensor([[-1.0, -7], [1, 7]]), "constraints": torch.full((2, 2, 3, 2), -1.0)}
    for scope, expected in ("episode", [1, 1]), ("rollout", [0.2, 1.4]):
        agent = Training(InforMarl, trace_decay=0, standardize_over=scope).agent
        advantage = agent.targets(rollout, {"reward_value": torch.zeros(3, 2, 1, 1)})["advantage"]
        assert advantage[0, :, 0].tolist() == pytest.approx(expected)


def test_multipliers_weigh_violations_and_follow_them():
    agent = Training(MappoLagrangian, env={"num_agents": 1}, multiplier=2, multiplier_lr=0.5).agent
    minibatch = {
        "advantage": torch.ones(1, 1, 1),
        "violation_advantage": torch.tensor([[[[1.0, -4]]]]),
        "violation_expected": torch.tensor([[[[10.0, 0]]]]),
    }
    assert agent.advantage(minibatch).item() == 1 + (2 - 8) / 2
    agent.after_policy_step(minibatch, torch.full((1, 1, 1), 1.5))
    assert agent.multipliers[0].tolist() == pytest.approx([2 + 0.5 * (0.1 + 1.5), 0])


@pytest.mark.parametrize("agent_type", [DefMarl, MappoLagrangian])
def test_ranks_keep_equal_weights_and_skip_together(agent_type):
    def work(group):
        extra = {"multiplier_lr": 0.1} if agent_type is MappoLagrangian else {}
        training = Training(agent_type, seed=group.rank, group=group, minibatches=2, **extra)
        training.train(8)
        before = weights(training.agent, "policy")
        if group.rank == 1:
            training.agent.networks["policy"].output.weight.register_hook(lambda gradient: gradient * np.nan)
        (metrics,) = training.train(8)
        assert_array_equal(weights(training.agent, "policy"), before)
        return metrics, weights(training.agent), getattr(training.agent, "multipliers", 0)

    first, second = on_ranks(2, work)
    assert first[0]["skipped_steps"] == 2
    np.testing.assert_equal(first[:2], second[:2])
    assert_array_equal(first[2], second[2])


def test_ranks_share_an_evaluation_out_and_get_the_result_of_one():
    agent = with_a_lively_policy(Training()).agent

    def work(group):
        built = []

        def make_env(seed, **settings):
            built.append(settings["num_envs"])
            return make_target(seed, **settings)

        settings = Safety.Settings(episodes=7, num_envs=3)
        return Safety(settings, make_env, rlx.Context(group.rank, group=group)).evaluate(agent), built[1:]

    alone, _ = work(rlx.Group())
    assert on_ranks(2, work) == [(alone, [3, 1]), (alone, [3])]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"chunk_steps": 3}, "chunk_steps: 3 does not divide"),
        ({"rollout_steps": 6}, "rollout_steps: 6 does not divide"),
        ({"minibatches": 17}, "more than the 16 chunks"),
        ({"network": {"nearest": [1, 1]}}, "each of the 3 kinds"),
        ({"network": {"nearest": [1, 0, 1], "facing": 1}}, "no node of kind 1"),
        ({"z_min": 5}, "must be less than"),
        ({"z_min_share": 0.9}, "more than 1"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(rlx.InputError, match=message):
        Training(**settings)


@pytest.mark.parametrize("agent_type", AGENTS)
def test_an_env_without_a_team_is_refused(agent_type):
    with pytest.raises(rlx.InputError, match="needs an env with a team"):
        agent_type.plan(agent_type.Settings(), replace(make_target(0).spec, team=None))


def test_an_early_end_stops_an_agent_that_does_not_allow_for_it():
    training = Training(type("Plain", (InforMarl,), {"takes_early_ends": False}))
    training.env = make_target(0, episode_steps=5)
    with pytest.raises(rlx.RunError, match="ended early"):
        training.train(8)


@pytest.mark.parametrize(("terminates", "rnn"), [(False, "gru"), (True, "gru"), (False, "none")])
def test_an_episode_that_ends_within_a_rollout_is_valued_like_one_that_fills_it(terminates, rnn):
    """Rollouts of two episodes of 3 steps, in chunks of 2, against rollouts of one episode each."""
    settings = {"policy_lr": 1e-30, "critic_lr": 1e-30, "network": SMALL | {"last_reward": True, "rnn": rnn}}
    whole = Training(Recording, env={"episode_steps": 3}, chunk_steps=3, **settings)
    broken = Training(Recording, env={"episode_steps": 6}, **settings)
    broken.env, broken.agent.budget = make_target(0, episode_steps=3), whole.agent.budget
    broken.obs, broken.explorer, step = broken.env.reset(), broken.agent.explorer({}), broken.env.step
    if terminates:
        broken.env.step = lambda action: (lambda s: replace(s, terminated=s.ended, truncated=s.terminated))(
            step(action)
        )
    with_a_lively_policy(whole).train(6)
    (metrics,) = with_a_lively_policy(broken).train(6)
    assert metrics["first_ratio_error"] < 1e-4
    assert max(metrics["cost_value_loss"], metrics["constraint_value_loss"]) < 1e-10

    for rollout, values in whole.agent.seen if terminates else ():
        values["cost_value"][-1], values["constraint_value"][-1] = 0, rollout["constraints"][-1]
    for training in whole, broken:
        training.agent.standardized = lambda advantage: advantage
    expected = [DefMarl.targets(whole.agent, *seen) for seen in whole.agent.seen]
    for name, found in DefMarl.targets(broken.agent, *broken.agent.seen[0]).items():
        assert_allclose(found, torch.cat([targets[name] for targets in expected]), atol=1e-5, err_msg=name)


def test_baselines_bootstrap_after_a_truncation_and_not_after_a_termination():
    agent = Training(MappoLagrangian, env={"num_agents": 1}, discount=0.5, trace_decay=1).agent
    ended = torch.tensor([[True, True, False], [False] * 3])
    rollout = {"reward": torch.ones(2, 3), "constraints": torch.ones(2, 3, 1, 1), "ended": ended}
    rollout["terminated"] = ended & torch.tensor([True, False, False])
    values = {"_value": torch.full((3, 3, 1, 1), 4.0), "_value_final": torch.full((2, 3, 1, 1), 10.0)}
    targets = agent.targets(rollout, {name + key: values[key] for name in ("reward", "violation") for key in values})
    for name in "reward_value", "violation_value":
        assert targets[name][..., 0, 0].tolist() == [[1, 6, 2.5], [3, 3, 3]]


def test_a_constraint_without_the_gap_is_scaled_by_its_first_rollout():
    shaper = ConstraintShaper(2, rlx.Group())
    first = np.array([[-400, -0.6], [-200, 0.7], [100, -1], [0, -0.5], [-np.inf, -0.5]], np.float32)
    assert_allclose(shaper(first), [[-1, -0.6], [-1, 0.7], [0.75, -1], [-0.5, -0.5], [-1, -0.5]])
    assert_allclose(
        shaper(np.array([[-20, -0.002], [-20, 0.001], [0.2, -0.004]])), [[-0.55, -1], [-0.55, 0.75], [0.5005, -1]]
    )


def test_scales_are_stored_with_the_weights():
    training, resumed = Training(), Training()
    training.collect(8)
    batch = training.buffer.take()
    small, large = (replace(batch, info={"constraints": np.full((4, 8, 3, 2), size)}) for size in (0.1, 0.04))
    training.agent.read(small)
    state = training.agent.state_dict()
    resumed.agent.load_weights(state)
    assert_allclose(resumed.agent.read(large)["constraints"], 0.7)


def test_a_margin_asks_for_the_same_clearance_at_any_scale_of_the_constraint():
    shaper = ConstraintShaper(3, rlx.Group())
    shaper(np.array([[-2, -10, -0.9]], np.float32))
    # The last constraint has the gap already, so a clearance of 0.3 is -0.8 there.
    assert_allclose(shaper(np.array([[-0.3, -0.3, -0.8]], np.float32))[0], -shaper.margins(0.8))
    assert_allclose(shaper.margins(0.4), 0.4)


def test_a_stored_margin_keeps_its_place_on_the_critics_scale():
    shaper = ConstraintShaper(2, rlx.Group())
    shaper.scales = np.array([4.0, 0])
    recipe = {"agent": {"z_choice": "search", "safety_margin": 0.8}}
    stored = {"constraint_scales": shaper.scales}
    for migration in plugin.rlx_migrations():
        migration.recipe(rlx.OldRun(recipe=recipe, folder=Path(), copies={}, state=lambda part: stored))
    assert_allclose(shaper.margins(recipe["agent"]["safety_margin"]), 0.8)
