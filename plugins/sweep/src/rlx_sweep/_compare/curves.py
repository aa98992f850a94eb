"""Learning curves as a picture."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

import rlx
from rlx_sweep._compare.columns import Rule, sources
from rlx_sweep._compare.groups import Group
from rlx_sweep._compare.reading import StoredRun
from rlx_sweep._compare.statistics import band, iqm

Curve = dict[int, float]

_COLUMNS = 3
_POINTS = 200


@rc_context({"text.parse_math": False, "text.usetex": False})  # A dollar sign in a name is not mathematics.
def draw(groups: Sequence[Group], names: Sequence[str], rules: Sequence[Rule]) -> Figure:
    """One panel per column of the table: each group's interquartile mean, shaded by its interval."""
    rows = math.ceil(len(names) / _COLUMNS)
    columns = math.ceil(len(names) / rows)
    drawn = [_curves(group.runs, names, rules) for group in groups]
    labels = [f"{group.label} (n={_counts(own)})" for group, own in zip(groups, drawn, strict=True)]
    labels = [textwrap.fill(label, 50 * max(columns, 2) - 25) for label in labels]
    legend_inches = 0.22 * sum(label.count("\n") + 1 for label in labels)
    figure = Figure(figsize=(max(4.2 * columns, 6.4), 3.2 * rows + legend_inches), layout="constrained")
    trained = [run for group in groups for run in group.runs if any(row["step"] for row in run.history)]
    unit = " or ".join(sorted({"env_steps" if run.summary["env_steps"] else "updates" for run in trained}))
    panels = {name: figure.add_subplot(rows, columns, index + 1) for index, name in enumerate(names)}
    for name, panel in panels.items():
        panel.set(title=name, xlabel=unit)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.grid(alpha=0.3)

    keys = []
    for index, (group, own) in enumerate(zip(groups, drawn, strict=True)):
        style: dict[str, Any] = {"color": f"C{index % 10}", "linestyle": ("-", "--", ":", "-.")[index // 10 % 4]}
        keys.append(Line2D([], [], **style))
        for name, curves in own.items():
            panel = panels[name]
            steps, values = _align(curves)
            if steps == [0]:  # Runs that only evaluate are a level for the others to beat.
                panel.axhline(iqm(values)[0], linewidth=1, **style)
            panel.plot(steps, iqm(values), marker="." if len(steps) < 25 else "", **style)
            if steps and 1 < len(curves) <= len(set(group.seeds)):
                panel.fill_between(steps, *band(values), color=style["color"], alpha=0.2, linewidth=0)
    figure.legend(keys, labels, loc="outside lower center", frameon=False)
    return figure


def _curves(runs: Sequence[StoredRun], names: Sequence[str], rules: Sequence[Rule]) -> dict[str, list[Curve]]:
    """For each column, the curves of the runs that have one."""
    found: dict[str, list[Curve]] = {}
    for run in runs:
        for name, metric in sources(run, rules).items():
            curve = {row["step"]: row[metric] for row in run.history if row.get(metric) is not None}
            if curve and name in names:
                found.setdefault(name, []).append(curve)
    return found


def _counts(curves: dict[str, list[Curve]]) -> str:
    counts = sorted(set(map(len, curves.values()))) or [0]
    return str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"


def _align(curves: Sequence[Curve]) -> tuple[list[int], rlx.Array]:
    """Steps that all curves span, and each curve at those steps, in an array of shape (runs, steps)."""
    first, last = max(map(min, curves)), min(map(max, curves))
    steps = sorted({step for curve in curves for step in curve if first <= step <= last})
    steps = steps[:: -(len(steps) // _POINTS + 1)][::-1]  # Thinned from the end, which the table shows.
    return steps, np.array([np.interp(steps, list(curve), list(curve.values())) for curve in curves])
