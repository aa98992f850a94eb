"""Prints the comparison."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import typer
from rich.console import Console
from rich.table import Column, Table

import rlx
from rlx_sweep._compare.comparison import Comparison, tabulate
from rlx_sweep._compare.reading import name_and_path
from rlx_sweep._runs import as_text


def report(arguments: Sequence[str], metrics: Sequence[str], columns: Sequence[str], plot: Path, form: str) -> None:
    """`form` is `json`, or a value of `--format`."""
    # A program picks what it needs from the JSON, so that keeps every metric.
    comparison = tabulate(list(map(name_and_path, arguments)), metrics, columns, only_shared=form != "json")
    figure, plot = comparison.figure(), Path(os.path.expanduser(plot))
    if plot.suffix.lower().removeprefix(".") not in figure.canvas.get_supported_filetypes():
        raise rlx.InputError(f"--plot: {plot} must end in a picture format such as .png, .svg or .pdf")
    try:
        plot.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(plot, dpi=110)
    except OSError as error:
        raise rlx.InputError(f"--plot: cannot write {plot}: {error.strerror}") from error

    if form == "json":
        _print_json(comparison)
    elif form == "text":
        _print_tables(comparison)
    else:
        typer.echo(getattr(comparison, f"to_{form}")(), nl=False)
    typer.echo(f"Learning curves: {plot}", err=form != "text")


def _print_json(comparison: Comparison) -> None:
    entries = [
        {
            **({"name": group.name} if group.name else {}),
            "settings": group.differences,
            "seeds": group.seeds,
            "runs": [str(run.folder) for run in group.runs],
            "metrics": {name: score.as_json() for name, score in scores.items()},
        }
        for group, (_, scores) in zip(comparison.groups, comparison.rows, strict=True)
    ]
    typer.echo(json.dumps(entries, indent=2))


def _print_tables(comparison: Comparison) -> None:
    """The groups, then their scores. Rows go down the page, which has no limit, and not across it."""
    legend, results = _table("group", "seeds"), _table("last value of", "group", "IQM", "95% interval", "runs")
    for group in comparison.groups:
        differences = [f"  {key}={as_text(value)}" for key, value in group.differences.items() if group.name]
        legend.add_row("\n".join([group.label, *differences]), ", ".join(map(str, group.seeds)))
    for column in comparison.columns:
        for index, (label, score) in enumerate((label, own[column]) for label, own in comparison.rows if column in own):
            interval = "{:.4g} to {:.4g}".format(*score.interval) if score.interval else "-"
            results.add_row("" if index else column, label, f"{score.iqm:.4g}", interval, score.counted)
    Console(highlight=False, markup=False, emoji=False).print(legend, "", results, "")


def _table(*headings: str) -> Table:
    return Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
