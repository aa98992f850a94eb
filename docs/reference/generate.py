"""Writes the references and the index of components from the code. `make reference` runs it."""

import ast
import dataclasses
import importlib
import inspect
import itertools
import json
import tomllib
from importlib.metadata import entry_points
from pathlib import Path

import typer

from rlx._cli import build_app
from rlx._recipes.describing import settings_entries
from rlx._recipes.schema import RunSettings, TrainSettings
from rlx._registry import KINDS, Registry

HERE = Path(__file__).resolve().parent
OWN_PACKAGES = {f"rlx-{project.parent.name}" for project in HERE.parents[1].glob("plugins/*/pyproject.toml")}
CORE_MODULES = ["rlx", "rlx.testing"]
NOTE = "Generated from the code by `make reference`; do not edit."


def pages():
    registry = Registry()
    if missing := OWN_PACKAGES - registry.versions.keys() - registry.library_versions.keys():
        raise SystemExit(f"{', '.join(sorted(missing))} must be installed. {' '.join(registry.problems)}")
    if others := registry.versions.keys() - OWN_PACKAGES - {"rlx-core"}:
        raise SystemExit(f"Name the plugins of {', '.join(sorted(others))} in RLX_DISABLE_PLUGINS.")
    return {
        HERE / "commands.md": "\n\n".join(commands_page(registry)) + "\n",
        HERE / "settings.md": "\n\n".join(settings_page(registry)) + "\n",
        HERE / "python.md": "\n\n".join(python_page()) + "\n",
        HERE.parents[1] / "recipes/components.json": json.dumps(component_index(registry), indent=2) + "\n",
    }


def component_index(registry):
    """The folders to install for each component, which the core names when one is missing."""
    return {
        kind: {name: " ".join(sorted(folders_for(entries[0].package))) for name, entries in sorted(offered.items())}
        for kind, offered in registry.entries.items()
    }


def folders_for(package):
    folder = f"plugins/{package.removeprefix('rlx-')}"
    project = tomllib.loads((HERE.parents[1] / folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed = {text.partition("==")[0] for text in project["dependencies"]} & OWN_PACKAGES
    return {f"./{folder}"}.union(*map(folders_for, needed))


def commands_page(registry):
    commands = dict(leaves("rlx", typer.main.get_group(build_app(registry))))
    yield f"# Commands\n\n{NOTE} `rlx COMMAND --help` shows the same."
    yield table(["Command", "Does"], [[link(name), command.help] for name, command in commands.items()])
    for name, command in commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each.param_type_name == "option"]
        usage = " ".join([name, *(each.metavar or each.name.upper() for each in arguments)])
        yield f"## {name}\n\n`{usage}`\n\n{command.help}"
        rows = [[f"`{each.metavar or each.name.upper()}`", "", each.help or ""] for each in arguments]
        yield table(["Argument", "Default", "Meaning"], rows + [option_row(each) for each in options])


def leaves(name, command):
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            yield from leaves(f"{name} {word}", inner)
    else:
        yield name, command


def option_row(option):
    if option.is_flag:
        value, default = "", "on" if option.default else ""
    else:
        value = f" {option.metavar or option.name.upper()}"
        default = "required" if option.required else "" if option.default is None else f"`{option.default}`"
    return [", ".join(f"`{flag}{value}`" for flag in option.opts + option.secondary_opts), default, option.help or ""]


def settings_page(registry):
    entries = {
        kind: {name: each for name, found in offered.items() for each in found if each.package in OWN_PACKAGES}
        for kind, offered in registry.entries.items()
    }
    yield f"# Settings\n\n{NOTE} `rlx describe KIND NAME` shows the same, and [Recipes](../recipes.md) has the syntax."
    index = [[kind, ", ".join(link(f"{kind} {name}", name) for name in entries[kind])] for kind in KINDS]
    yield table(["Kind", "Settings of"], [["core", f"{link('recipe')}, {link('train')}"], *index])
    for title, model in (("recipe", RunSettings), ("train", TrainSettings)):
        yield f"## {title}\n\n{model.__doc__}\n\n{settings_table(settings_entries(model))}"
    for kind in KINDS:
        earlier = {}
        for name, entry in entries[kind].items():
            yield f"## {kind} {name}\n\n{entry.offer.summary}. From `{entry.package}`."
            settings = settings_entries(registry.settings(kind, name))
            yield from without_repeats(settings, earlier)
            earlier[f"{kind} {name}"] = settings


def without_repeats(settings, earlier):
    """A component that has all the keys of an earlier one lists only what it adds or changes."""
    keys = {key for key, *_ in settings}
    shared = {
        title: set(other) & set(settings) for title, other in earlier.items() if {key for key, *_ in other} <= keys
    }
    base = max(shared, key=lambda title: len(shared[title]), default=None)
    if base and len(shared[base]) > 3:
        settings = [each for each in settings if each not in shared[base]]
        yield f"It has the settings of {link(base)}{', with these added or changed:' if settings else '.'}"
    elif not settings:
        yield "It has no settings."
    if settings:
        yield settings_table(settings)


def settings_table(settings):
    rows = [
        [f"`{key}`", f"`{default}`" if default else "", accepted, text] for key, default, accepted, text in settings
    ]
    return table(["Key", "Default", "Accepts", "Meaning"], rows)


def python_page():
    yield f"# Python names\n\n{NOTE} These names are public and are kept in later releases. `help(NAME)` says more."
    yield "A plugin's names are imported from its root, as in `from rlx_fb import FB`. Other plugins have none."
    stubs = sorted(HERE.parents[1].glob("plugins/*/src/*/__init__.pyi"), key=lambda stub: stub.parent.name)
    published = sorted(entry_points(group="rlx.names"), key=lambda point: point.name)
    yield "Plugins also publish these under `rlx.`, as in `rlx.sweep` and `from rlx.agent_tools import Network`:"
    yield table(["Name", "Is"], [[f"`rlx.{each.name}`", f"`{each.value.replace(':', '.')}`"] for each in published])
    modules = [each.module for each in published if not each.attr]
    for title in dict.fromkeys([*CORE_MODULES, *sorted([*modules, *(stub.parent.name for stub in stubs)])]):
        module = importlib.import_module(title)
        # A plugin's `__all__` omits the names that need an extra.
        names = dir(module) if title != "rlx" and "__getattr__" in vars(module) else module.__all__
        yield f"## {title}"
        yield table(["Name", "Is"], [[f"`{name}`", summary(getattr(module, name))] for name in sorted(names)])
        if rows := [row for name in sorted(names) for row in field_rows(name, getattr(module, name))]:
            yield table(["Field", "Is"], rows)


def field_rows(name, value):
    """The docstrings under a dataclass's fields. Python discards them, so `help` cannot show them."""
    if not (inspect.isclass(value) and dataclasses.is_dataclass(value)):
        return
    for field, below in itertools.pairwise(ast.parse(inspect.getsource(value)).body[0].body):
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
            yield [f"`{name}.{field.target.id}`", below.value.value]


def summary(value):
    """The first paragraph of a docstring. Constants and type aliases have none of their own."""
    is_documented = inspect.isclass(value) or inspect.isfunction(value) or inspect.ismodule(value)
    is_ours = getattr(value, "__module__", getattr(value, "__name__", "")).startswith("rlx")
    text = (value.__doc__ or "").strip().partition("\n\n")[0] if is_documented and is_ours else ""
    return f"{text} It has `{'`, `'.join(value.__all__)}`." if inspect.ismodule(value) else text


def link(title, text=None):
    return f"[`{text or title}`](#{title.replace(' ', '-')})"


def table(header, rows):
    lines = [" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in [header, *rows]]
    return "\n".join([f"| {lines[0]} |", "|---" * len(header) + "|", *(f"| {line} |" for line in lines[1:])])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
