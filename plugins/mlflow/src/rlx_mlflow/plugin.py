"""What this plugin offers."""

from pathlib import Path
from typing import Annotated

import typer

import rlx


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
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders of them.")],
    metric: Annotated[
        list[str] | None, typer.Option(help="A name or glob; may be repeated. By default eval/*.")
    ] = None,
    plot: Annotated[Path, typer.Option(help="Where to draw the learning curves.")] = Path("runs/compare.png"),
    as_json: Annotated[bool, typer.Option("--json", help="Print the groups as JSON.")] = False,
) -> None:
    """Group runs over seeds, and show their settings, scores and learning curves."""
    from rlx_mlflow.compare.report import report

    report(runs, metric or [], plot, as_json)


def sync(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders of them.")],
) -> None:
    """Send MLflow whatever it lacks of these runs: what it missed, lost or deleted."""
    from rlx_mlflow.sync import sync_runs

    sync_runs(runs)
