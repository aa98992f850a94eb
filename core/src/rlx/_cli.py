"""The `rlx` program. Commands import their work only when they run, so that help and listings answer at once."""

import io
import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Annotated

import typer
from typer import Argument, Option

import rlx
from rlx._errors import InputError, RunError, cause, notify, suggestion
from rlx._registry import KINDS, Registry, installed
from rlx._shipped import shipped_recipes

RecipeName = Annotated[str, Argument(metavar="RECIPE", help="A YAML file, or the name of a shipped recipe.")]
RunName = Annotated[str, Argument(metavar="RUN", help="The folder of a run, or the name of a shipped one.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, as in seed=1.")]
TrustCode = Annotated[bool, Option("--trust-code", help="Import the code that the stored recipe names as module:name.")]
AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]
RunOut = Annotated[str | None, Option(metavar="DIR", help="The run folder; by default a new one under runs/.")]
EvalOut = Annotated[str | None, Option(metavar="DIR", help="Where tables and videos go; by default RUN/eval.")]
Picture = Annotated[str | None, Option(metavar="FILE.png", help="Save a picture of the env.")]
Kind = Annotated[str, Argument(metavar="KIND", help=f"One of {', '.join(KINDS)}; or train, with no name.")]
Name = Annotated[str, Argument(metavar="NAME", help="As `rlx list` shows it, or module:Class.")]


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0 for success, 2 for a mistake in the input and 1 for a failure during the work."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not fail a command whose work is done.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app = build_app(installed())
        if list(sys.argv[1:] if arguments is None else arguments) == ["list"]:
            # Typer imports pydantic to convert even the default of a flag, which doubles this command's time.
            list_installed()
            sys.exit(0)
        app(args=arguments, prog_name="rlx")
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def build_app(registry: Registry) -> typer.Typer:
    """The core's commands and those of the plugins."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})(_options)
    own = {"run": run, "resume": resume, "check": check, "eval": evaluate, "list": list_installed, "describe": describe}
    for name, command in own.items():
        app.command(name)(command)  # type: ignore[type-var]
    owners = dict.fromkeys(own, "rlx-core")
    for hook in registry.hook.rlx_commands.get_hookimpls():
        package, offered = registry.packages[hook.plugin], typer.Typer(add_completion=False, rich_markup_mode=None)
        try:
            hook.function(offered)
            names = typer.main.get_group(offered).commands  # This also finds signatures that Typer cannot handle.
            if taken := [name for name in names if name in owners]:
                raise InputError(f"{taken[0]!r} is offered by both {owners[taken[0]]} and {package}")
        except Exception as error:
            registry.broken.append(f"The commands of the plugin {package} could not be loaded: {cause(error)}.")
        else:
            owners |= dict.fromkeys(names, package)
            app.registered_commands += offered.registered_commands
            app.registered_groups += offered.registered_groups
    return app


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"rlx {installed().versions['rlx-core']}")
        raise typer.Exit


def _options(_: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False) -> None:
    """An experiment platform for robot reinforcement learning. Start with `rlx list`, then `rlx run RECIPE`."""


def run(recipe: RecipeName, overrides: Overrides = None, out: RunOut = None) -> None:
    """Train a recipe."""
    rlx.run(recipe, overrides or (), out)


def resume(run: RunName, overrides: Overrides = None, trust_code: TrustCode = False) -> None:
    """Go on from a run's last checkpoint or from an earlier one, or extend a finished run."""
    rlx.resume(run, overrides or (), trust_code=trust_code)


def check(recipe: RecipeName, overrides: Overrides = None, picture: Picture = None) -> None:
    """Validate a recipe, and show it resolved, with its parameters and memory."""
    from rich.filesize import decimal

    from rlx._yaml import to_yaml

    with redirect_stdout(sys.stderr):
        report = rlx.check(recipe, overrides or (), picture=picture)
    # Recipes are read as UTF-8, so in any other encoding only YAML's own escapes read back.
    print(to_yaml(report.recipe, escape=(sys.stdout.encoding or "utf-8").lower() != "utf-8"))
    # As comments, so that the whole output is a recipe.
    tables = ("Parameters", report.parameters, "{:,}".format), ("Memory", report.memory_bytes, decimal)
    for title, sizes, text in tables:
        print(f"# {title}: {text(sum(sizes.values()))}")
        for name, size in sizes.items():
            print(f"#   {name:<24}{text(size):>14}")
    if report.facts:
        print("# Env", *(f"#   {name:<23} {fact}" for name, fact in report.facts.items()), sep="\n")
    sys.stdout.flush()
    for notice in report.notices:
        notify(notice)


def evaluate(
    run: RunName, overrides: Overrides = None, as_json: AsJson = False, out: EvalOut = None, trust: TrustCode = False
) -> None:
    """Run the evaluators on a saved run, or on one of its checkpoints."""
    from rlx._storage.files import finite

    with redirect_stdout(sys.stderr):
        opened = rlx.load(run, overrides or (), trust_code=trust)
        metrics = opened.evaluate(out or (opened.folder / "eval" if rlx.run_path(run) == run else None))
    lines = (f"{name:<{max(map(len, metrics))}}  {value:.4g}" for name, value in metrics.items())
    print(json.dumps(finite(metrics), indent=2) if as_json else "\n".join(lines))


def list_installed(as_json: AsJson = False) -> None:
    """Show the installed components, by kind and plugin, and the shipped recipes."""
    listing: dict[str, list[dict[str, str]]] = {f"{kind}s": [] for kind in KINDS}
    for kind, offered in installed().entries.items():
        for offer, package in (entry for entries in offered.values() for entry in entries):
            listing[f"{kind}s"].append({"name": offer.name, "plugin": package, "summary": offer.summary})
    if as_json:
        print(json.dumps({**listing, "recipes": list(shipped_recipes()), "problems": installed().problems}, indent=2))
    else:
        for title, rows in listing.items():
            lines = [f"  {row['name']:<20}  {row['plugin']:<14}  {row['summary']}" for row in rows]
            print(title if rows else f"{title}: none installed", *lines, sep="\n")
        print("recipes", *shipped_recipes(), sep="\n  ", flush=True)
    for problem in installed().problems:
        print(f"error: {problem}", file=sys.stderr)


def describe(kind: Kind, name: Name = "") -> None:
    """Show a component's settings, with their types and defaults."""
    from rlx._recipes.describing import settings_text
    from rlx._recipes.schema import TrainSettings

    registry, kind = installed(), kind.lower().removesuffix("s")
    if kind == "train":
        title = f"train: {TrainSettings.__doc__}"
    elif kind not in KINDS:
        raise InputError(f"{kind!r} is not a kind of component. {suggestion(kind, (*KINDS, 'train'))}")
    elif not name:
        raise InputError(f"name the {kind} to describe. {suggestion('', registry.entries[kind])}")
    elif ":" in name:
        sys.path.append("")
        title = f"{kind} {name}"
    else:
        offer, package = registry.entry(kind, name)
        title = f"{kind} {name}, from {package}: {offer.summary}"
    print(f"{title}\n\n{settings_text(TrainSettings if kind == 'train' else registry.settings(kind, name))}")
