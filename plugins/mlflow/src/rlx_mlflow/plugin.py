"""What this plugin offers."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import rlx


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    LATEX = "latex"
    CSV = "csv"


@rlx.hookimpl
def rlx_listeners() -> list[rlx.Offer]:
    return [
        rlx.Offer(
            "mlflow",
            "rlx_mlflow.listener:MlflowListener",
            "Logs every run to MLflow",
            settings="rlx_mlflow.settings:MlflowSettings",
        )
    ]


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command()(ui)
    app.command()(compare)
    app.command()(sync)


@rlx.hookimpl
def rlx_compare(
    runs: Sequence[tuple[str | None, Path]], metrics: Sequence[str], columns: Sequence[str]
) -> rlx.Comparison:
    from rlx_mlflow.compare import comparison

    return comparison.compare(runs, metrics, columns)


def ui(
    runs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[RUN...]", help="Run folders, or folders of them, to show together from any stores."),
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default 5000, or any free port.")] = None,
    uri: Annotated[str | None, typer.Option(help="By default MLFLOW_TRACKING_URI, or runs/mlflow.db.")] = None,
) -> None:
    """Serve the MLflow UI on this project's runs, to this machine only."""
    from rlx_mlflow.ui import serve

    serve(runs or [], uri, port)


def compare(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]RUN...", help="Run folders, or folders of them. Those of one NAME are a group."),
    ],
    metric: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[COLUMN=]METRIC",
            help="A name or glob; may be repeated. In COLUMN, * is what the glob matched, and {env.task} a value of "
            "the run's recipe. By default the eval/* that groups share.",
        ),
    ] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="The columns to show, in order; mean is the mean of the others.")
    ] = None,
    form: Annotated[Format, typer.Option("--format", help="How to print the table.")] = Format.TEXT,
    plot: Annotated[Path, typer.Option(help="Where to draw the learning curves.")] = Path("runs/compare.png"),
    as_json: Annotated[bool, typer.Option("--json", help="Print the groups as JSON.")] = False,
) -> None:
    """Group runs over seeds, and show their settings, scores and learning curves."""
    from rlx_mlflow.compare.report import report

    if as_json and form != Format.TEXT:
        raise rlx.InputError("give --json or --format, not both")
    chosen = [name.strip() for name in columns.split(",")] if columns else []
    report(runs, metric or [], chosen, plot, "json" if as_json else form)


def sync(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders of them.")],
) -> None:
    """Send MLflow whatever it lacks of these runs: what it missed, lost or deleted."""
    from rlx_mlflow.sync import sync_runs

    sync_runs(runs)
