"""Reads what a comparison needs from run folders, and nothing outside them."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

import rlx
from rlx_mlflow.folders import find_runs


@dataclass(frozen=True)
class StoredRun:
    """A run as it was when it was read, since it may still be training."""

    folder: Path
    recipe: dict[str, Any]
    summary: dict[str, Any]
    history: list[dict[str, Any]]
    inputs: dict[str, dict[str, str]]


def name_and_path(argument: str) -> tuple[str | None, Path]:
    """From `PATH` or `NAME=PATH`. Either part may hold a `=` too, so what exists decides."""
    splits = [(argument[:at], argument[at + 1 :]) for at, char in enumerate(argument) if char == "=" and at]
    readings = [(name, Path(path)) for name, path in [(None, argument), *splits] if path]
    if not readings:
        raise rlx.InputError("an argument is empty; give run folders, or a folder of them")
    return next((reading for reading in readings if _folders(reading[1])), readings[-1])


def read_runs(paths: Sequence[tuple[str | None, Path]]) -> list[tuple[str | None, StoredRun]]:
    """One damaged run is left out with a notice, so that it does not cost the comparison of the others."""
    if not paths:
        raise rlx.InputError("there are no runs to compare")
    runs, faults = [], []
    for name in dict.fromkeys(name for name, _ in paths):
        for folder in find_runs(found for own, path in paths if own == name for found in _folders(path) or [path]):
            try:
                runs.append((name, _load(folder)))
            except rlx.InputError as error:
                faults.append(str(error))
            except OSError as error:
                faults.append(f"cannot read {error.filename}: {error.strerror}")
    if not runs:
        raise rlx.InputError("\n".join(faults))
    for fault in faults:
        typer.echo(f"A run is left out: {fault}", err=True)
    return runs


def _folders(path: Path) -> list[Path]:
    """A shell expands no pattern after `NAME=`."""
    text = os.path.expanduser(path)
    return [
        Path(found) for found in ([text] if os.path.isdir(text) else sorted(glob.glob(text))) if os.path.isdir(found)
    ]


def _load(folder: Path) -> StoredRun:
    run = rlx.load(folder)
    if not isinstance(run.recipe.get("seed"), int):
        raise rlx.InputError(f"{run.folder / 'recipe.yaml'} is damaged: it has no seed")
    summary, history = run.summary, run.history()
    if not ({"status", "env_steps"} <= summary.keys() and isinstance(summary.get("last"), dict)):
        raise rlx.InputError(f"{run.folder / 'summary.json'} is damaged; `rlx resume` writes it anew")
    if not all(isinstance(row, dict) and "step" in row for row in history):
        raise rlx.InputError(f"{run.folder / 'metrics.jsonl'} is damaged: a row has no step")
    return StoredRun(run.folder, run.recipe, summary, history, run.inputs)
