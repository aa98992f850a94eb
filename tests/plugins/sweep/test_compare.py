"""Groups, statistics and curves, from run folders whose numbers are written here."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import rlx
from tests.core.helpers import command
from tests.plugins.mlflow import toy
from tests.plugins.sweep.test_tables import store


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def seeds(folder, values):
    for seed, value in enumerate(values):
        store(f"{folder}/{seed}", {"m": value}, seed, name=f"run{seed}", mlflow={"parent": str(seed)})
    return rlx.compare(folder)


def test_iqm_ignores_the_outer_quarters_and_what_is_not_finite():
    score = seeds("a", [1000, 2, 3, -50, 4, 7, 1, 9.0, None]).scores["all runs"]["m"]
    assert (score["iqm"], score["runs"]) == ((2 + 3 + 4 + 7) / 4, 8)


def test_the_interval_and_the_band_are_those_of_all_possible_resamples():
    values = [1.0, 2.0, 4.0, 8.0, 9.0, 30.0]
    exact = [sum(sorted(draw)[1:-1]) / 4 for draw in itertools.product(values, repeat=6)]
    table = seeds("a", values)
    (panel,) = table.figure().axes
    assert panel.lines[0].get_xydata().tolist() == [[0, 0], [100, 5.75]]
    band = sorted({y for x, y in panel.collections[0].get_paths()[0].vertices if x == 100})
    for low, high in (table.scores["all runs"]["m"]["interval"], band):
        assert np.percentile(exact, 1.5) <= low <= np.percentile(exact, 3.5)
        assert np.percentile(exact, 96.5) <= high <= np.percentile(exact, 98.5)
    assert seeds("b", values[::-1]).scores == table.scores


def test_curves_meet_on_the_steps_that_all_span():
    for seed, curve in enumerate([{0: 0, 10: 10, 20: 0}, {5: 1, 15: 3}]):
        store(f"a/{seed}", {"m": 0}, seed)
        rows = [json.dumps({"step": step, "m": value}) for step, value in curve.items()]
        Path(f"a/{seed}/metrics.jsonl").write_text("\n".join(rows))
    assert rlx.compare("a").figure().axes[0].lines[0].get_xydata().tolist() == [[5, 3], [10, 6], [15, 4]]


def test_groups_show_only_what_tells_them_apart():
    plain, cpr = {"type": "fb", "z": 8}, {"type": "fb_cpr", "z": 8, "critic": {"width": 4}}
    for index, agent in enumerate([plain, plain, {**cpr, "alpha": 10}, {**cpr, "alpha": 9}]):
        store(f"a/{index}", {"m": 0}, index, agent=agent)
    assert [(label, row["m"]["runs"]) for label, row in rlx.compare("a").scores.items()] == [
        ("agent.type=fb", 2),
        ("agent.type=fb_cpr, agent.alpha=9", 1),
        ("agent.type=fb_cpr, agent.alpha=10", 1),
    ]


def test_runs_on_an_edited_file_are_no_seeds_of_one_experiment(monkeypatch):
    for seed in range(3):
        store(f"a/{seed}", {"m": 0}, seed, agent={"model": "a.xml"})
    inputs = property(lambda run: {"agent.model": {"a.xml": "aab"[run.recipe["seed"]]}})
    monkeypatch.setattr(rlx.Run, "inputs", inputs)
    scores = rlx.compare("a").scores
    assert sorted(row["m"]["runs"] for row in scores.values()) == [1, 2]
    assert all(label.startswith("agent.model (content)=") for label in scores)


def test_unfinished_runs_are_not_averaged_with_finished_ones():
    store("a/0", {"m": 0})
    store("a/1", {"m": 0}, 1, "failed")
    assert list(rlx.compare("a").scores) == ["status=failed", "status=finished"]


def test_the_text_names_each_group_and_leaves_out_spreads(capsys):
    odd = r"[bold]x[/red]:smile:$\frac$"
    for index, (note, value) in enumerate([("plain", 1), (odd, 2)]):
        store(f"a/{index}", {"eval/r": value, "eval/r_std": 7, "eval/too_low": 5}, agent={"note": note})
    rows = [line.split() for line in command(capsys, "compare", "a").out.splitlines()]
    assert ["eval/r", f"agent.note={odd}", "2", "-", "1"] in rows
    assert ["agent.note=plain", "1", "-", "1"] in rows
    assert [row[0] for row in rows if row and row[0].startswith("eval/")] == ["eval/r", "eval/too_low"]
    assert Path("runs/compare.png").read_bytes().startswith(b"\x89PNG")
    assert "eval/r_std" in rlx.compare("a", "eval/*").scores["agent.note=plain"]


def test_real_runs(tmp_path, capsys):
    toy.install(tmp_path)
    for seed, slope in itertools.product((0, 1), (1, 2)):
        rlx.run("toy.yaml", [f"seed={seed}", f"agent.slope={slope}"], f"runs/{slope}-{seed}")
    groups = json.loads(command(capsys, "compare", "runs", "runs/1-0", "--json").out)
    assert [(group["settings"], group["seeds"], group["metrics"]) for group in groups] == [
        ({"agent.slope": slope}, [0, 1], {"eval/count/score": {"iqm": score, "interval": [score] * 2, "runs": 2}})
        for slope, score in [(1, 40), (2, 80)]
    ]
    rlx.run("runs/1-0/recipe.yaml", out="again")
    (repeated,) = rlx.compare(["runs/1-0", "runs/1-1", "again"]).scores.values()
    assert repeated["eval/count/score"] == {"iqm": 40, "interval": None, "runs": 3}


@pytest.mark.parametrize(
    ("file", "content"), [("summary.json", ""), ("summary.json", "{}"), ("recipe.yaml", "a: ["), ("recipe.yaml", "")]
)
def test_a_damaged_run_is_named_and_left_out(tmp_path, capsys, file, content):
    for name in ("good", "bad"):
        store(name, {"m": 2})
    Path("bad", file).write_text(content)
    assert rlx.compare(".").scores == {"all runs": {"m": {"iqm": 2, "interval": None, "runs": 1}}}
    assert str(tmp_path / "bad" / file) in capsys.readouterr().err
    with pytest.raises(rlx.InputError, match=file):
        rlx.compare("bad")
