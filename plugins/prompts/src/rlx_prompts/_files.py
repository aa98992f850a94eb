"""Checks where a result will go before the work, and writes it whole or not at all."""

import os
import tempfile
from pathlib import Path

import rlx


def destination(file: str | os.PathLike[str]) -> Path:
    """The path of a file to be written. Raises `InputError` now if it could not be written later."""
    path = Path(os.path.expanduser(file))
    if os.path.isdir(path) or os.fspath(file).endswith(os.sep):
        raise rlx.InputError(f"{path} is a folder; give the name of a file")
    nearest = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    try:
        # Permission bits mislead for root and on network shares, so it tries.
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError:
        raise rlx.InputError(f"cannot write {path}: {nearest} is not a folder that you can write to") from None
    return path


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    rlx.replace_file(path, content)
