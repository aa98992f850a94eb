"""Opens NPZ and NPY files and compressed files, within the limits and without unpickling."""

import bz2
import io
import lzma
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from numpy.lib import format as npy

from . import limits
from .messages import Unreadable, quoted, unpacks_too_far
from .pickles import array_from_bytes, load_pickle

_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[], Any]] = {
    (b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"): lambda: zlib.decompressobj(zlib.MAX_WBITS | 32),
    (b"BZh",): bz2.BZ2Decompressor,
    (b"\xfd7zXZ\x00", b"\x5d\x00\x00"): lambda: lzma.LZMADecompressor(memlimit=128 * limits.MIB),
}
COMPRESSED = tuple(start for starts in _DECOMPRESSORS for start in starts)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)


def decompress(data: bytes) -> bytes:
    """The content of a zlib, gzip, bzip2, xz or lzma file, which is what joblib and pandas write."""
    decompressor = next(make() for starts, make in _DECOMPRESSORS.items() if data.startswith(starts))
    most = limits.unpacked_bytes(len(data))
    try:
        content = decompressor.decompress(data, most + 1)
    except (zlib.error, lzma.LZMAError, OSError):
        raise Unreadable("is a damaged compressed file.") from None
    if len(content) > most:
        raise unpacks_too_far(len(data))
    if not decompressor.eof:
        raise Unreadable("is a compressed file that is cut off.")
    if decompressor.unused_data.strip(b"\0"):
        raise Unreadable("is compressed in several parts. Unpack it first.")
    return content


def load_npy(data: bytes) -> Any:
    stream = io.BytesIO(data)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About headers from Python 2, or damaged ones.
            read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
            shape, by_column, dtype = read_header(stream)
        if dtype.kind == "O":
            return load_pickle(stream)
        return array_from_bytes(memoryview(data)[stream.tell() :], dtype, shape, "F" if by_column else "C")
    except (ValueError, TypeError, SyntaxError, IndexError, RecursionError, MemoryError, tokenize.TokenError):
        raise Unreadable("is a damaged or cut-off NumPy array.") from None


class Npz(Mapping[str, Any]):
    """The arrays of an NPZ file. Each is unpacked when it is asked for, so velocities cost nothing."""

    def __init__(self, data: bytes) -> None:
        # Counted before zipfile makes an object of each entry.
        if data.count(b"PK\x01\x02") > limits.ARCHIVE_MEMBERS:
            raise Unreadable(f"is an archive of more than {limits.ARCHIVE_MEMBERS:,} members, the limit.")
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(data))
        except _ZIP_ERRORS:
            raise Unreadable("is a damaged or cut-off NPZ or ZIP file.") from None
        members = self._archive.infolist()
        self._members = {member.filename[:-4]: member for member in members if member.filename.endswith(".npy")}
        if not self._members:
            raise Unreadable(_other_archive(self._archive.namelist()))
        if sum(member.file_size for member in members) > limits.unpacked_bytes(len(data)):
            raise unpacks_too_far(len(data))
        # zipfile unpacks the other methods without a bound.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise Unreadable("is damaged, or compressed in a way that NumPy does not write.")

    def __getitem__(self, key: str) -> Any:
        member = self._members[key]
        try:
            with self._archive.open(member) as stream:
                data = stream.read(member.file_size)
            return load_npy(data)
        except _ZIP_ERRORS:
            raise Unreadable(f"is a damaged NPZ file: {quoted(key)} cannot be unpacked.") from None
        except Unreadable as error:
            raise Unreadable(f"{quoted(key)} {error}") from None

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def _other_archive(names: list[str]) -> str:
    if "xl/workbook.xml" in names or "content.xml" in names:
        return "is a spreadsheet. Save it as CSV."
    if any(name.endswith("/data.pkl") for name in names):
        return "was written by torch.save. Save its tensors with numpy.savez."
    return "is a ZIP archive without NumPy arrays. Unpack it, and give the folder."
