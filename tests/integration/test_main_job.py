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
        ("env.type=cartpole", "pose"),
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


def test_priorities_reach_the_expert_buffer(tmp_path):
    run = rlx.run("bfm_zero", [*TINY, "prioritizer.high=10"], out=tmp_path / "run")
    with open(run.folder / "evaluations" / "tracking" / "table.csv") as table:
        expected = {row["item"]: 4 ** max(float(row["emd"]), 0.5) for row in csv.DictReader(table)}
    total = sum(expected.values())
    assert run.buffer_state("expert")["priorities"] == pytest.approx(
        {name: weight / total for name, weight in expected.items()}, rel=1e-4
    )
