"""The shipped G1 recipes, as a user meets them."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

import rlx

ROOT = Path(__file__).resolve().parents[2]
TINY = ["env.num_envs=8", "env.clip_seconds=3", "agent.warmup_steps=32", "train.env_steps=256", "train.eval_every=256"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("agent.discont=0.9", "agent.discont: unknown key. Did you mean 'discount'?"),
        ("agent.type=fb_crp", "fb_cpr"),
        ("env.motions=absent.csv", "absent.csv"),
        ("env.type=cartpole", "legged robot"),
        ("buffers.expert.type=transitions", "buffers.expert"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2_before_training(override, message, tmp_path):
    command = [sys.executable, "-m", "rlx", "run", ROOT / "recipes" / "bfm_zero.yaml", override]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.count("error:") == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["fb", "fb_cpr", "bfm_zero"])
def test_the_laptop_recipes_fit_a_laptop_and_say_that_their_motions_are_synthetic(name):
    report = rlx.check(name)
    assert sum(report.memory_bytes.values()) < 2e9
    (notice,) = report.notices
    assert "synthetic" in notice


@pytest.mark.parametrize(
    ("recipe", "overrides", "width"),
    [
        ("bfm_zero", ["agent.forward.width=48"], 48),
        ("bfm_zero", ["agent.type=fb_cpr"], 64),
        ({"extends": "bfm_zero_long", "agent": {"ortho_coef": 10}}, [], 96),
    ],
)
def test_keys_that_were_written_for_the_recipes_of_0_1_0_still_train_those(recipe, overrides, width, capsys):
    resolved = rlx.check(recipe, overrides).recipe
    assert (resolved["agent"]["forward"]["width"], resolved["env"]["motions"]) == (width, "starter")
    assert "0.1.0/bfm_zero" in capsys.readouterr().err


def test_keys_that_fit_todays_recipe_train_it(capsys):
    assert rlx.check("bfm_zero", ["agent.actor.lr=3e-4"]).recipe["agent"]["type"] == "bfm_lite"
    assert "0.1.0" not in capsys.readouterr().err


def test_priorities_that_see_falls_and_travel_reach_the_expert_buffer(tmp_path):
    penalties = ["evaluators.tracking.fall_penalty=0.25", "evaluators.tracking.travel_penalty=1"]
    run = rlx.run("bfm_zero", [*TINY, *penalties, "prioritizer.high=10", "prioritizer.scale=2"], out=tmp_path / "run")
    assert list(run.summary["last"])[:2] == ["eval/tracking/completed", "eval/tracking/travel"]
    with open(run.folder / "evaluations" / "tracking" / "table.csv") as table:
        rows = list(csv.DictReader(table))
    assert {row["completed"] for row in rows} >= {"0.0"}
    assert any(row["travel"] for row in rows)
    scores = {
        row["item"]: float(row["emd"]) + 0.25 * (row["completed"] == "0.0") + 1 - max(float(row["travel"] or 1), 0)
        for row in rows
    }
    expected = {name: 4 ** max(score, 0.5) for name, score in scores.items()}
    total = sum(expected.values())
    assert run.buffer_state("expert")["priorities"] == pytest.approx(
        {name: weight / total for name, weight in expected.items()}, rel=1e-4
    )
