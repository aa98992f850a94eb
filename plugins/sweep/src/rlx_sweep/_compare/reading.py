"""Reads what a comparison needs from run folders, and nothing outside them."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rlx
from rlx_sweep._runs import find_runs, settings_of


@dataclass(frozen=True)
class StoredRun:
    """A run as it was when it was read, since it may still be training."""

    folder: Path
    settings: dict[str, Any]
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
    runs, faults = [], []
    for name in dict.fromkeys(name for name, _ in paths):
        for folder in find_runs(found for own, path in paths if own == name for found in _folders(path) or [path]):
            try:
                runs.append((name, _load(folder)))
            except (rlx.InputError, OSError) as error:
                faults.append(str(error))
    if not runs:
        raise rlx.InputError("\n".join(faults) or "there are no runs to compare")
    for fault in faults:
        rlx.notify(f"a run is left out: {fault}")
    return runs


def _folders(path: Path) -> list[Path]:
    """A shell expands no pattern after `NAME=`."""
    text = os.path.expanduser(rlx.run_path(path))
    return [Path(text)] if os.path.isdir(text) else [Path(found) for found in sorted(glob.glob(f"{text}/"))]


def _load(folder: Path) -> StoredRun:
    run = rlx.load(folder)
    summary = run.summary
    if "seed" not in run.recipe:
        raise rlx.InputError(f"{run.folder / 'recipe.yaml'} is damaged: it has no seed")
    if not {"status", "env_steps", "last"} <= summary.keys():
        raise rlx.InputError(f"{run.folder / 'summary.json'} is damaged; `rlx resume` writes it anew")
    return StoredRun(run.folder, settings_of(run.recipe), summary, run.history(), run.inputs)
