"""The commands `rlx sweep` and `rlx compare`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import rlx


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command()(sweep)
    app.command()(compare)


def sweep(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="A path, or the name of a shipped recipe.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=A,B ...]", help="Every combination of the values is run.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder of the runs. By default runs/sweep-NAME.")] = None,
    local: Annotated[bool, typer.Option("--local", help="Run in processes of this machine, without Ray.")] = False,
    address: Annotated[
        str | None, typer.Option(help="A Ray cluster's HOST:PORT. By default Ray starts on this machine.")
    ] = None,
    cpus: Annotated[int, typer.Option(min=1, help="CPUs for each run.")] = 1,
    gpus: Annotated[float, typer.Option(min=0, help="GPUs for each run; 0.5 puts two runs on one.")] = 0,
    retries: Annotated[int, typer.Option(min=0, help="How often to resume a run whose worker is lost.")] = 3,
) -> None:
    """Run a grid of settings, locally or on Ray. Started again, it does only what is missing."""
    from rlx_sweep._sweep.running import run_sweep

    run_sweep(recipe, overrides or [], out, local, address, cpus, gpus, retries)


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
            "the run's recipe. By default the eval/* scores that groups share.",
        ),
    ] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="The columns to show, in order; mean is the mean of the others.")
    ] = None,
    form: Annotated[
        Literal["text", "markdown", "latex", "csv"], typer.Option("--format", help="How to print the table.")
    ] = "text",
    plot: Annotated[Path, typer.Option(help="Where to draw the learning curves.")] = Path("runs/compare.png"),
    as_json: Annotated[bool, typer.Option("--json", help="Print the groups as JSON.")] = False,
) -> None:
    """Group runs over seeds, and show their settings, scores and learning curves."""
    from rlx_sweep._compare.report import report

    if as_json and form != "text":
        raise rlx.InputError("give --json or --format, not both")
    chosen = [name.strip() for name in columns.split(",")] if columns else []
    report(runs, metric or [], chosen, plot, "json" if as_json else form)
