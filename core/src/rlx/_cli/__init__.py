"""The `rlx` program. Commands import their work only when they run, so that help and listings answer at once."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from rlx._cli import inspecting, new_plugin, training
from rlx._errors import InputError, RunError
from rlx._messages import cause
from rlx._recipes.secrets import without_credentials
from rlx._registry import Registry


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0 for success, 2 for a mistake in the input and 1 for a failure during the work."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        # A name that the terminal's encoding lacks must not fail a command whose work is done.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        registry = Registry()
        app = build_app(registry)
        if list(sys.argv[1:] if arguments is None else arguments) == ["list"]:
            # Typer imports pydantic to convert even the default of a flag, which doubles this command's time.
            inspecting.print_installed(registry, as_json=False)
            sys.exit(0)
        app(args=arguments, prog_name="rlx")
    except (InputError, RunError) as error:
        print(f"error: {without_credentials(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def build_app(registry: Registry) -> typer.Typer:
    """The core's commands and those of the plugins."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "obj": registry, "max_content_width": 120},
    )
    app.callback()(_options)
    app.command("run")(training.run)
    app.command("resume")(training.resume)
    app.command("check")(training.check)
    app.command("eval")(training.evaluate)
    app.command("list")(inspecting.list_installed)
    app.command("describe")(inspecting.describe)
    app.command("new-plugin")(new_plugin.new_plugin)
    _add_plugin_commands(app, registry)
    return app


def _show_version(context: typer.Context, is_wanted: bool) -> None:
    if is_wanted:
        print(f"rlx {context.obj.versions['rlx-core']}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """An experiment platform for robot reinforcement learning. Start with `rlx list`, then `rlx run RECIPE`."""


def _add_plugin_commands(app: typer.Typer, registry: Registry) -> None:
    owners = dict.fromkeys(_command_names(app), "rlx-core")
    for package, hook in registry.command_hooks:
        offered = typer.Typer(add_completion=False, rich_markup_mode=None)
        try:
            hook(app=offered)
            names = _command_names(offered)
        except Exception as error:
            registry.broken.append(f"The commands of the plugin {package} could not be loaded: {cause(error)}.")
            continue
        if taken := [name for name in names if name in owners]:
            clash = f"The command {taken[0]!r} is offered by both {owners[taken[0]]} and {package}"
            registry.broken.append(f"{clash}, so the commands of {package} are left out.")
            continue
        owners |= dict.fromkeys(names, package)
        app.registered_commands += offered.registered_commands
        app.registered_groups += offered.registered_groups


def _command_names(app: typer.Typer) -> list[str]:
    """Building the commands also finds signatures that Typer cannot handle."""
    return list(typer.main.get_group(app).commands)
