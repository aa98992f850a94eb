"""The evaluators `reward_tasks` and `goals`, and the videos of these and of `tracking`."""

import csv
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

import rlx
from rlx_emd import Tracking
from rlx_prompts import Goals, Prompter, RewardTasks
from tests.plugins.prompts.homing import GRID, RECIPE, Homing, Plane, stored
from tests.thread_ranks import on_ranks


def evaluate(folder, *settings, kind="reward_tasks", env=(), **weights):
    run = stored(folder / "run", *env, f"evaluators.e.type={kind}", *(f"evaluators.e.{s}" for s in settings), **weights)
    return run, {name.removeprefix("eval/e/"): value for name, value in run.evaluate(folder / "out").items()}


def last_colours(path):
    """As x and y, in each panel."""
    with Image.open(path) as image:
        image.seek(image.n_frames - 1)
        frame = np.array(image.convert("RGB"))
    return frame[200, [10, -10], :2] / 127.5 - 1


def test_reward_tasks(tmp_path):
    _, metrics = evaluate(tmp_path, "tasks=[east, 0.5 * north, nowhere]", "episode_steps=10")
    assert metrics == pytest.approx(
        {"return": 4, "return_low": 4, "return_high": 4, "diverged": 0, "unprompted": 1 / 3}
        | {"return/east": 8, "return/0.5 * north": 4, "return/nowhere": 0}
    )
    rows = list(csv.DictReader((tmp_path / "out/e/table.csv").read_text().splitlines()))
    assert [(row["item"], float(row["unprompted"])) for row in rows] == [
        ("east", 0),
        ("0.5 * north", 0),
        ("nowhere", 1),
    ]


def test_scores_depend_on_the_evaluators_seed_alone_and_match_a_prompters(tmp_path):
    run, metrics = evaluate(tmp_path / "a", "seed=3", env=["env.spread=1"])
    assert metrics["return_low"] < metrics["return"] < metrics["return_high"]
    assert evaluate(tmp_path / "b", "seed=3", "env={spread: 1}", env=["seed=9"])[1] == metrics
    assert evaluate(tmp_path / "c", env=["env.spread=1"])[1] != metrics
    prompter = Prompter(run, seed=3)
    assert prompter.play(prompter.reward("north")).scores[0]["return"] == metrics["return/north"]


def test_goals_and_their_videos(tmp_path):
    _, metrics = evaluate(
        tmp_path, "goals=[ray0_20, ray2_4]", "episode_steps=4", "episodes=1", "video=true", kind="goals"
    )
    assert metrics == pytest.approx(
        {"distance": 0.2, "final_distance": 0.05, "diverged": 0, "distance/ray0_20": 0.4, "distance/ray2_4": 0},
        abs=1e-6,
    )
    assert last_colours(tmp_path / "out/e/best.gif") == pytest.approx(np.array([[0, 0.18], [0, 0.18]]), abs=0.02)
    assert last_colours(tmp_path / "out/e/worst.gif") == pytest.approx(np.array([[0.6, 0], [0.9, 0]]), abs=0.02)


def test_the_best_reward_video_is_of_the_highest_return(tmp_path):
    evaluate(tmp_path, "tasks=[0.5 * east, north]", "video=true")
    assert last_colours(tmp_path / "out/e/best.gif")[0] == pytest.approx([0, 0.8], abs=0.02)


def test_tracking_videos_show_the_robot_beside_its_clip(tmp_path):
    evaluate(tmp_path, "video=true", "num_envs=3", kind="tracking", gain=0)
    for name in ("best.gif", "worst.gif"):
        assert np.linalg.norm(last_colours(tmp_path / "out/e" / name), axis=1) == pytest.approx([0, 0.9], abs=0.02)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(RewardTasks, {"episode_steps": 5}), (Goals, {"episode_steps": 3}), (Tracking, {"window": 2})],
)
def test_three_ranks_give_the_result_of_one(kind, settings):
    def make_env(seed, **changes):
        return Plane(Plane.Settings(spread=1, **changes), rlx.Context(seed))

    def result(group):
        agent = Homing(None, None, None)
        agent.states = GRID / (1 + group.rank)
        with closing(kind(kind.Settings(video=True, **settings), make_env, rlx.Context(group=group))) as evaluator:
            return evaluator.evaluate(agent)

    first, *_ = on_ranks(3, result)
    assert first == result(rlx.Group())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["evaluators.e.tasks=[eats]"], "no task eats"),
        (["evaluators.e.tasks=[east, east]"], "none twice"),
        (["evaluators.e.tasks=[east +]"], "cannot read the reward"),
        (["evaluators.e.env={num_envs: 2}"], "num_envs is set by"),
        (["evaluators.e.env={sperad: 2}"], "env.sperad"),
        (["env.type=tests.plugins.fb.point:Point"], "the env has no reward tasks"),
        (["env.type=tests.plugins.fb.point:Point", "evaluators.e.video=true"], "cannot draw itself"),
        (["evaluators.e.type=goals", "evaluators.e.goals=[ray9_0]"], "there is no goal 'ray9_0'"),
    ],
)
def test_mistakes_stop_a_run_before_it_trains(tmp_path, overrides, message):
    recipe = RECIPE | {"evaluators": {"e": {"type": "reward_tasks"}}, "train": {"updates": 1}}
    with pytest.raises(rlx.InputError, match=message):
        rlx.run(recipe, overrides, tmp_path / "run")
    assert not list(tmp_path.glob("run/checkpoints/*"))


@pytest.mark.parametrize("setting", [{"tasks": ["east * other:reward"]}, {"env": {"reward": "other:reward"}}])
def test_code_in_a_stored_evaluator_needs_trust(tmp_path, setting):
    recipe = {
        "env": {"type": "maze"},
        "agent": {"type": "fb"},
        "evaluators": {"e": {"type": "reward_tasks", **setting}},
    }
    folder = rlx.store(recipe, {}, out=tmp_path / "run").folder
    with pytest.raises(rlx.InputError, match="trust"):
        rlx.load(folder).evaluate()
