"""What this plugin offers."""

import sys
from typing import Annotated

import typer

import rlx


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command("import")(import_command)


def import_command(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A folder, or a name on Hugging Face: LeCAR-Lab/BFM-Zero.")
    ],
    gains: Annotated[
        str | None,
        typer.Option(
            metavar="hard_waist|soft_waist",
            help="Which published model, and so which PD gains. By default the folder's name tells, or hard_waist.",
        ),
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="The run folder; by default a new one under runs/.")
    ] = None,
) -> None:
    """Make a run of the published BFM-Zero checkpoint, for eval, prompt and export."""
    from rlx_bfm_zero._importing import import_checkpoint

    print("The published weights of BFM-Zero are for non-commercial use only.", file=sys.stderr)
    run = import_checkpoint(source, gains, out)
    print(f"Imported the actor and B, with the gains {run.recipe['env']['gains']}.", file=sys.stderr)
    print(run.folder)
