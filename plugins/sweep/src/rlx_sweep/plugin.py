"""What this plugin offers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import rlx


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command()(sweep)


@rlx.hookimpl
def rlx_sweep(
    recipe: str | Mapping[str, Any],
    grid: Sequence[str] | Mapping[str, Sequence[Any]],
    out: Path | None,
    address: str | None,
    cpus: int,
    gpus: float,
    retries: int,
) -> "list[rlx.Run]":
    from rlx_sweep.sweep import Workers, run_sweep

    jobs = run_sweep(recipe, grid, out, Workers(address is None, address, cpus, gpus, retries))
    return [rlx.load(job.folder, trust_code=job.is_unchanged()) for job in jobs]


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
    from rlx_sweep.sweep import Workers, run_sweep

    run_sweep(recipe, overrides or [], out, Workers(local, address, cpus, gpus, retries))
