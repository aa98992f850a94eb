"""Writes a new plugin from the templates: one component, with its packaging, its tests and a recipe."""

import importlib
import inspect
import os
import re
import shutil
import textwrap
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from pprint import pformat
from string import Template
from typing import Any

import yaml

import rlx
from rlx import testing

_TEMPLATES = Path(__file__).with_name("templates")
_STARTS = yaml.safe_load((_TEMPLATES / "starts.yaml").read_text(encoding="utf-8"))


def write_plugin(folder: Path, example: str, base: str | None) -> dict[str, str]:
    """Returns the names that it gave. If it fails, nothing is left behind."""
    option, key = ("--from", base) if base else ("--kind", example)
    if key not in (starts := _STARTS[option]):
        raise rlx.InputError(f"{option}: there is no {key!r} to start from. {rlx.suggestion(key, starts)}")
    start = starts[key]
    names = _names(folder, "env" if example == "team" else example, example)
    names |= _variant(base, start) if base else {"summary": start["summary"]}
    kind, name, module = names["kind"], names["name"], names["module"]
    attributes = start.get("test", {}) | {kind: {"type": name, **start.get("settings", {})}}
    lines = (f"{key} = {pformat(value, width=100, sort_dicts=False)}" for key, value in attributes.items())
    names["attributes"] = textwrap.indent("\n".join(lines).replace("\n ", "\n     "), "    ").replace("'", '"')

    def filled(template: str) -> str:
        return Template((_TEMPLATES / f"{template}.in").read_text(encoding="utf-8")).substitute(names)

    files = {
        "pyproject.toml": filled("pyproject.toml"),
        "README.md": filled("README.md"),
        "recipe.yaml": filled("variant_recipe.yaml" if base else start.get("recipe", "recipe.yaml")),
        ".gitignore": "__pycache__/\ndist/\nruns/\n",
        f"src/{module}/__init__.py": f'"""A plugin for rlx that offers the {kind} `{name}`."""\n',
        f"src/{module}/plugin.py": filled("plugin.py"),
        f"src/{module}/{kind}.py": filled("variant.py")
        if base
        else _example(example).replace("Example", names["stem"]),
        f"tests/test_{name}_contract.py": filled("test.py"),
    }
    _write(folder, files)
    return names


def _names(folder: Path, kind: str, example: str) -> dict[str, str]:
    name = folder.name.lower().replace("-", "_").removeprefix("rlx_")
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or len(name) > 40:
        raise rlx.InputError(
            f"{folder.name or str(folder)!r} cannot name a plugin: use at most 40 letters and digits, a letter first, "
            "with - or _ between words, as in my-robot"
        )
    package, module, stem = f"rlx-{name.replace('_', '-')}", f"rlx_{name}", name.title().replace("_", "")
    if name == "core" or getattr(find_spec(module), "origin", None):
        raise rlx.InputError(f"there is a package {package} already; choose another name")
    if name in rlx.offers(kind):
        raise rlx.InputError(f"a plugin offers the {kind} {name!r} already; choose another name")
    partners = {each: f"rlx.testing:Example{each.title()}" for each in ("env", "agent", "buffer", "evaluator")}
    core_version = ".".join(version("rlx-core").split(".")[:2])
    names = {"name": name, "package": package, "module": module, "stem": stem, "class_name": stem + example.title()}
    return partners | names | {kind: name, "kind": kind, "Kind": kind.title(), "core_version": core_version}


def _example(example: str) -> str:
    """The source of a small component that works."""
    if example == "team":
        return Path(__file__).with_name("_team.py").read_text(encoding="utf-8")
    return Path(inspect.getfile(getattr(testing, f"Example{example.title()}"))).read_text(encoding="utf-8")


def _variant(base: str, start: dict[str, Any]) -> dict[str, str]:
    if base not in rlx.offers("agent"):
        raise rlx.InputError(f"--from: the plugin with the agent {base} is not installed")
    agent = rlx.import_code(rlx.offers("agent")[base].target)
    root = agent.__module__.partition(".")[0]
    methods = [name for name, _ in inspect.getmembers(agent, inspect.isroutine) if not name.startswith("_")]
    return {
        "summary": f"A variant of {base}",
        "base_name": base,
        "base_class": agent.__name__,
        "base_module": root if hasattr(importlib.import_module(root), agent.__name__) else agent.__module__,
        "base_recipe": start["extends"],
        "methods": textwrap.indent(textwrap.fill(", ".join(methods), 112), "    "),
    }


def _write(folder: Path, files: dict[str, str]) -> None:
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        reason = "it exists already" if os.path.lexists(folder) else error.strerror
        raise rlx.InputError(f"cannot make the folder {folder}: {reason}") from None
    try:
        for place, content in files.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            (folder / place).write_text(content, encoding="utf-8")
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise rlx.InputError(f"cannot write to {folder}: {error.strerror}") from None
