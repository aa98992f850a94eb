"""Tells what a file is by its first bytes, and opens it within the limits."""

import bz2
import io
import itertools
import json
import lzma
import re
import stat
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numpy.lib import format as npy

import rlx

from .. import limits
from .._messages import Unreadable, quoted
from .pickles import array_from_bytes, load_pickle
from .table import Table

_START_BYTES = 65_536
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"\x1f\x8b|\x78[\x01\x5e\x9c\xda]": lambda: zlib.decompressobj(zlib.MAX_WBITS | 32),
    rb"BZh": bz2.BZ2Decompressor,
    rb"\xfd7zXZ\x00|\x5d\x00\x00": lambda: lzma.LZMADecompressor(memlimit=128 * limits.MIB),
}
_ZIP, _NPY = rb"PK\x03\x04|PK\x05\x06", rb"\x93NUMPY"
# Protocols 2 and up announce themselves. The older two start with a dict, a list or a name.
_PICKLE = rb"\x80[\x02-\x05]|\([dl]p\d+\n|[}\]]q[\x00\x01]|c[\w.]+\n[\w.]+\n[(pq]"
_BINARY = re.compile(b"|".join([*_DECOMPRESSORS, _ZIP, _NPY, _PICKLE]))
_JSON = re.compile(r"\s*(\{\s*\"|\[\s*[\[{])")
_OTHER_KINDS = {
    rb"\Z": "is empty.",
    rb".{0,3}version https://git-lfs": "is a Git LFS pointer, not the motion. Run `git lfs pull` in its repository.",
    rb"(?i)\s*<(!doctype html|html)": "is a web page, not the file that it shows. Download the raw file.",
    rb"\s*HIERARCHY|Kaydara FBX": "is a human motion capture. Retarget it to the robot first.",
    rb"(?s)\xd0\xcf\x11\xe0|PK.*(xl/workbook\.xml|opendocument\.spreadsheet)": "is a spreadsheet. Save it as CSV.",
    rb"(?s)PK.{28}[^/]*/data\.pkl": "was written by torch.save. Save its tensors with numpy.savez.",
    rb"(?s).{257}ustar": "is a tar archive. Unpack it, and give the folder.",
    rb"\x04\x22\x4d\x18|\x28\xb5\x2f\xfd": "is compressed with LZ4 or Zstandard. Unpack it first.",
}


def open_content(path: Path, has_base: bool) -> Any:
    """A `Table`, an array, or the plain data of an NPZ file, a pickle or JSON. `has_base` is as in `Table`."""
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise Unreadable("is not a regular file.")
        _check_start(_start_of(path), status.st_size)
        data = path.read_bytes()
    except OSError as error:
        raise Unreadable(f"cannot be opened: {error.strerror}.") from None
    if make := next((make for start, make in _DECOMPRESSORS.items() if re.match(start, data)), None):
        data = _decompress(make(), data)
        _check_start(data[:_START_BYTES], len(data))
    if re.match(_ZIP, data):
        return _load_npz(data)
    if re.match(_NPY, data):
        return _load_npy(data)
    if re.match(_PICKLE, data):
        return load_pickle(io.BytesIO(data))
    text = rlx.decode_text(data)
    return _load_json(text) if _JSON.match(text) or '"Frames":' in text else Table(text, has_base)


def looks_like_motion(path: Path) -> bool:
    """Whether a file in a folder is worth reading, although its suffix does not say so."""
    if path.suffix.lower() in (".zip", ".xlsx", ".ods", ".pt", ".tgz") or ".tar" in path.suffixes or not path.is_file():
        return False
    try:
        if _BINARY.match(start := _start_of(path)):
            return True
        text = rlx.decode_text(start)
        return '"Frames"' in text if _JSON.match(text) else "\0" not in text[:512] and Table(text, True).width >= 20
    except (OSError, Unreadable):
        return False


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _check_start(start: bytes, size: int) -> None:
    """Refuses what can be refused before the whole file is read."""
    for pattern, why in _OTHER_KINDS.items():
        if re.match(pattern, start):
            raise Unreadable(why)
    kind, most = ("motion", limits.FILE_BYTES) if _BINARY.match(start) else ("text", limits.TEXT_BYTES)
    if size > most:
        raise Unreadable(f"has {size // limits.MIB:,} MiB; the limit for a {kind} file is {most // limits.MIB:,} MiB.")
    if kind == "text" and "\0" in rlx.decode_text(start[:512]):
        raise Unreadable("is not a motion file: it is neither text, nor NPZ, nor a pickle.")


def _room(packed: bytes, unpacked_bytes: int = 0) -> int:
    """The most that a compressed file may unpack to. Refuses it if `unpacked_bytes` is more."""
    most = min(limits.FILE_BYTES, max(limits.ALWAYS_UNPACKED_BYTES, limits.PACKING_RATIO * len(packed)))
    if unpacked_bytes > most:
        raise Unreadable(f"unpacks to more than {most // limits.MIB} MiB, the limit for a compressed file of its size.")
    return most


def _decompress(decompressor: Any, data: bytes) -> bytes:
    try:
        content = decompressor.decompress(data, _room(data) + 1)
    except (zlib.error, lzma.LZMAError, OSError):
        raise Unreadable("is a damaged compressed file.") from None
    _room(data, len(content))
    if not decompressor.eof or decompressor.unused_data.strip(b"\0"):
        raise Unreadable("is a compressed file that is cut off, or in several parts.")
    return content


def _load_npy(data: bytes, pickle_steps: Iterator[int] | None = None) -> Any:
    """Not `numpy.load`, which refuses the arrays of objects that often hold names, or else unpickles them freely."""
    stream = io.BytesIO(data)
    try:
        with warnings.catch_warnings(action="ignore"):  # About headers from Python 2, or damaged ones.
            read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
            shape, by_column, dtype = read_header(stream)
        if dtype.kind == "O":
            return load_pickle(stream, pickle_steps)
        return array_from_bytes(memoryview(data)[stream.tell() :], dtype, shape, "F" if by_column else "C")
    except (ValueError, TypeError, SyntaxError, IndexError, RecursionError, MemoryError, tokenize.TokenError):
        raise Unreadable("is a damaged or cut-off NumPy array.") from None


def _load_npz(data: bytes) -> dict[str, Any]:
    """A member that cannot be read gives its error as its value, which matters only if that is needed."""
    if data.count(b"PK\x01\x02") > limits.ARCHIVE_MEMBERS:
        raise Unreadable(f"is an archive of more than {limits.ARCHIVE_MEMBERS:,} members, the limit.")
    arrays, pickle_steps = dict[str, Any](), itertools.count()
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = {each.filename[:-4]: each for each in archive.infolist() if each.filename.endswith(".npy")}
        _room(data, sum(member.file_size for member in members.values()))
        for key, member in members.items():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("zipfile unpacks the other methods without a bound")
            try:
                arrays[key] = _load_npy(archive.open(member).read(member.file_size), pickle_steps)
            except Unreadable as error:
                arrays[key] = Unreadable(f"{quoted(key)} {error}")
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError):
        raise Unreadable("is a damaged or cut-off NPZ or ZIP file.") from None
    if not arrays:
        raise Unreadable("is a ZIP archive without NumPy arrays. Unpack it, and give the folder.")
    # `numpy.savez(file, records)` stores a whole dict as one array.
    return only if len(arrays) == 1 and isinstance(only := arrays[key], dict) else arrays


def _load_json(text: str) -> Any:
    if text.count(",") + text.count("[") > limits.COPIED_NUMBERS:
        raise Unreadable(f"is JSON with more than {limits.COPIED_NUMBERS:,} values, the limit.")
    try:
        content = json.loads(text, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"is damaged or cut-off JSON: {error}.") from None
    if not isinstance(content, dict) or "Frames" not in content:
        raise Unreadable("is JSON without the `Frames` of an AMP motion.")
    return content
