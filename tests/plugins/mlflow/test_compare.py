import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import rlx
from rlx_mlflow.compare import curves, statistics
from rlx_mlflow.compare.columns import Rule
from rlx_mlflow.compare.groups import group_runs
from rlx_mlflow.compare.reading import StoredRun
from rlx_mlflow.compare.report import report
from tests.plugins.mlflow import toy


def stored(seed, agent, status="finished", history=(), inputs=None):
    recipe = {"name": f"run{seed}", "seed": seed, "agent": agent, "mlflow": {"parent": str(seed)}}
    return None, StoredRun(Path(), recipe, {"status": status, "env_steps": 1, "last": {"m": 0}}, history, inputs or {})


def test_iqm_ignores_the_outer_quarters():
    assert statistics.iqm(np.array([1000, 2, 3, -50, 4, 7, 1, 9.0])) == (2 + 3 + 4 + 7) / 4


def test_the_interval_is_that_of_all_possible_resamples():
    values = np.array([1.0, 2.0, 4.0, 8.0, 9.0, 30.0])
    exact = [np.mean(sorted(draw)[1:-1]) for draw in itertools.product(values, repeat=6)]
    result = statistics.estimate(values)
    assert np.percentile(exact, 1.5) <= result.low <= np.percentile(exact, 3.5)
    assert np.percentile(exact, 96.5) <= result.high <= np.percentile(exact, 98.5)
    assert statistics.estimate(values[::-1]) == result
    assert statistics.estimate(values[:1]).low is None


def test_curves_meet_on_the_steps_that_all_span():
    steps, values = statistics.align([{0: 0.0, 10: 10.0, 20: 0.0}, {5: 1.0, 15: 3.0}])
    assert steps.tolist() == [5, 10, 15]
    assert values.tolist() == [[5, 10, 5], [1, 2, 3]]


def test_groups_show_only_what_tells_them_apart():
    plain, cpr = {"type": "fb", "z": 8}, {"type": "fb_cpr", "z": 8, "critic": {"width": 4}}
    runs = [stored(1, plain), stored(0, plain), stored(0, {**cpr, "alpha": 10}), stored(0, {**cpr, "alpha": 9})]
    assert [(group.label, group.seeds) for group in group_runs(runs)] == [
        ("agent.type=fb", [0, 1]),
        ("agent.type=fb_cpr, agent.alpha=9", [0]),
        ("agent.type=fb_cpr, agent.alpha=10", [0]),
    ]


def test_runs_on_an_edited_file_are_no_seeds_of_one_experiment():
    runs = [
        stored(seed, {"model": "a.xml"}, inputs={"agent.model": {"a.xml": mark}}) for seed, mark in enumerate("aab")
    ]
    groups = group_runs(runs)
    assert sorted(group.seeds for group in groups) == [[0, 1], [2]]
    assert list(groups[0].differences) == ["agent.model (content)"]


def test_unfinished_runs_are_not_averaged_with_finished_ones():
    groups = group_runs([stored(0, {}), stored(1, {}, "failed")])
    assert [group.label for group in groups] == ["status=failed", "status=finished"]


def test_the_picture_shows_each_groups_iqm():
    runs = [
        stored(seed, {"type": "a"}, history=[{"step": 0, "m": 0.0}, {"step": 5, "other": 1}, {"step": 10, "m": last}])
        for seed, last in enumerate([1.0, 2.0, 4.0, 100.0])
    ]
    (panel,) = curves.draw(group_runs(runs), ["m"], [Rule("m")]).axes
    assert panel.lines[0].get_xydata().tolist() == [[0, 0], [10, 3]]
    assert len(panel.collections) == 1


def test_real_runs(tmp_path, monkeypatch, capsys):
    toy.install(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RLX_MLFLOW", "0")
    odd = r"=[bold]x[/red] $\frac$"
    for seed, (slope, note) in itertools.product((0, 1), [(1, "plain"), (2, odd)]):
        rlx.run("toy.yaml", [f"seed={seed}", f"agent.slope={slope}", f"agent.note='{note}'"], f"runs/{slope}-{seed}")

    result = toy.command("compare", "runs", "runs/1-0", "--json")
    assert [(group["settings"], group["seeds"], group["metrics"]) for group in json.loads(result.stdout)] == [
        (
            {"agent.slope": slope, "agent.note": note},
            [0, 1],
            {"eval/count/score": {"iqm": 40 * slope, "interval": [40 * slope] * 2, "runs": 2}},
        )
        for slope, note in [(1, "plain"), (2, odd)]
    ]
    assert Path("runs/compare.png").read_bytes().startswith(b"\x89PNG")

    rlx.run("runs/1-0/recipe.yaml", out="again")
    (repeated,) = rlx.compare(["runs/1-0", "runs/1-1", "again"]).scores.values()
    assert repeated["eval/count/score"] == {"iqm": 40, "interval": None, "runs": 3}

    capsys.readouterr()
    report(["runs"], ["*score"], [], Path("curves.svg"), "text")
    printed = capsys.readouterr().out
    assert f"agent.note={odd}" in printed
    assert "80 to 80" in printed
    with pytest.raises(rlx.InputError, match="no run has 'scor'; they have eval/count/score"):
        report(["runs"], ["scor"], [], Path("curves.png"), "text")
    with pytest.raises(rlx.InputError, match="picture format"):
        report(["runs"], [], [], Path("curves.txt"), "text")


def test_a_mistyped_tilde_is_an_ordinary_missing_folder(tmp_path):
    with pytest.raises(rlx.InputError, match="~nobody-here is not a folder"):
        report(["~nobody-here"], [], [], tmp_path / "curves.png", "text")


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("summary.json", ""),
        ("summary.json", "{}"),
        ("recipe.yaml", "a: ["),
        ("recipe.yaml", ""),
        ("metrics.jsonl", "1"),
    ],
)
def test_a_damaged_run_is_named_and_left_out(tmp_path, capsys, file, content):
    for name in ("good", "bad"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "recipe.yaml").write_text("seed: 0")
        (tmp_path / name / "summary.json").write_text('{"status": "finished", "env_steps": 1, "last": {"m": 2}}')
    (tmp_path / "bad" / file).write_text(content)
    report([str(tmp_path)], [], [], tmp_path / "curves.svg", "json")
    printed = capsys.readouterr()
    assert [group["runs"] for group in json.loads(printed.out)] == [[str(tmp_path / "good")]]
    assert str(tmp_path / "bad" / file) in printed.err
    with pytest.raises(rlx.InputError, match=file):
        report([str(tmp_path / "bad")], [], [], tmp_path / "curves.svg", "json")
