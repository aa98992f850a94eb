"""What the package `rlx_world` offers.

It stands outside that package, which imports Gymnasium to register its ids and would slow every `rlx` command.
"""

import signal
from contextlib import closing
from typing import Annotated

import typer

import rlx

DEFAULT_HOST, DEFAULT_PORT, DEFAULT_MAX_REQUEST_MIB = "127.0.0.1", 5555, 16
_ENVS = {
    "mujoco": ("Mujoco", "Any MJCF or URDF model, with your own reward"),
    "pendulum": ("Pendulum", "Swing a pendulum up"),
    "double_pendulum": ("DoublePendulum", "Swing a double pendulum up"),
    "cartpole": ("CartPole", "Balance a pole on a cart"),
    "maze": ("Maze", "A point mass with two routes, reward tasks and demonstrations"),
}


@rlx.hookimpl
def rlx_envs() -> list[rlx.Offer]:
    return [
        rlx.Offer(name, f"rlx_world._envs:{stem}Env", summary, f"rlx_world.settings:{stem}Settings")
        for name, (stem, summary) in _ENVS.items()
    ]


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    recipe: Annotated[str, typer.Argument(help="A recipe file or the name of a shipped one. Only its env is used.")],
    overrides: Annotated[list[str] | None, typer.Argument(help="Changes to the recipe, as key=value.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on. There is no authentication.")] = DEFAULT_HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = DEFAULT_PORT,
    max_request_mib: Annotated[
        int, typer.Option(min=1, max=2047, help="Larger requests are dropped.")
    ] = DEFAULT_MAX_REQUEST_MIB,
) -> None:
    """Serve a recipe's env over ZeroMQ, to a trainer in another process, language or machine."""
    from rlx_world._server import Server

    def make_env(seed: int | None) -> "rlx.Env":
        return rlx.make_env(recipe, [*(overrides or []), *([] if seed is None else [f"seed={seed}"])])

    with closing(Server(make_env, host, port, max_request_mib * 2**20)) as server:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: server.stop())
        print(f"Serving on {server.address}", flush=True)
        server.run()


@rlx.hookimpl
def rlx_migrations() -> "list[rlx.Migration]":
    from rlx_world._migration import Format2

    return [Format2()]
