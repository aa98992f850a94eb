"""For the migrations of envs: format 1 read an ambiguous motion file in its format's usual way."""

import glob
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import rlx

from ._finding import find_files
from ._messages import Unreadable
from ._reading import read_file
from ._types import Skeleton
from .settings import ReadOptions


def keep_motion_reading(run: rlx.OldRun, skeleton: Callable[[], Skeleton], libraries: tuple[str, ...]) -> None:
    """Applies `pinned_options` to the `motions` of a run's env and evaluators, but for the built-in `libraries`."""
    env, files = run.recipe["env"], list[Path]()
    sections = [env, *(run.recipe.get("evaluators") or {}).values()]
    for source in {section.get("motions") for section in sections} - {None, *libraries}:
        with suppress(rlx.InputError):
            files += find_files(str(run.folder / source))[0]
    if files:
        with suppress(rlx.InputError):
            env["motion_format"] = pinned_options(sorted(files), skeleton(), env.get("motion_format") or {})


def pinned_options(files: list[Path], robot: Skeleton, given: dict[str, Any], fps: float | None = None) -> Any:
    """The `motion_format` that reads each of these files as format 1 did with the `given` one."""
    entries, overruled = [], []
    for file in files:
        own, tried = dict(given), None
        while own != tried:
            try:
                tried = dict(own)
                overruled += [clip.overruled for clip in read_file(file, robot, ReadOptions(**own), fps)]
            except Unreadable as error:
                own |= error.usual
        if own != given:
            entries.append(own | {"name": glob.escape(f"{file.parent.name}/{file.name}")})
    unused = {name for name in given if overruled and all(name in each for each in overruled)}
    general, *entries = ({key: x for key, x in each.items() if key not in unused} for each in (given, *entries))
    return general | {"files": entries}
