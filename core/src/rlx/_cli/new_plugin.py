"""The command that starts a plugin."""

import os
import shlex
from typing import Annotated

import typer


def new_plugin(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new folder. It also names the component.")],
    kind: Annotated[
        str, typer.Option("--kind", metavar="KIND", help="env, team, agent, buffer, evaluator or prioritizer.")
    ] = "env",
) -> None:
    """Write a working plugin to start from, with its tests and a recipe."""
    from rlx._scaffold import write_plugin

    plugin = write_plugin(name, kind, context.obj)
    print(
        f"Wrote the package {plugin.package}. Its {plugin.kind} is in {plugin.folder / plugin.source_file}. Next:",
        f"cd {shlex.quote(os.path.join('.', plugin.folder))}",
        'pip install -e ".[test]"',
        "pytest",
        "rlx run recipe.yaml",
        sep="\n  ",
    )
