"""Finds the runs that a command's arguments name."""

import os
from collections.abc import Iterable
from pathlib import Path

import rlx


def find_runs(paths: Iterable[Path]) -> list[Path]:
    """The run folders at or below each path, each once."""
    runs: dict[Path, Path] = {}
    for path in paths:
        path = Path(os.path.expanduser(path))
        if not path.is_dir():
            raise rlx.InputError(f"{path} is not a folder; give run folders, or a folder of them")
        try:
            found = _runs_under(path, depth=2)
        except OSError as error:
            raise rlx.InputError(f"cannot read {error.filename}: {error.strerror}") from None
        if not found:
            raise rlx.InputError(f"{path} holds no run: a run folder has recipe.yaml and summary.json")
        for folder in found:
            runs.setdefault(folder.resolve(), folder)
    return list(runs.values())


def _runs_under(folder: Path, depth: int) -> list[Path]:
    if (folder / "recipe.yaml").is_file() and (folder / "summary.json").is_file():
        return [folder]
    if depth == 0:
        return []
    return [run for child in sorted(folder.iterdir()) if child.is_dir() for run in _runs_under(child, depth - 1)]
