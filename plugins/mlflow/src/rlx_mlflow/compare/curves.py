"""Learning curves as a picture."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from matplotlib import rc_context
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

import rlx
from rlx_mlflow.compare.columns import Rule, sources
from rlx_mlflow.compare.groups import Group
from rlx_mlflow.compare.reading import StoredRun
from rlx_mlflow.compare.statistics import align, estimate

_COLUMNS = 3
_COLOURS = 10
_DASHES: tuple[Literal["-", "--", ":", "-."], ...] = ("-", "--", ":", "-.")


def check_format(file: Path) -> None:
    if file.suffix.lower().removeprefix(".") not in FigureCanvasBase.get_supported_filetypes():
        raise rlx.InputError(f"--plot: {file} must end in a picture format such as .png, .svg or .pdf")


@rc_context({"text.parse_math": False, "text.usetex": False})  # A dollar sign in a name is not mathematics.
def draw(groups: Sequence[Group], names: Sequence[str], rules: Sequence[Rule]) -> Figure:
    """One panel per column of the table: each group's interquartile mean, shaded by its interval."""
    rows = math.ceil(len(names) / _COLUMNS)
    columns = math.ceil(len(names) / rows)
    drawn = [_curves(group.runs, names, rules) for group in groups]
    labels = [
        textwrap.fill(f"{group.label} (n={_counts(own)})", 50 * max(columns, 2) - 25)
        for group, own in zip(groups, drawn, strict=True)
    ]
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
        colour, dashes = f"C{index % _COLOURS}", _DASHES[index // _COLOURS % len(_DASHES)]
        keys.append(Line2D([], [], color=colour, linestyle=dashes))
        for name, curves in own.items():
            panel = panels[name]
            steps, values = align(curves)
            if not len(steps):
                continue
            curve = estimate(values)
            if steps.tolist() == [0]:  # Runs that only evaluate are a level for the others to beat.
                panel.axhline(curve.iqm[0], color=colour, linestyle=dashes, linewidth=1)
            panel.plot(steps, curve.iqm, color=colour, linestyle=dashes, marker="." if len(steps) < 25 else "")
            if curve.low is not None and curve.high is not None and len(curves) <= len(set(group.seeds)):
                panel.fill_between(steps, curve.low, curve.high, color=colour, alpha=0.2, linewidth=0)
    figure.legend(keys, labels, loc="outside lower center", frameon=False)
    return figure


def _curves(
    runs: Sequence[StoredRun], names: Sequence[str], rules: Sequence[Rule]
) -> dict[str, list[dict[int, float]]]:
    """For each column, the curves of the runs that have one."""
    found: dict[str, list[dict[int, float]]] = {}
    for run in runs:
        for name, metric in sources(run, rules).items():
            curve = {row["step"]: row[metric] for row in run.history if is_finite(row.get(metric))}
            if curve and name in names:
                found.setdefault(name, []).append(curve)
    return found


def _counts(curves: dict[str, list[dict[int, float]]]) -> str:
    counts = sorted(set(map(len, curves.values()))) or [0]
    return str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"


def is_finite(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
