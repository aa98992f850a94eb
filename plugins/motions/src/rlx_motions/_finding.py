"""Lists the motion files that a path or glob means."""

import glob
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import rlx

from . import limits
from ._formats.files import looks_like_motion

_SUFFIXES = {".csv", ".tsv", ".npz", ".npy", ".pkl", ".pickle", ".joblib"}
_PAPERWORK_SUFFIXES = {".md", ".json", ".yaml", ".yml", ".py", ".ini", ".db"}
_PAPERWORK_NAMES = ("readme", "licen", "notice")


def find_files(source: str, any_txt: bool = False) -> tuple[list[Path], list[Path]]:
    """The files to read, sorted, and the others there that a user might have taken for motions.

    `any_txt` is for small models, whose tables are too narrow to be recognised by their content.
    """
    if not source.strip():
        raise rlx.InputError("The path of the motions is empty. Give a file, a folder or a glob.")
    path = os.path.expanduser(source)
    if os.path.lexists(path) and not os.path.isdir(path):
        return [Path(path)], []
    # Folders that exist are taken as they are spelt, even with brackets in their names. The rest may be a glob.
    folder = next((each for each in (Path(path), *Path(path).parents) if os.path.isdir(each)), Path())
    rest = Path(path).relative_to(folder)
    if rest.parts and not any(character in str(rest) for character in "*?["):
        raise rlx.InputError(f"{source}: there is no such file or folder.")
    matches = glob.iglob(os.path.join(glob.escape(str(folder)), rest), recursive=True)
    found = list(itertools.islice(_walk(matches, set()), limits.FOLDER_ENTRIES + 1))
    if len(found) > limits.FOLDER_ENTRIES:
        raise rlx.InputError(f"{source}: holds more than {limits.FOLDER_ENTRIES:,} files and folders, the limit.")
    files, others = [], []
    for file in sorted({Path(each) for each in found if not os.path.isdir(each)}):
        suffix, name = file.suffix.lower(), file.name.lower()
        by_name = any_txt and suffix == ".txt" and not name.startswith((*_PAPERWORK_NAMES, "~$", "."))
        if by_name or suffix in _SUFFIXES or looks_like_motion(file):
            files.append(file)
        elif suffix not in _PAPERWORK_SUFFIXES and not name.startswith(_PAPERWORK_NAMES):
            others.append(file)
    if not files:
        instead = f" Give one of the others, such as {others[0].name}, to learn why it is none." if others else ""
        raise rlx.InputError(f"{source}: there are no motion files (CSV, NPZ, JSON or pickle) there.{instead}")
    return files, others


def _walk(paths: Iterable[str], seen_folders: set[str]) -> Iterator[str]:
    """`paths` and all that is below them, without what systems and editors hide there."""
    for path in paths:
        yield path
        if os.path.isdir(path) and (real := os.path.realpath(path)) not in seen_folders:
            seen_folders.add(real)
            try:
                names = [name for name in sorted(os.listdir(path)) if not name.startswith((".", "~$", "__MACOSX"))]
            except OSError as error:
                raise rlx.InputError(f"{path}: cannot be opened: {error.strerror}.") from None
            yield from _walk([os.path.join(path, name) for name in names], seen_folders)
