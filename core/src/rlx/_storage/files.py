"""Writes that either happen whole or not at all, and that fail with a clear message."""

import errno
import json
import math
import os
import zlib
from collections.abc import Iterator, Mapping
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
            partial.write_bytes(content)
            sync(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def replace_json(path: Path, data: Mapping[str, Any]) -> None:
    replace_file(path, (json.dumps(finite(data), indent=2) + "\n").encode())


def sync(path: Path) -> None:
    """Makes a file, or a folder's list of files, survive a power cut."""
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
