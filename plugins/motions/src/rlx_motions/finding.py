"""Lists the motion files that a path or glob means."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import rlx

from . import limits
from .contents import looks_like_motion

_SUFFIXES = {".csv", ".tsv", ".npz", ".npy", ".pkl", ".pickle", ".joblib"}
_PAPERWORK_SUFFIXES = {".md", ".json", ".yaml", ".yml", ".py", ".ini", ".db"}
_PAPERWORK_NAMES = ("readme", "licen", "notice")


def find_files(source: str, more_suffixes: Sequence[str] = ()) -> tuple[list[Path], list[Path]]:
    """The files to read, sorted, and the others there that a user might have taken for motions."""
    if not source.strip():
        raise rlx.InputError("The path of the motions is empty. Give a file, a folder or a glob.")
    path = os.path.expanduser(source)
    if os.path.isdir(path):
        found: Iterable[str] = _walk([path], source)
    elif os.path.lexists(path):
        return [Path(path)], []
    elif not any(character in str(_split(path)[1]) for character in "*?["):
        raise rlx.InputError(f"{source}: there is no such file or folder.")
    else:
        found = _walk(_matches(path), source)
    files, others = [], []
    for file in sorted(set(map(Path, found))):
        suffix, name = file.suffix.lower(), file.name.lower()
        by_name = suffix in more_suffixes and not name.startswith((*_PAPERWORK_NAMES, "~$", "."))
        if by_name or suffix in _SUFFIXES or looks_like_motion(file):
            files.append(file)
        elif suffix not in _PAPERWORK_SUFFIXES and not name.startswith(_PAPERWORK_NAMES):
            others.append(file)
    if not files:
        instead = f" Give one of the others, such as {others[0].name}, to learn why it is none." if others else ""
        raise rlx.InputError(f"{source}: there are no motion files (CSV, NPZ, JSON or pickle) there.{instead}")
    return files, others


def _split(pattern: str) -> tuple[Path, Path]:
    """Folders that exist are taken as they are spelt, even with brackets in their names. The rest may be a glob."""
    folder = next((parent for parent in Path(pattern).parents if os.path.isdir(parent)), Path())
    return folder, Path(pattern).relative_to(folder)


def _matches(pattern: str) -> Iterator[str]:
    folder, rest = _split(pattern)
    return glob.iglob(os.path.join(glob.escape(str(folder)), rest), recursive=True)


def _walk(paths: Iterable[str], source: str) -> Iterator[str]:
    """The files among `paths` and in their folders, without what systems and editors hide there."""
    seen_folders = set()
    levels, entries = [iter(paths)], 0
    while levels:
        path = next(levels[-1], None)
        if path is None:
            levels.pop()
            continue
        entries += 1
        if entries > limits.FOLDER_ENTRIES:
            raise rlx.InputError(f"{source}: holds more than {limits.FOLDER_ENTRIES:,} files and folders, the limit.")
        if not os.path.isdir(path):
            yield path
        elif (real := os.path.realpath(path)) not in seen_folders:
            seen_folders.add(real)
            try:
                names = sorted(os.listdir(path))
            except OSError as error:
                raise rlx.InputError(f"{path}: cannot be opened: {error.strerror}.") from None
            levels.append(iter([os.path.join(path, n) for n in names if not n.startswith((".", "~$", "__MACOSX"))]))
