"""The commands that show what is installed."""

import json
import sys
from typing import Annotated

import typer

from rlx._cli.training import AsJson
from rlx._errors import InputError
from rlx._messages import suggestion
from rlx._recipes.shipped import shipped_recipes
from rlx._registry import KINDS, Registry


def list_installed(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the installed components, by kind and plugin, and the shipped recipes."""
    print_installed(context.obj, as_json)


def print_installed(registry: Registry, as_json: bool) -> None:
    listing = {
        f"{kind}s": [
            {"name": name, "plugin": entry.package, "summary": entry.offer.summary}
            for name, entries in offered.items()
            for entry in entries
        ]
        for kind, offered in registry.entries.items()
    }
    recipes = list(shipped_recipes())
    if as_json:
        print(json.dumps({**listing, "recipes": recipes, "problems": registry.problems}, indent=2))
    else:
        rows = [row for rows in listing.values() for row in rows]
        name_width, plugin_width = (max((len(row[key]) for row in rows), default=0) for key in ("name", "plugin"))
        for title, rows in listing.items():
            print(title if rows else f"{title}: none installed")
            for row in rows:
                print(f"  {row['name']:<{name_width}}  {row['plugin']:<{plugin_width}}  {row['summary']}")
        print("recipes", *recipes, sep="\n  ", flush=True)
    for problem in registry.problems:
        print(f"error: {problem}", file=sys.stderr)


def describe(
    context: typer.Context,
    kind: Annotated[str, typer.Argument(metavar="KIND", help=f"One of {', '.join(KINDS)}; or train, with no name.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="As `rlx list` shows it, or module:Class.")] = "",
) -> None:
    """Show a component's settings, with their types and defaults."""
    from rlx._recipes.describing import settings_text
    from rlx._recipes.schema import TrainSettings

    registry: Registry = context.obj
    kind = kind.lower().removesuffix("s")
    if kind == "train":
        print(f"train: {TrainSettings.__doc__}\n\n{settings_text(TrainSettings)}")
        return
    if kind not in KINDS:
        raise InputError(f"{kind!r} is not a kind of component. {suggestion(kind, (*KINDS, 'train'))}")
    if not name:
        raise InputError(f"name the {kind} to describe. {suggestion('', registry.entries[kind])}")
    if ":" in name:
        sys.path.append("")
        title = f"{kind} {name}"
    else:
        entry = registry.entry(kind, name)
        title = f"{kind} {name}, from {entry.package}: {entry.offer.summary}"
    print(f"{title}\n\n{settings_text(registry.settings(kind, name))}")
