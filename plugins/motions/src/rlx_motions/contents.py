"""Tells what a file is by its first bytes, and opens it."""

import io
import json
import re
import stat
from pathlib import Path
from typing import Any

import rlx

from . import limits
from .archives import COMPRESSED, Npz, decompress, load_npy
from .messages import Unreadable, too_many_frames
from .pickles import load_pickle
from .text import Table

_START_BYTES = 65_536
_LFS_POINTER = b"version https://git-lfs"
_ZIP, _NPY = (b"PK\x03\x04", b"PK\x05\x06"), b"\x93NUMPY"
# Protocols 2 and up announce themselves. The older two start with a dict, a list or a name.
_PICKLE = re.compile(rb"\x80[\x02-\x05]|\([dl]p\d+\n|[}\]]q[\x00\x01]|c[\w.]+\n[\w.]+\n[(pq]")
_OTHER_KINDS = {
    rb"(?i)\s*<(!doctype html|html)": "is a web page, not the file that it shows. Download the raw file.",
    rb"\s*HIERARCHY|Kaydara FBX": "is a human motion capture. Retarget it to the robot first.",
    rb"\xd0\xcf\x11\xe0": "is a spreadsheet. Save it as CSV.",
    rb"(?s).{257}ustar": "is a tar archive. Unpack it, and give the folder.",
    rb"\x04\x22\x4d\x18|\x28\xb5\x2f\xfd": "is compressed with LZ4 or Zstandard. Unpack it first.",
}
_JSON = re.compile(r"\s*(\{\s*\"|\[\s*[\[{])")


def open_content(path: Path, any_width: bool = False) -> Any:
    """A `Table`, an `Npz`, an array, or the plain data of a pickle or of JSON. `any_width` is as in `Table`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("is not a regular file.")
        with path.open("rb") as file:
            _check_start(file.read(_START_BYTES), status.st_size)
            file.seek(0)
            data = file.read(status.st_size)
    except OSError as error:
        raise Unreadable(f"cannot be opened: {error.strerror}.") from None
    if data.startswith(COMPRESSED):
        data = decompress(data)
        if data.startswith(COMPRESSED):
            raise Unreadable("is compressed twice. Unpack it first.")
        _check_start(data[:_START_BYTES], len(data))
    if data.startswith(_ZIP):
        return Npz(data)
    if data.startswith(_NPY):
        return load_npy(data)
    if _PICKLE.match(data):
        return load_pickle(io.BytesIO(data))
    if _JSON.match(rlx.decode_text(data[:_START_BYTES])):
        return _load_json(data)
    # This only spares the wait for the exact count.
    rows = data.count(b"\n") - data.count(b"\n\n") - data.count(b"\n\r\n")
    if rows > limits.CLIP_FRAMES + limits.TITLE_LINES and not any_width:
        raise too_many_frames()
    return Table(data, any_width)


def _load_json(data: bytes) -> Any:
    if data.count(b",") + data.count(b"[") > limits.COPIED_NUMBERS:
        raise Unreadable(f"is JSON with more than {limits.COPIED_NUMBERS:,} values, the limit.")
    try:
        content = json.loads(rlx.decode_text(data), parse_int=float)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"is damaged or cut-off JSON: {error}.") from None
    if not isinstance(content, dict) or "Frames" not in content:
        raise Unreadable("is JSON without the `Frames` of an AMP motion.")
    return content


def _is_binary_format(start: bytes) -> bool:
    return start.startswith((*COMPRESSED, *_ZIP, _NPY)) or bool(_PICKLE.match(start))


def _check_start(start: bytes, size: int) -> None:
    """Refuses what can be refused before the whole file is read."""
    if not start:
        raise Unreadable("is empty.")
    if _LFS_POINTER in start[:40]:
        raise Unreadable("is a Git LFS pointer, not the motion itself. Run `git lfs pull` in its repository.")
    for pattern, why in _OTHER_KINDS.items():
        if re.match(pattern, start):
            raise Unreadable(why)
    kind, most = ("motion", limits.FILE_BYTES) if _is_binary_format(start) else ("text", limits.TEXT_BYTES)
    if size > most:
        raise Unreadable(
            f"has {size / limits.MIB:,.0f} MiB; the limit for a {kind} file is {most // limits.MIB:,} MiB."
        )
    if kind == "text" and "\0" in rlx.decode_text(start[:512]):
        raise Unreadable("is not a motion file: it is neither text, nor NPZ, nor a pickle.")


def looks_like_motion(path: Path) -> bool:
    """Whether a file in a folder is worth reading, although its suffix does not say so."""
    if path.suffix.lower() in (".zip", ".xlsx", ".ods", ".pt", ".tgz") or ".tar" in path.suffixes or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
        if _is_binary_format(start):
            return True
        text = rlx.decode_text(start)
        return '"Frames"' in text if _JSON.match(text) else "\0" not in text[:512] and Table(start).width >= 20
    except (OSError, Unreadable):
        return False
