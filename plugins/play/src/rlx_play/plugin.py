"""What this plugin offers."""

import os
import signal
from contextlib import closing, suppress
from typing import Annotated

import typer

import rlx
from rlx_play._address import LOOPBACK, USUAL_PORT, require_address


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command()(play)


@rlx.hookimpl
def rlx_next_steps(env_type: type) -> dict[str, str]:
    from rlx_protocols import HasPictures

    return {"play": "try it live, in a browser"} if issubclass(env_type, HasPictures) else {}


def play(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A run, whose new checkpoints are followed, or one checkpoint.")
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, such as the G1's env.randomize=true."),
    ] = None,
    motions: Annotated[
        str | None, typer.Option(metavar="PATH", help="Files whose goals and motions to offer, in place of the run's.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Fixes starts, dynamics and noise.")] = 0,
    host: Annotated[str, typer.Option(help="The address to listen on. There is no authentication.")] = LOOPBACK,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"By default the first free one from {USUAL_PORT}. 0 takes any."),
    ] = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Import the code that the stored recipe names.")
    ] = False,
) -> None:
    """Run a policy in real time, in a browser page where you steer it, prompt it and push it."""
    require_address(host, port)
    # One robot gains nothing from more threads, and a run that is training beside it needs the cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    from rlx_play._policy import Source

    source = Source(run, tuple(overrides or ()), motions=motions, seed=seed, trust_code=trust_code)
    opened = source.open()
    from rlx_play._session import Session

    with closing(Session(source, opened, host, port)) as session, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f"Open {session.address} in a browser. Ctrl-C stops.", flush=True)
        session.run()
