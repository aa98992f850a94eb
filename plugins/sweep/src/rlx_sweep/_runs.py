"""Finds stored runs, and tells which of their settings make the experiment."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import rlx

SECTIONS = ("env", "agent", "buffers", "evaluators", "prioritizer", "train")


def find_runs(paths: Iterable[Path]) -> list[Path]:
    """The run folders at each path or up to two levels below it, each once."""
    runs: dict[Path, Path] = {}
    for given in paths:
        path = Path(os.path.expanduser(rlx.run_path(given)))
        if not os.path.isdir(path):
            raise rlx.InputError(f"{path} is not a folder; give run folders, or a folder of them")
        if not (found := _runs_under(path, depth=2)):
            raise rlx.InputError(f"{path} holds no run: a run folder has recipe.yaml and summary.json")
        runs |= {folder.resolve(): folder for folder in found}
    return list(runs.values())


def _runs_under(folder: Path, depth: int) -> list[Path]:
    if os.path.isfile(folder / "recipe.yaml") and os.path.isfile(folder / "summary.json"):
        return [folder]
    return [run for child in sorted(folder.glob("*/")) for run in _runs_under(child, depth - 1)] if depth else []


def sweep_of(folder: Path) -> str | None:
    """The name of the sweep that a run's folder is part of, if any."""
    try:
        return str(json.loads((folder.parent / "sweep.json").read_bytes())["name"])
    except (OSError, ValueError, KeyError):
        return None


def listeners(recipe: Mapping[str, Any]) -> list[str]:
    """The sections that say where a run is logged, which is no part of the experiment."""
    return [key for key, value in recipe.items() if isinstance(value, Mapping) and key not in SECTIONS]


def settings_of(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe by dotted keys, without the sections of listeners. Lists stay whole."""
    return _flatten({key: value for key, value in recipe.items() if key not in listeners(recipe)})


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        key = f"{prefix}{name}"
        flat |= _flatten(value, f"{key}.") if isinstance(value, Mapping) and value else {key: value}
    return flat


def as_text(value: Any) -> str:
    """A setting as one would type it in an override."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
