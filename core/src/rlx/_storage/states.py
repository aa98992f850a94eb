"""A `State` as one safetensors file: its arrays as tensors, and the rest as JSON in the metadata.

The safetensors library copies arrays that are not contiguous, and every array that it reads. A replay can be most of
the machine's memory, so here arrays are streamed out in pieces and read back as views of the mapped file.
"""

import json
import math
import mmap
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from rlx._errors import RunError
from rlx._kinds.component import Array, State

_CODES = {
    "bool": "BOOL",
    "complex64": "C64",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}
_DTYPES = {code: np.dtype(name).newbyteorder("<") for name, code in _CODES.items()}
_PIECE_BYTES = 4 << 20
_TAGS = ("$array", "$float", "$dict")


def write_state(path: Path, state: State) -> dict[str, int]:
    """Returns the file's `fingerprint`."""
    arrays: dict[str, Array] = {}
    header: dict[str, Any] = {"__metadata__": {"state": json.dumps(_encode(state, path.stem, arrays))}}
    # Widest first, so that every array is aligned.
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)
    offset = 0
    for name in names:
        array = arrays[name]
        span = [offset, offset := offset + array.nbytes]
        header[name] = {"dtype": _CODES[array.dtype.name], "shape": array.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    start = len(text).to_bytes(8, "little") + text
    checksum = zlib.crc32(start)
    with path.open("wb") as file:
        file.write(start)
        for name in names:
            for piece in _pieces(arrays[name]):
                file.write(piece)
                checksum = zlib.crc32(piece, checksum)
        file.flush()
        os.fsync(file.fileno())
    return {"bytes": len(start) + offset, "crc32": checksum}


def fingerprint(path: Path) -> dict[str, int]:
    """A file's size and checksum."""
    size = checksum = 0
    with path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            size, checksum = size + len(piece), zlib.crc32(piece, checksum)
    return {"bytes": size, "crc32": checksum}


def read_state(path: Path) -> State:
    """The arrays are read-only views of the file."""
    # Opening it checks that the header is sound and covers the file exactly.
    with safetensors.safe_open(path, "numpy") as checked:
        structure = json.loads(checked.metadata()["state"])
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start = 8 + int.from_bytes(mapped[:8], "little")
    header = json.loads(mapped[8:start])
    arrays = {
        name: np.ndarray(entry["shape"], _DTYPES[entry["dtype"]], mapped, start + entry["data_offsets"][0])
        for name, entry in header.items()
        if name != "__metadata__"
    }
    return _decode(structure, arrays)


def has_nan(value: Any) -> bool:
    """Whether any array in a state holds a NaN."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "f" and value.size > 0 and bool(np.isnan(value.min()))
    if isinstance(value, dict):
        return any(map(has_nan, value.values()))
    return isinstance(value, list | tuple) and any(map(has_nan, value))


def _pieces(array: Array) -> Iterator[memoryview]:
    if array.nbytes <= _PIECE_BYTES:
        yield np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
    elif (rows := _PIECE_BYTES * len(array) // array.nbytes) > 0:
        for start in range(0, len(array), rows):
            yield from _pieces(array[start : start + rows])
    else:
        for row in array:
            yield from _pieces(row)


def _encode(value: Any, place: str, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and value.dtype.name in _CODES:
        while place in arrays:
            place += "'"
        arrays[place] = value
        return {"$array": place}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        encoded = {key: _encode(item, f"{place}/{key}", arrays) for key, item in value.items()}
        return {"$dict": encoded} if any(tag in encoded for tag in _TAGS) else encoded
    if isinstance(value, list | tuple):
        return [_encode(item, f"{place}/{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    found = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else f"this {type(value).__name__}"
    raise RunError(
        f"cannot save {place}: a state holds dicts with text keys, lists, numeric arrays and JSON values, not {found}"
    )


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return arrays[value["$array"]]
    if "$float" in value:
        return float(value["$float"])
    return {key: _decode(item, arrays) for key, item in value.get("$dict", value).items()}
