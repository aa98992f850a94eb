"""From run folders to a table with a row for each group."""

import os
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure

import rlx
from rlx_sweep._compare import curves, statistics
from rlx_sweep._compare.columns import Rule, default_metrics, metrics_of, read_rules, shared_scores, sources
from rlx_sweep._compare.formats import Table
from rlx_sweep._compare.groups import KEY, Group, differing_settings, group_runs
from rlx_sweep._compare.reading import StoredRun, read_runs

MEAN = "mean"

Runs: TypeAlias = rlx.Run | str | os.PathLike[str] | Iterable[rlx.Run | str | os.PathLike[str]]


@dataclass(frozen=True, repr=False)
class Comparison(Table):
    """What `rlx.compare` returns: a table with a row for each group of runs. A notebook shows it as one."""

    groups: Sequence[Group]
    rules: Sequence[Rule]
    panels: Sequence[str]

    @property
    def scores(self) -> dict[str, dict[str, dict[str, Any]]]:
        """By group and column: `iqm`, `interval` and the number of `runs`."""
        return {label: {name: score.as_json() for name, score in row.items()} for label, row in self.rows}

    def figure(self) -> Figure:
        """The learning curves, as a Matplotlib figure."""
        return curves.draw(self.groups, self.panels, self.rules)


def compare(runs: Runs | Mapping[str, Runs], metrics: Iterable[str] = (), columns: Iterable[str] = ()) -> Comparison:
    """The table of `rlx compare`, for runs, run folders or folders of them. A mapping gives the groups their names.

    `metrics` is a list of what `--metric` takes, and `columns` a list of the names of the columns to show.
    """
    groups = [(str(name), own) for name, own in runs.items()] if isinstance(runs, Mapping) else [(None, runs)]
    paths = [(name, Path(getattr(run, "folder", run))) for name, own in groups for run in _listed(own)]
    return tabulate(paths, _listed(metrics), _listed(columns))


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, rlx.Run | str | os.PathLike) else list(given)


def tabulate(
    paths: Sequence[tuple[str | None, Path]], metrics: Sequence[str], wanted: Sequence[str], only_shared: bool = True
) -> Comparison:
    """Without `only_shared`, the default is every metric that any group has."""
    named = read_runs(paths)
    runs = [run for _, run in named]
    if not metrics_of(runs):
        raise rlx.InputError("these runs have logged no metrics yet")
    rules = read_rules(metrics, runs)
    groups = group_runs(named, across=[key for rule in rules for key in KEY.findall(rule.column or "")])
    if not rules:
        names = default_metrics(runs)
        rules = list(map(Rule, shared_scores(groups, names) if only_shared and set(wanted) <= {MEAN} else names))

    known = list(dict.fromkeys(name for rule in rules for run in runs for name in rule.columns(run)))
    if unknown := [name for name in wanted if name not in (*known, MEAN)]:
        raise rlx.InputError(f"--columns: there is no column {unknown[0]!r}; there are {', '.join([*known, MEAN])}")
    chosen = list(dict.fromkeys(wanted if set(wanted) & set(known) else [*known, *wanted]))
    panels = [name for name in chosen if name in known]
    rows = []
    for group in groups:
        values = np.array([_last_values(run, rules, panels) for run in group.runs], dtype=float)
        scores = {name: _score(group, values[:, [panels.index(name)]] if name in panels else values) for name in chosen}
        rows.append((group.label, {name: score for name, score in scores.items() if score}))
        for warning in dict.fromkeys(_warnings(group, values)):
            rlx.notify(f"{group.label}: {warning}")
    return Comparison(chosen, rows, groups, rules, panels)


def _last_values(run: StoredRun, rules: Sequence[Rule], names: Sequence[str]) -> list[float | None]:
    metrics = sources(run, rules)
    return [run.summary["last"].get(metrics.get(name)) for name in names]


def _score(group: Group, values: rlx.Array) -> statistics.Score | None:
    """None if a column is empty: a mean over the easier tasks alone would flatter."""
    if not np.isfinite(values).any(axis=0).all():
        return None
    score, seeds = statistics.score(values), np.array(group.seeds)
    is_repeated = any(len(set(seeds[present])) < present.sum() for present in np.isfinite(values).T)
    return replace(score, interval=None) if is_repeated else score


def _warnings(group: Group, values: rlx.Array) -> Iterable[str]:
    """Where the runs behind one cell are not simply several seeds of one experiment."""
    for present in np.unique(np.isfinite(values), axis=1).T:
        runs = [run for run, is_present in zip(group.runs, present, strict=True) if is_present]
        if keys := differing_settings(runs):
            yield f"runs that differ in {textwrap.shorten(', '.join(keys), 150)} count as seeds."
        if len({run.settings["seed"] for run in runs}) < len(runs):
            yield "a seed is repeated, so there is no interval."
    if not np.isfinite(values).any():
        yield "no run has a value for these columns."
