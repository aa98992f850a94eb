"""Checks where a result will go before the work, and writes it whole or not at all."""

import os
import tempfile
from pathlib import Path

import rlx


def destination(file: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(file))
    if os.path.isdir(path) or os.fspath(file).endswith(os.sep):
        raise rlx.InputError(f"{path} is a folder; give the name of a file")
    nearest = next(folder for folder in path.absolute().parents if os.path.exists(folder))
    try:
        # Only trying tells: permissions say nothing of root, or of a server that has the last word.
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError:
        raise rlx.InputError(f"cannot write {path}: {nearest} is not a folder that you can write to") from None
    return path


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise rlx.RunError(f"cannot write {path}: {error.strerror}") from None
    rlx.replace_file(path, content)
