"""The FB family through whole runs."""

import numpy as np
import pytest

import rlx
from tests.plugins.fb.small import AGENTS, recipe

EMD = "eval/tracking/emd"
STANDING_STILL = 0.45
QUICK = {
    "z_dim": 8,
    "batch_size": 128,
    "discount": 0.5,
    "ortho_coef": 10,
    "forward": {"lr": 5e-3, "tau": 0.05, "width": 64},
    "backward": {"lr": 5e-3},
    "actor": {"lr": 3e-3, "action_penalty": 0.05},
}


def learned(run):
    return [{key: value for key, value in row.items() if not key.startswith("speed/")} for row in run.history()]


@pytest.mark.parametrize("name", AGENTS)
def test_it_learns_to_track_and_to_follow_rewards(name, tmp_path):
    run = rlx.run(recipe(name, env_steps=9600, **QUICK), out=tmp_path / "run")
    assert run.summary["last"][EMD] < 0.7 * STANDING_STILL
    wrong = rlx.load(run.folder, ["evaluators.tracking.wrong_prompts=true"], trust_code=True).evaluate()
    assert wrong[EMD] > 2 * run.summary["last"][EMD]

    env, states = run.make_env(0, num_envs=2), run.agent.visited_states()
    actor = run.agent.actor(2)
    rewards = np.stack([states[:, 0] > 0.5, states[:, 0] < -0.5])
    actor.prompt = run.agent.reward_prompts(env.observe_physics(states), rewards)
    obs = env.start_from(np.zeros((2, 2)))
    for _ in range(15):
        obs = env.step(actor.act(obs).action).obs
    assert obs["position"][0, 0] > 0.5
    assert obs["position"][1, 0] < -0.5


def test_with_the_overshoot_penalty_it_stops_at_a_goal_instead_of_going_on(tmp_path):
    def ends(overshoot_penalty):
        actor = QUICK["actor"] | {"shortcut": True, "overshoot_penalty": overshoot_penalty, "compare_decoded": True}
        backward = QUICK["backward"] | {"layers": 0, "normalize": False}
        settings = QUICK | {"z_dim": 3, "normalize_z": False, "actor": actor, "backward": backward}
        run = rlx.run(recipe("fb", env_steps=6400, **settings), out=tmp_path / str(overshoot_penalty))
        env, follower = run.make_env(0, num_envs=2), run.agent.actor(2)
        follower.prompt = run.agent.goal_prompts(env.observe_physics(goals))
        obs = env.start_from(np.zeros((2, 2)))
        for _ in range(20):
            obs = env.step(follower.act(obs).action).obs
        return obs["position"]

    goals = np.array([[0.4, 0.3], [-0.3, 0.4]])
    np.testing.assert_allclose(ends(1), goals, atol=0.12)
    assert np.abs(ends(0)).max(1).min() > 0.8


def test_it_learns_offline_from_an_earlier_replay(tmp_path):
    rlx.run(recipe("fb", env_steps=3200, warmup_steps=10**6), ["train.save_replay=true"], out=tmp_path / "random")
    offline = recipe("fb", **QUICK) | {
        "buffers": {"replay": {"type": "dataset", "run": str(tmp_path / "random")}},
        "train": {"updates": 600},
    }
    summary = rlx.run(offline, out=tmp_path / "offline").summary
    assert (summary["env_steps"], summary["updates"]) == (0, 600)
    assert summary["last"][EMD] < 0.7 * STANDING_STILL


def test_the_same_seed_gives_the_same_metrics(tmp_path):
    settings = recipe("fb_cpr_aux", expert_rollout_share=0.25) | {
        "prioritizer": {"type": "emd", "evaluator": "tracking"}
    }
    first, again, other = (
        learned(rlx.run(settings, [f"seed={seed}"], out=tmp_path / str(index))) for index, seed in enumerate([1, 1, 2])
    )
    assert any("train/fb_loss" in row for row in first)
    assert first == again
    assert first != other


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("agent.forward.inputs=[speed]", "agent.forward.inputs: the env has no group 'speed'"),
        ("agent.backward.inputs=[last_action]", "agent.backward.inputs: the demonstrations have no group"),
        ("agent.aux_weights.efort=1", "no term 'efort'; it has effort, height"),
        ("agent.expert_window=5", "must divide batch_size"),
        ("agent.p_goal=0.9", "add up to at most 1"),
        ("agent.actor.embedding_layers=1", "at least 2, or 0"),
        ("agent.actor.width=33", "must be even"),
    ],
)
def test_settings_that_cannot_work_are_refused(override, message):
    with pytest.raises(rlx.InputError, match=message):
        rlx.check(recipe("fb_cpr_aux"), [override])


def test_the_paper_recipe_has_the_published_parameter_counts():
    assert rlx.check("bfm_zero_paper").parameters == {
        "forward": 135_865_204,
        "critic": 134_820_214,
        "aux_critic": 134_820_214,
        "actor": 31_906_145,
        "backward": 201_472,
        "discriminator": 2_905_089,
    }
    shallow = [f"agent.{name}.embedding_layers=2" for name in ("forward", "critic", "aux_critic")]
    assert sum(rlx.check("bfm_zero_paper", shallow).parameters.values()) == 238_896_834
