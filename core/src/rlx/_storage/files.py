"""Writes that either happen whole or not at all, and that fail with a clear message."""

import errno
import json
import math
import os
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlx._errors import RunError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write into a `RunError`."""
    try:
        yield
    except OSError as error:
        reason = "the disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else error.strerror or error
        raise RunError(f"cannot write {path}: {reason}") from error


def replace_file(path: Path, content: bytes) -> None:
    """Writes a file whole, in a folder that exists. On a failure it raises `RunError`, and an older file stays."""
    # Short, since the file's own name may be as long as a name can be.
    partial = path.with_name(f".{zlib.crc32(os.fsencode(path.name)):08x}.partial")
    with writing(path):
        try:
            write_pieces(partial, [content])
            rename(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def write_pieces(path: Path, pieces: Iterable[bytes]) -> dict[str, int]:
    """Writes a file that survives a power cut, and returns its size and checksum."""
    checksum = 0
    with path.open("wb") as file:
        for piece in pieces:
            file.write(piece)
            checksum = zlib.crc32(piece, checksum)
        file.flush()
        os.fsync(file.fileno())
        return {"bytes": file.tell(), "crc32": checksum}


def rename(source: Path, target: Path) -> None:
    """Tries for some seconds, as an antivirus or a network share may hold a new file for a moment."""
    for pause in (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2):
        try:
            return os.replace(source, target)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EBUSY):
                raise
            time.sleep(pause)
    return os.replace(source, target)


def replace_json(path: Path, data: Mapping[str, Any]) -> None:
    replace_file(path, (json.dumps(finite(data), indent=2) + "\n").encode())


def sync_folder(path: Path) -> None:
    """Makes a folder's list of files survive a power cut."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: finite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
