"""The shipped G1 recipes, as a user meets them."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

import rlx
from tests.integration import tiny

ROOT = Path(__file__).resolve().parents[2]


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


@pytest.mark.parametrize("name", ["fb", "fb_cpr", "bfm_zero", "bfm_lite"])
def test_the_laptop_recipes_fit_a_laptop_and_say_that_their_motions_are_synthetic(name):
    report = rlx.check(name)
    assert sum(report.memory_bytes.values()) < 2e9
    (notice,) = report.notices
    assert "synthetic" in notice


@pytest.mark.parametrize("agent", ["fb", "fb_cpr"])
def test_another_fb_agent_changes_nothing_else_in_the_recipe(agent):
    whole, changed = rlx.check("bfm_zero").recipe, rlx.check("bfm_zero", [f"agent.type={agent}"]).recipe
    assert whole["agent"]["type"] == "fb_cpr_aux"
    assert changed["agent"]["type"] == agent
    assert all(value == whole["agent"][key] for key, value in changed["agent"].items() if key != "type")
    assert changed["env"] == whole["env"]


def test_priorities_that_see_falls_and_travel_reach_the_expert_buffer(tmp_path):
    penalties = ["evaluators.tracking.fall_penalty=0.25", "evaluators.tracking.travel_penalty=1"]
    curriculum = ["prioritizer.high=10", "prioritizer.scale=2", "train.overlap=false"]
    run = rlx.run(tiny.bfm_zero(tmp_path), [*penalties, *curriculum], out=tmp_path / "run")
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
