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
from rlx_mlflow.compare.groups import Group
from rlx_mlflow.compare.statistics import align, estimate

_COLUMNS = 3
_COLOURS = 10
_DASHES: tuple[Literal["-", "--", ":", "-."], ...] = ("-", "--", ":", "-.")


def check_format(file: Path) -> None:
    if file.suffix.lower().removeprefix(".") not in FigureCanvasBase.get_supported_filetypes():
        raise rlx.InputError(f"--plot: {file} must end in a picture format such as .png, .svg or .pdf")


@rc_context({"text.parse_math": False, "text.usetex": False})  # A dollar sign in a name is not mathematics.
def draw(groups: Sequence[Group], metrics: Sequence[str]) -> Figure:
    """One panel per metric: each group's interquartile mean, shaded by its interval."""
    columns = min(len(metrics), _COLUMNS)
    rows = math.ceil(len(metrics) / columns)
    labels = [textwrap.fill(f"{group.label} (n={len(group.runs)})", 50 * max(columns, 2) - 25) for group in groups]
    legend_inches = 0.22 * sum(label.count("\n") + 1 for label in labels)
    figure = Figure(figsize=(max(4.2 * columns, 6.4), 3.2 * rows + legend_inches), layout="constrained")
    offline = all(not run.summary["env_steps"] for group in groups for run in group.runs)
    panels = {metric: figure.add_subplot(rows, columns, index + 1) for index, metric in enumerate(metrics)}
    for metric, panel in panels.items():
        panel.set(title=metric, xlabel="updates" if offline else "env_steps")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.grid(alpha=0.3)

    keys = []
    for index, group in enumerate(groups):
        colour, dashes = f"C{index % _COLOURS}", _DASHES[index // _COLOURS % len(_DASHES)]
        keys.append(Line2D([], [], color=colour, linestyle=dashes))
        histories = [run.history() for run in group.runs]
        for metric, panel in panels.items():
            curves = [{row["step"]: row[metric] for row in rows_ if is_finite(row.get(metric))} for rows_ in histories]
            if not any(curves):
                continue
            steps, values = align([curve for curve in curves if curve])
            if not len(steps):
                continue
            curve = estimate(values)
            panel.plot(steps, curve.iqm, color=colour, linestyle=dashes, marker="." if len(steps) < 25 else "")
            if curve.low is not None and curve.high is not None:
                panel.fill_between(steps, curve.low, curve.high, color=colour, alpha=0.2, linewidth=0)
    figure.legend(keys, labels, loc="outside lower center", frameon=False)
    return figure


def is_finite(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
