"""Tables for a paper, from run folders whose numbers are written here."""

import csv
import html
import io
import itertools
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from markdown_it import MarkdownIt

import rlx
from tests.core.helpers import command

TASKS = ("stand", "walk", "run", "spin")
GROUPS = {"FB": "fb", "SAC": "sac", "Random": "random"}
MAPPING = ["*=eval/rewards/return/*", "{env.task}=eval/returns/return"]
COLUMNS = [*TASKS, "mean"]
PAPER = ["compare", "FB=fb", "SAC=sac", "Random=random", "--metric", MAPPING[0], "--metric", MAPPING[1]]
PAPER += ["--columns", ",".join(COLUMNS)]


def store(folder, last, seed=0, status="finished", steps=100, **recipe):
    folder = Path(folder)
    folder.mkdir(parents=True)
    (folder / "recipe.yaml").write_text(yaml.safe_dump({"seed": seed, **recipe}))
    (folder / "summary.json").write_text(json.dumps({"status": status, "env_steps": steps, "last": last}))
    rows = {0: dict.fromkeys(last, 0), steps: last}
    (folder / "metrics.jsonl").write_text("\n".join(json.dumps({"step": at, **row}) for at, row in rows.items()))


def prompted(*returns):
    each = {f"eval/rewards/return/{task}": value for task, value in zip(TASKS, returns, strict=True)}
    return {"eval/rewards/return": np.mean(returns), "eval/rewards/return_low": 0, **each}


def trained(folder, task, value, seed=0):
    last = {"eval/returns/return": value, "eval/returns/length": 1000}
    store(folder, last, seed, agent={"type": "sac"}, env={"task": task})


@pytest.fixture(autouse=True)
def _runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fb = {"agent": {"type": "fb"}, "env": {"task": None}}
    store("fb/0", prompted(900, 800, 300, 400), **fb)
    store("fb/1", prompted(940, 700, 340, 820), seed=1, **fb)
    for task, value in zip(TASKS, (980, 960, 500, 992), strict=True):
        trained(f"sac/{task}", task, value)
    store("random", prompted(140, 30, 24, 6), steps=0, agent={"type": "random"}, env={"task": None})


def test_the_table_of_a_paper(capsys):
    result = command(capsys, *PAPER, "--format", "markdown")
    assert result.out.splitlines()[:5] == [
        "| group  | stand                | walk                 | run                  | spin                 | mean                 |",  # noqa: E501
        "| ------ | -------------------- | -------------------- | -------------------- | -------------------- | -------------------- |",  # noqa: E501
        "| FB     | 920 [900, 940] (n=2) | 750 [700, 800] (n=2) | 320 [300, 340] (n=2) | 610 [400, 820] (n=2) | 650 [600, 700] (n=2) |",  # noqa: E501
        "| SAC    | 980 (n=1)            | 960 (n=1)            | 500 (n=1)            | 992 (n=1)            | 858 (n=1+1+1+1)      |",  # noqa: E501
        "| Random | 140 (n=1)            | 30 (n=1)             | 24 (n=1)             | 6 (n=1)              | 50 (n=1)             |",  # noqa: E501
    ]
    assert (result.status, result.err) == (0, "Learning curves: runs/compare.png\n")
    assert rlx.compare(GROUPS, MAPPING, COLUMNS).to_markdown() == result.out


def test_csv_and_latex_hold_the_same_numbers():
    table = rlx.compare(GROUPS, MAPPING, ["run", "walk", "mean"])
    assert table.to_csv().splitlines()[1:3] == [
        "FB,320.0,300.0,340.0,2,750.0,700.0,800.0,2,535.0,520.0,550.0,2",
        "SAC,500.0,,,1,960.0,,,1,730.0,,,2",
    ]
    assert table.to_csv().startswith("group,run iqm,run low,run high,run runs,walk iqm,")
    assert table.to_latex().splitlines()[1:7] == [
        r"\begin{tabular}{lccc}",
        r"\hline",
        r"group & run & walk & mean \\",
        r"\hline",
        r"FB & $320$ $[300, 340]$ $(n=2)$ & $750$ $[700, 800]$ $(n=2)$ & $535$ $[520, 550]$ $(n=2)$ \\",
        r"SAC & $500$ $(n=1)$ & $960$ $(n=1)$ & $730$ $(n=1+1)$ \\",
    ]


def test_mapped_metrics_share_a_panel():
    figure = rlx.compare(GROUPS, MAPPING, COLUMNS).figure()
    assert [panel.get_title() for panel in figure.axes] == list(TASKS)
    assert [line.get_ydata()[-1] for line in figure.axes[1].lines] == [750, 960, 30, 30]
    assert [text.get_text() for text in figure.legends[0].texts] == ["FB (n=2)", "SAC (n=1)", "Random (n=1)"]


def test_the_mean_resamples_separate_runs_separately():
    walk, run = [1.0, 2.0, 9.0], [10.0, 30.0, 80.0]
    for seed in range(3):
        trained(f"apart/walk-{seed}", "walk", walk[seed], seed)
        trained(f"apart/run-{seed}", "run", run[seed], seed)
    exact = [np.mean(a + b) for a in itertools.product(walk, repeat=3) for b in itertools.product(run, repeat=3)]
    table = rlx.compare({"A": "apart"}, MAPPING[1], "mean")
    low, high = table.scores["A"]["mean"]["interval"]
    assert (table.scores["A"]["mean"]["iqm"], "(n=3+3)" in table.to_markdown()) == (22, True)
    assert np.percentile(exact, 1.5) <= low <= np.percentile(exact, 3.5)
    assert np.percentile(exact, 96.5) <= high <= np.percentile(exact, 98.5)

    store("together/0", {"a": 0, "b": 10})
    store("together/1", {"a": 10, "b": 0}, seed=1)
    assert rlx.compare("together", columns="mean").scores["all runs"]["mean"]["interval"] == [5, 5]


def test_a_row_that_lacks_a_task_has_no_mean():
    shutil.rmtree("sac/run")
    trained("sac/walk-again", "walk", 900, seed=1)
    row = rlx.compare(GROUPS, MAPPING, COLUMNS).scores["SAC"]
    assert list(row) == ["stand", "walk", "spin"]
    assert row["walk"] == {"iqm": 930, "interval": [900, 960], "runs": 2}


def test_without_names_the_key_of_a_column_splits_no_group():
    scores = rlx.compare(["fb", "sac"], MAPPING, ["mean"]).scores
    assert {name: row["mean"]["iqm"] for name, row in scores.items()} == {"agent.type=fb": 650, "agent.type=sac": 858}


def test_names_come_from_recipes_and_paths_may_be_patterns(capsys):
    shutil.copytree("random", "a=b")
    result = command(capsys, "compare", "k=1=a=b", "my {agent.type}=[fs]*", "a=b", "--json", "--plot", "x.svg")
    groups = json.loads(result.out)
    assert [(group.get("name"), len(group["runs"])) for group in groups] == [
        ("k=1", 1),
        ("my fb", 2),
        ("my sac", 4),
        (None, 1),
    ]
    assert "eval/returns/length" in groups[2]["metrics"]
    assert "my sac: runs that differ in env.task count as seeds." in result.err


def test_a_name_does_not_hide_an_unfinished_run():
    store("fb/2", prompted(1, 1, 1, 1), seed=2, status="interrupted", agent={"type": "fb"}, env={"task": None})
    scores = rlx.compare({"FB": "fb"}, "eval/rewards/return").scores
    assert {name: row["eval/rewards/return"]["iqm"] for name, row in scores.items()} == {
        "FB": 650,
        "FB (interrupted)": 1,
    }


def test_runs_from_different_working_folders_are_one_group(capsys):
    for seed, place in enumerate(("here", "there")):
        store(f"{place}/run", {"m": seed}, seed, python_path=[f"/{place}"])
    assert rlx.compare(["here", "there"]).scores == {"all runs": {"m": {"iqm": 0.5, "interval": [0, 1], "runs": 2}}}
    assert "differ in python_path" in capsys.readouterr().err


def test_by_default_it_shows_what_groups_share_or_says_how_to_map(capsys):
    store("more", {"eval/rewards/return": 1, "eval/goals/distance": 2}, agent={"type": "more"})
    assert list(rlx.compare({"A": "fb", "B": "more"}).scores["B"]) == ["eval/rewards/return"]
    assert "--metric 'eval/*' shows all" in capsys.readouterr().err

    groups = {"FB": "fb", "SAC": "sac/walk"}
    assert [list(row) for row in rlx.compare(groups).scores.values()] == [
        ["eval/rewards/return"],
        ["eval/returns/return"],
    ]
    advice = re.findall(r"--metric=(score=\S+)", capsys.readouterr().err)
    assert [row["score"]["iqm"] for row in rlx.compare(groups, advice).scores.values()] == [650, 960]


def test_names_stay_text():
    name = "=1+1 | *a* _b_ c_d `e` [f](g) <b> &amp; $h$ 5% #{i}~^\\ --\nj"
    table = rlx.compare({name: "random"}, "@a_b=eval/rewards/return")
    head, row = csv.reader(io.StringIO(table.to_csv()))
    assert (head[1], row[0]) == ("'@a_b iqm", f"'{name}")
    shown = html.escape(name.replace("\n", " "))
    assert f"<td>{shown}</td>" in MarkdownIt("commonmark").enable("table").render(table.to_markdown())
    assert f"<tr><th>{shown}</th><td>50.0 (n=1)</td></tr>" in table._repr_html_()
    assert table.to_latex().splitlines()[5] == (
        r"=1+1 \textbar{} {*}a{*} \_b\_ c\_d `e` {[}f](g) \textless{}b\textgreater{} \&amp; \$h\$ 5\% \#\{i\}"
        r"\textasciitilde{}\textasciicircum{}\textbackslash{} -{}- j & $50.0$ $(n=1)$ \\"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["FB=nowhere"], "nowhere is not a folder"),
        (["FB="], "FB= is not a folder"),
        (["fb", "--metric", "a=eval/typo"], "no run has 'eval/typo'"),
        (["fb", "--metric", "=eval/rewards/return"], "needs a name"),
        (["fb", "--metric", "a=eval/rewards/*"], "has both eval/rewards/return and"),
        (["fb", "--metric", "*=eval/*/return/*"], "exactly one *"),
        (["sac", "--metric", "{env.tsak}=eval/returns/return"], "a value for env.tsak"),
        (["fb", "--metric", MAPPING[0], "--columns", "flip"], "no column 'flip'; there are stand, walk, run, spin"),
        (["fb", "--plot", "curves.txt"], "picture format"),
        (["~nobody-here"], "~nobody-here is not a folder"),
        (["fb", "--json", "--format", "csv"], "not both"),
    ],
)
def test_mistakes_are_refused(capsys, arguments, message):
    result = command(capsys, "compare", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
