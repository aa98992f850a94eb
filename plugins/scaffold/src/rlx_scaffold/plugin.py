"""The command `rlx new-plugin`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

import rlx


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    app.command("new-plugin")(new_plugin)


def new_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new folder. It also names the component.")],
    kind: Annotated[
        str | None,
        typer.Option(
            "--kind", metavar="KIND", help="env (the default), team, agent, buffer, evaluator or prioritizer."
        ),
    ] = None,
    base: Annotated[
        str | None, typer.Option("--from", metavar="AGENT", help="Start a variant of this shipped agent.")
    ] = None,
) -> None:
    """Write a working plugin to start from, with its tests and a recipe."""
    from rlx_scaffold._writing import write_plugin

    kind = (kind or ("agent" if base else "env")).lower()
    if base and kind != "agent":
        raise rlx.InputError(f"--from starts an agent, so leave out --kind {kind}")
    names = write_plugin(Path(name), kind, base)
    source = Path(name, "src", names["module"], f"{names['kind']}.py")
    steps = [f"cd {shlex.quote(os.path.join('.', name))}", 'pip install -e ".[test]"', "pytest", "rlx run recipe.yaml"]
    print(f"Wrote the package {names['package']}. Its {names['kind']} is in {source}. Next:", *steps, sep="\n  ")
