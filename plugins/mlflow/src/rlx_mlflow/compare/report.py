"""Prints the comparison."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

import rlx
from rlx_mlflow.compare import curves
from rlx_mlflow.compare.comparison import Comparison, compare
from rlx_mlflow.compare.reading import name_and_path
from rlx_mlflow.text import as_text


def report(arguments: Sequence[str], metrics: Sequence[str], columns: Sequence[str], plot: Path, form: str) -> None:
    """`form` is `json`, or a value of `--format`."""
    curves.check_format(plot)
    # A program picks what it needs from the JSON, so that keeps the metrics that the groups do not share.
    comparison = compare(list(map(name_and_path, arguments)), metrics, columns, only_shared=form != "json")

    plot = Path(os.path.expanduser(plot))
    try:
        plot.parent.mkdir(parents=True, exist_ok=True)
        comparison.figure().savefig(plot, dpi=110)
    except OSError as error:
        raise rlx.InputError(f"--plot: cannot write {plot}: {error.strerror}") from error

    if form == "json":
        _print_json(comparison)
        return
    if form == "text":
        _print_tables(comparison)
    else:
        writers = {"csv": comparison.to_csv, "markdown": comparison.to_markdown, "latex": comparison.to_latex}
        typer.echo(writers[form](), nl=False)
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
        for group, (_, scores) in zip(comparison.groups, comparison.table.rows, strict=True)
    ]
    typer.echo(json.dumps(entries, indent=2))


def _print_tables(comparison: Comparison) -> None:
    """The groups, then their scores. Rows go down the page, which has no limit, and not across it."""
    console = Console(highlight=False)
    labels = [Text(group.name or str(number)) for number, group in enumerate(comparison.groups, 1)]
    legend = _table("group", "seeds", "settings that differ")
    for label, group in zip(labels, comparison.groups, strict=True):
        differences = "\n".join(f"{key}={as_text(value)}" for key, value in group.differences.items())
        legend.add_row(label, ", ".join(map(str, group.seeds)), Text(differences or "none"))
    console.print(legend, "")

    results = _table("last value of", "group", "IQM", "95% interval", "runs")
    for column in comparison.table.columns:
        name = column
        for label, (_, scores) in zip(labels, comparison.table.rows, strict=True):
            if score := scores.get(column):
                interval = "{:.4g} to {:.4g}".format(*score.interval) if score.interval else "-"
                results.add_row(Text(name), label, f"{score.iqm:.4g}", interval, score.counted)
                name = ""
    console.print(results, "")


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table
