"""What this plugin offers."""

import typer

import rlx


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    pass
