"""Prints the comparison."""

import json
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

import rlx
from rlx_mlflow.compare import curves
from rlx_mlflow.compare.groups import Group, group_runs
from rlx_mlflow.compare.statistics import estimate
from rlx_mlflow.folders import find_runs
from rlx_mlflow.text import as_text


def report(paths: Sequence[Path], patterns: Sequence[str], plot: Path, as_json: bool) -> None:
    curves.check_format(plot)
    runs = _readable(find_runs(paths))
    metrics = _choose_metrics(runs, patterns)
    groups = group_runs(runs)
    scores = [{metric: _score(group, metric) for metric in metrics} for group in groups]
    for group in groups:
        if len(set(group.seeds)) < len(group.seeds):
            typer.echo(f"{group.label}: a seed is repeated, so the interval is too narrow.", err=True)

    plot = Path(os.path.expanduser(plot))
    try:
        plot.parent.mkdir(parents=True, exist_ok=True)
        curves.draw(groups, metrics).savefig(plot, dpi=110)
    except OSError as error:
        raise rlx.InputError(f"--plot: cannot write {plot}: {error.strerror}") from error

    if as_json:
        entries = [
            {
                "settings": group.differences,
                "seeds": group.seeds,
                "runs": [str(run.folder) for run in group.runs],
                "metrics": {metric: score for metric, score in own.items() if score},
            }
            for group, own in zip(groups, scores, strict=True)
        ]
        typer.echo(json.dumps(entries, indent=2))
    else:
        _print_tables(groups, metrics, scores)
        typer.echo(f"Learning curves: {plot}")


def _readable(folders: Sequence[Path]) -> list[rlx.Run]:
    """One damaged run is left out with a notice, so that it does not cost the comparison of the others."""
    runs, faults = [], []
    for folder in folders:
        try:
            runs.append(_load(folder))
        except rlx.InputError as error:
            faults.append(str(error))
        except OSError as error:
            faults.append(f"cannot read {error.filename}: {error.strerror}")
    if not runs:
        raise rlx.InputError("\n".join(faults))
    for fault in faults:
        typer.echo(f"A run is left out: {fault}", err=True)
    return runs


def _load(folder: Path) -> rlx.Run:
    run = rlx.load(folder)
    if not isinstance(run.recipe.get("seed"), int):
        raise rlx.InputError(f"{run.folder / 'recipe.yaml'} is damaged: it has no seed")
    summary = run.summary
    if not ({"status", "env_steps"} <= summary.keys() and isinstance(summary.get("last"), dict)):
        raise rlx.InputError(f"{run.folder / 'summary.json'} is damaged; `rlx resume` writes it anew")
    if not all(isinstance(row, dict) and "step" in row for row in run.history()):
        raise rlx.InputError(f"{run.folder / 'metrics.jsonl'} is damaged: a row has no step")
    return run


def _choose_metrics(runs: Sequence[rlx.Run], patterns: Sequence[str]) -> list[str]:
    # An evaluator gives its main metrics first.
    known = list(dict.fromkeys(name for run in runs for name in run.summary["last"]))
    if not known:
        raise rlx.InputError("these runs have logged no metrics yet")
    if not patterns:
        for prefix in ("eval/", "train/"):
            if found := [name for name in known if name.startswith(prefix)]:
                return found
        return known
    chosen = []
    for pattern in patterns:
        found = [pattern] if pattern in known else [name for name in known if fnmatchcase(name, pattern)]
        if not found:
            raise rlx.InputError(f"--metric: no run has {pattern!r}; they have {', '.join(known)}")
        chosen += found
    return list(dict.fromkeys(chosen))


def _score(group: Group, metric: str) -> dict[str, Any] | None:
    """The statistics of each run's last value."""
    values = [run.summary["last"].get(metric) for run in group.runs]
    finite = np.array([value for value in values if curves.is_finite(value)], dtype=float)
    if not len(finite):
        return None
    result = estimate(finite)
    interval = None if result.low is None or result.high is None else [float(result.low), float(result.high)]
    return {"iqm": float(result.iqm), "interval": interval, "runs": len(finite)}


def _print_tables(groups: Sequence[Group], metrics: Sequence[str], scores: Sequence[dict[str, Any]]) -> None:
    """The groups, then their scores. Rows go down the page, which has no limit, and not across it."""
    console = Console(highlight=False)
    legend = _table("group", "seeds", "settings that differ")
    for number, group in enumerate(groups, 1):
        differences = "\n".join(f"{key}={as_text(value)}" for key, value in group.differences.items())
        legend.add_row(str(number), ", ".join(map(str, group.seeds)), Text(differences or "none"))
    console.print(legend, "")

    results = _table("last value of", "group", "IQM", "95% interval", "runs")
    for metric in metrics:
        name = metric
        for number, own in enumerate(scores, 1):
            if score := own[metric]:
                interval = "{:.4g} to {:.4g}".format(*score["interval"]) if score["interval"] else "-"
                results.add_row(Text(name), str(number), f"{score['iqm']:.4g}", interval, str(score["runs"]))
                name = ""
    console.print(results, "")


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table
