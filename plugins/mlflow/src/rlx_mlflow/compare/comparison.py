"""From run folders to a table with a row for each group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import typer
from matplotlib.figure import Figure

import rlx
from rlx_mlflow.compare import columns, curves, formats, statistics
from rlx_mlflow.compare.groups import Group, differing_settings, group_runs, keys_in
from rlx_mlflow.compare.reading import StoredRun, read_runs
from rlx_mlflow.compare.statistics import Score

MEAN = "mean"
_KEYS_SHOWN = 5


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `rlx.Comparison` describes."""

    groups: Sequence[Group]
    rules: Sequence[columns.Rule]
    table: formats.Table
    panels: Sequence[str]
    """The columns, without the mean."""

    @property
    def scores(self) -> dict[str, dict[str, dict[str, Any]]]:
        return {label: {name: score.as_json() for name, score in row.items()} for label, row in self.table.rows}

    def to_csv(self) -> str:
        return formats.to_csv(self.table)

    def to_markdown(self) -> str:
        return formats.to_markdown(self.table)

    def to_latex(self) -> str:
        return formats.to_latex(self.table)

    def figure(self) -> Figure:
        return curves.draw(self.groups, self.panels, self.rules)

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        return formats.to_html(self.table)


def compare(
    paths: Sequence[tuple[str | None, Path]], metrics: Sequence[str], wanted: Sequence[str], only_shared: bool = True
) -> Comparison:
    """Notices go to standard error. Without `only_shared`, the default is every metric that any group has."""
    named = read_runs(paths)
    runs = [run for _, run in named]
    if not columns.metrics_of(runs):
        raise rlx.InputError("these runs have logged no metrics yet")
    rules = columns.read_rules(metrics, runs)
    groups = group_runs(named, across=[key for rule in rules for key in keys_in(rule.column or "")])
    notices: list[str] = []
    if not rules:
        names = columns.default_metrics(runs)
        if only_shared and not set(wanted) - {MEAN}:
            names, notices = columns.shared_metrics(groups, names)
        rules = [columns.Rule(name) for name in names]

    known = list(dict.fromkeys(name for rule in rules for run in runs for name in rule.columns(run)))
    chosen = _choose(known, wanted)
    panels = [name for name in chosen if name in known]
    rows = []
    for group in groups:
        values = np.array([_last_values(run, rules, panels) for run in group.runs])
        scores = {name: _score(group, values[:, [panels.index(name)]] if name in panels else values) for name in chosen}
        rows.append((group.label, {name: score for name, score in scores.items() if score}))
        notices += _doubts(group, values)
    for notice in dict.fromkeys(notices):
        typer.echo(notice, err=True)
    return Comparison(groups, rules, formats.Table(chosen, rows), panels)


def _choose(known: list[str], wanted: Sequence[str]) -> list[str]:
    for name in wanted:
        if name not in (*known, MEAN):
            raise rlx.InputError(f"--columns: there is no column {name!r}; there are {', '.join([*known, MEAN])}")
    return list(dict.fromkeys(wanted if set(wanted) & set(known) else [*known, *wanted]))


def _last_values(run: StoredRun, rules: Sequence[columns.Rule], names: Sequence[str]) -> list[float]:
    sources = columns.sources(run, rules)
    values: list[Any] = [run.summary["last"][sources[name]] if name in sources else None for name in names]
    return [value if curves.is_finite(value) else np.nan for value in values]


def _score(group: Group, values: rlx.Array) -> Score | None:
    """None if a column is empty: a mean over the easier tasks alone would flatter."""
    if not np.isfinite(values).any(axis=0).all():
        return None
    score, seeds = statistics.score(values), np.array(group.seeds)
    is_repeated = any(len(set(seeds[present])) < present.sum() for present in np.isfinite(values).T)
    return replace(score, interval=None) if is_repeated else score


def _doubts(group: Group, values: rlx.Array) -> list[str]:
    """Where the runs behind one cell are not simply several seeds of one experiment."""
    doubts = []
    for present in np.unique(np.isfinite(values), axis=1).T:
        runs = [run for run, is_present in zip(group.runs, present, strict=True) if is_present]
        if keys := differing_settings(runs):
            more = f" and {len(keys) - _KEYS_SHOWN} more" if len(keys) > _KEYS_SHOWN else ""
            doubts.append(f"{group.label}: runs that differ in {', '.join(keys[:_KEYS_SHOWN])}{more} count as seeds.")
        if len({run.recipe["seed"] for run in runs}) < len(runs):
            doubts.append(f"{group.label}: a seed is repeated, so there is no interval.")
    if not np.isfinite(values).any():
        doubts.append(f"{group.label}: no run has a value for these columns.")
    return doubts
