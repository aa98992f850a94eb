"""Checks where a result will go before the work, and writes it whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import rlx


def destination(file: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(file))
    if os.path.isdir(path) or os.fspath(file).endswith(os.sep):
        raise rlx.InputError(f"{path} is a folder; give the name of a file")
    _try_writing(path, path.absolute().parents)
    return path


def folder_destination(folder: str | os.PathLike[str]) -> Path:
    if not os.fspath(folder):
        raise rlx.InputError("the name of the folder is empty")
    path = Path(os.path.expanduser(folder))
    _try_writing(path, [path, *path.absolute().parents])
    return path


def _try_writing(path: Path, folders: Iterable[Path]) -> None:
    nearest = next(folder for folder in folders if os.path.lexists(folder))
    try:
        # Only trying tells: permissions say nothing of root, or of a server that has the last word.
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError:
        raise rlx.InputError(f"cannot write {path}: {nearest} is not a folder that you can write to") from None


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise rlx.RunError(f"cannot write {path}: {error.strerror}") from None
    rlx.replace_file(path, content)


def write_together(folder: Path, contents: Mapping[str, bytes], replaced: Iterable[str]) -> None:
    """Puts these files in the place of those named `replaced`. If any step fails, the folder is as it was."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        aside = Path(tempfile.mkdtemp(prefix=".export-", dir=folder))
        moves = [(folder / name, aside / f"old-{name}") for name in replaced]
        moves += [(aside / name, folder / name) for name in contents]
        begun = []
        try:
            for name, content in contents.items():
                rlx.replace_file(aside / name, content)
            for source, target in moves:
                begun.append((source, target))
                source.replace(target)
        except BaseException:
            # Should this fail too, the older files stay in `aside`.
            for source, target in reversed(begun):
                if os.path.lexists(target):
                    target.replace(source)
            shutil.rmtree(aside, ignore_errors=True)
            raise
        shutil.rmtree(aside, ignore_errors=True)
    except OSError as error:
        raise rlx.RunError(f"cannot write {folder}: {error.strerror}") from None
