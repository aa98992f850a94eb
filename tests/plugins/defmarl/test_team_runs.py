from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import rlx
from tests.plugins.defmarl.helpers import SMALL, weights

RECIPES = Path(__file__).parents[3] / "recipes"
TEAM_RECIPES = [*sorted(path.stem for path in RECIPES.glob("defmarl*.yaml")), "informarl", "mappo_lagrangian"]
TINY = {
    "env.num_envs": 2,
    "env.episode_steps": 8,
    "agent.rollout_steps": 8,
    "agent.chunk_steps": 4,
    "agent.minibatches": 2,
    "evaluators.safety.episodes": 2,
    "train.env_steps": 16,
}


def learn_the_ledge(folder, updates, extremes=False, **agent):
    shared = {"chunk_steps": 8, "minibatches": 2, "policy_lr": 2e-3, "critic_lr": 2e-2, "discount": 0.8}
    network = SMALL | {"policy_layers": 1, "value_layers": 1, "rnn": "none"}
    recipe = {
        "name": "ledge",
        "env": {"type": "tests.plugins.defmarl.ledge:Ledge", "num_envs": 64},
        "agent": shared | {"network": network, "lr_decay_updates": updates} | agent,
        "buffers": {"rollout": {"type": "episodes"}},
        "evaluators": {"safety": {"type": "safety", "extremes": extremes}},
        "train": {"updates": updates, "checkpoint_every": 10**6, "log_every": 10**6},
    }
    last = rlx.run(recipe, out=folder).summary["last"]
    return {name.removeprefix("eval/safety/"): value for name, value in last.items()}


def test_defmarl_learns_to_go_as_far_as_is_safe(tmp_path):
    result = learn_the_ledge(tmp_path / "run", 100, extremes=True, type="defmarl")
    assert result["safety_rate"] >= 0.95
    assert result["cost"] < 0.65
    # It is the search for z that does this: on the least budget the same policy is reckless.
    assert result["safety_rate_at_z_min"] < 0.2


@pytest.mark.parametrize(
    ("agent", "weight", "careful"), [("informarl", "penalty", 2), ("mappo_lagrangian", "multiplier", 1)]
)
def test_a_baseline_learns_greed_unless_violations_weigh_enough(tmp_path, agent, weight, careful):
    greedy = learn_the_ledge(tmp_path / "greedy", 40, type=agent, **{weight: 0})
    assert greedy["safety_rate"] <= 0.05
    assert greedy["cost"] < 0.35
    assert learn_the_ledge(tmp_path / "careful", 40, type=agent, **{weight: careful})["safety_rate"] >= 0.95


@pytest.mark.parametrize("recipe", TEAM_RECIPES)
def test_every_recipe_is_valid_and_a_tiny_copy_of_it_trains(tmp_path, recipe):
    if "cheetah" in recipe:
        pytest.importorskip("rlx_cheetahs")
    assert rlx.check(recipe).recipe["name"] == recipe
    summary = rlx.run(recipe, TINY, tmp_path / "run").summary
    assert (summary["status"], summary["updates"]) == ("finished", 1)
    assert summary["last"]["train/skipped_steps"] == 0
    assert summary["last"]["train/first_ratio_error"] < 1e-4
    assert summary["last"]["eval/safety/cost"] != summary["first"]["eval/safety/cost"]


def test_a_run_stopped_within_a_rollout_resumes_exactly_and_scales_up(tmp_path):
    straight = rlx.run("defmarl_paper", TINY | {"train.env_steps": 48}, tmp_path / "straight")
    stopped = rlx.run("defmarl_paper", TINY | {"train.env_steps": 22}, tmp_path / "stopped")
    assert stopped.summary["env_steps"] == 22
    resumed = rlx.resume(stopped.folder, {"train.env_steps": 48})
    assert_array_equal(weights(resumed.agent), weights(straight.agent))

    larger = rlx.load(resumed.folder, {"env.num_agents": 32, "env.keep_density": True})
    assert larger.agent.budget == straight.agent.budget
    assert larger.evaluate()["eval/safety/cost"] > 2 * straight.summary["last"]["eval/safety/cost"]


@pytest.mark.parametrize(("length", "trained"), [(32, 32), (80, 64)])
def test_the_particle_recipes_score_episodes_of_the_envs_length(length, trained, tmp_path):
    overrides = {"env.episode_steps": length, "train.env_steps": 0, "evaluators.safety.episodes": 2}
    run = rlx.run("defmarl_target", overrides, tmp_path)
    assert (run.env_spec.episode_steps, run.summary["last"]["eval/safety/episode_steps"]) == (trained, length)
