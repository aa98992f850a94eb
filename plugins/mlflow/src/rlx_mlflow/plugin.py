"""What this plugin offers."""

from pathlib import Path
from typing import Annotated

import typer

import rlx


@rlx.hookimpl
def rlx_listeners() -> list[rlx.Offer]:
    listener, settings = "rlx_mlflow._listener:MlflowListener", "rlx_mlflow.settings:MlflowSettings"
    return [rlx.Offer("mlflow", listener, "Logs every run to MLflow", settings=settings)]


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command()(ui)
    app.command()(sync)


def ui(
    runs: Annotated[list[Path] | None, typer.Argument(metavar="[RUN...]", help="Runs, or folders of them.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default 5000, or any free port.")] = None,
    uri: Annotated[str | None, typer.Option(help="By default MLFLOW_TRACKING_URI, or runs/mlflow.db.")] = None,
) -> None:
    """Serve the MLflow UI on this project's runs, or on any that you name, to this machine only."""
    from rlx_mlflow._ui import serve

    serve(runs or [], uri, port)


def sync(runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs, or folders of them.")]) -> None:
    """Send MLflow whatever it lacks of these runs: what it missed, lost or deleted."""
    from rlx_mlflow._sender import sync_runs

    sync_runs(runs)
