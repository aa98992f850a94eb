"""The messages between server and client: a length, a JSON header and raw arrays, in one frame."""

import json
import math
import struct
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

import rlx

VERSION = 1
MAX_HEADER_BYTES = 65_536
STEP_ARRAYS = ("reward", "terminated", "truncated")

_LENGTH = struct.Struct("<I")
_TYPES = {np.dtype(code).name: np.dtype(f"<{code}") for code in "?BbHhIiQqefd"}
_MAX_DIMENSIONS = 8


def import_zmq() -> ModuleType:
    try:
        import zmq
    except ImportError:
        raise rlx.InputError("ZeroMQ is missing; run `pip install pyzmq`") from None
    return zmq


def encode(header: Mapping[str, Any], arrays: Mapping[str, Any] | None = None) -> bytes:
    entries, blocks = [], []
    for name, given in (arrays or {}).items():
        array = np.asarray(given)
        if array.dtype.name not in _TYPES:
            raise rlx.InputError(f"{name} must be real numbers, not {array.dtype}")
        entries.append({"name": name, "dtype": array.dtype.name, "shape": array.shape})
        blocks.append(array.astype(_TYPES[array.dtype.name], copy=False).tobytes())
    text = json.dumps({"version": VERSION, **header, "arrays": entries}, allow_nan=False).encode()
    return b"".join([_LENGTH.pack(len(text)), text, *blocks])


def decode(message: bytes) -> tuple[dict[str, Any], dict[str, rlx.Array]]:
    """Raises `InputError` for anything that is not a message."""
    if len(message) < _LENGTH.size:
        raise rlx.InputError("a message starts with the length of its header, in 4 bytes")
    (length,) = _LENGTH.unpack_from(message)
    offset = _LENGTH.size + length
    if length > MAX_HEADER_BYTES or offset > len(message):
        raise rlx.InputError(f"a header of {length} bytes exceeds the message or the limit of {MAX_HEADER_BYTES}")
    try:
        header = json.loads(message[_LENGTH.size : offset].decode())
    except (ValueError, RecursionError) as error:
        raise rlx.InputError(f"the header is not JSON in UTF-8: {error}") from None
    if not isinstance(header, dict) or header.get("version") != VERSION:
        raise rlx.InputError(f'the header must be a JSON object with "version": {VERSION}')
    entries = header.pop("arrays", [])
    if not isinstance(entries, list) or not all(map(_is_entry, entries)):
        raise rlx.InputError(f'"arrays" must list objects with a name, a shape and a dtype out of {", ".join(_TYPES)}')
    sizes = [math.prod(entry["shape"]) * _TYPES[entry["dtype"]].itemsize for entry in entries]
    if sum(sizes) != len(message) - offset:
        raise rlx.InputError(f"the header lists {sum(sizes)} bytes of arrays, but {len(message) - offset} follow it")
    arrays = {}
    for entry, size in zip(entries, sizes, strict=True):
        flat = np.frombuffer(memoryview(message)[offset : offset + size], _TYPES[entry["dtype"]])
        try:
            arrays[entry["name"]] = flat.reshape(entry["shape"]).astype(entry["dtype"])
        except ValueError:
            raise rlx.InputError(f"no array can have the shape {entry['shape']}") from None
        offset += size
    return header, arrays


def _is_entry(entry: Any) -> bool:
    match entry:
        case {"name": str(), "dtype": str(dtype), "shape": list(shape)} if len(shape) <= _MAX_DIMENSIONS:
            return dtype in _TYPES and all(type(side) is int and 0 <= side < 2**31 for side in shape)
    return False
