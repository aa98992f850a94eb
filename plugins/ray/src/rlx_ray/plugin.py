"""What this plugin offers."""

from pathlib import Path
from typing import Annotated

import typer

import rlx


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command()(sweep)


def sweep(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="A path, or the name of a shipped recipe.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=A,B ...]", help="Every combination of the values is run.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder of the runs. By default runs/sweep-NAME.")] = None,
    address: Annotated[
        str | None, typer.Option(help="A Ray cluster's HOST:PORT. By default Ray starts on this machine.")
    ] = None,
    cpus: Annotated[int, typer.Option(min=1, help="CPUs for each run.")] = 1,
    gpus: Annotated[float, typer.Option(min=0, help="GPUs for each run; 0.5 puts two runs on one.")] = 0,
    retries: Annotated[int, typer.Option(min=0, help="How often to resume a run whose worker is lost.")] = 3,
) -> None:
    """Run a grid of settings on Ray. Started again, it does only what is missing."""
    from rlx_ray.sweep import run_sweep

    run_sweep(recipe, overrides or [], out, address, cpus, gpus, retries)
