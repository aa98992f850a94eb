"""Checks where a result will go before the work, and writes it whole or not at all."""

import os
from pathlib import Path

import rlx


def destination(file: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(file))
    if os.path.isdir(path) or os.fspath(file).endswith(os.sep):
        raise rlx.InputError(f"{path} is a folder; give the name of a file")
    nearest = next(folder for folder in path.absolute().parents if os.path.exists(folder))
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK)):
        raise rlx.InputError(f"cannot write {path}: {nearest} is not a folder that you can write to")
    return path


def write(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise rlx.RunError(f"cannot write {path}: {error.strerror}") from None
