"""What this plugin offers."""

import typer

import rlx
from rlx_export._command import export
from rlx_export._sim2sim.command import sim2sim


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command("export")(export)
    app.command("sim2sim")(sim2sim)
