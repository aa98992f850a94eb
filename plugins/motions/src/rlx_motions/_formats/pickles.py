"""Reads pickles, joblib's included, as plain data and arrays.

Nothing that a file names is imported or called. The few NumPy and joblib names that are allowed become mere labels,
for which this module builds arrays as views of the file's bytes.
"""

import io
import itertools
import math
import pickle
import re
import struct
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import limits
from .._messages import Unreadable, quoted

_ALLOWED = {
    "numpy.ndarray": "ndarray",
    "numpy.dtype": "dtype",
    "numpy.core.multiarray._reconstruct": "array",
    "numpy.core.multiarray.scalar": "scalar",
    "numpy.core.numeric._frombuffer": "buffer",
    "joblib.numpy_pickle.NumpyArrayWrapper": "joblib array",
    "collections.OrderedDict": "dict",
    "_codecs.encode": "bytes",
    "__builtin__.bytes": "bytes",
}
# These would allocate any size that they are told, or nest without bound in a dict's key.
_READ_AS = {pickle.BYTEARRAY8: pickle.BINBYTES8, pickle.FROZENSET: pickle.LIST}
# Plain data needs none of these. EXT takes objects from a cache, without asking `find_class`.
_REFUSED = (pickle.LONG4, pickle.EXT1, pickle.EXT2, pickle.EXT4, pickle.OBJ, pickle.NEWOBJ_EX)
_DAMAGE = (pickle.UnpicklingError, struct.error, EOFError, ValueError, TypeError, LookupError, AttributeError)


def load_pickle(stream: io.BytesIO, steps: Iterator[int] | None = None) -> Any:
    """The data in the pickle that starts at the stream's position. Tuples become lists.

    The pickles within one file count their instructions with the same `steps`.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # About bad escapes in a damaged file.
            return _Unpickler(stream, steps or itertools.count()).load()
    except (*_DAMAGE, OverflowError, RecursionError):
        raise Unreadable(f"is a damaged or cut-off pickle (near byte {stream.tell():,}).") from None


def array_from_bytes(data: Any, dtype: np.dtype[Any], shape: Any, order: Any) -> np.ndarray[Any, Any]:
    """A view of `data`, so that a shape which the file merely claims allocates nothing."""
    return np.frombuffer(data, dtype).reshape([int.__index__(size) for size in shape], order=order)


def text_of(data: bytes, dtype: np.dtype[Any]) -> str:
    """One item of an array of text. NumPy's own conversion trusts the characters to be valid."""
    encoding = "latin-1" if dtype.kind == "S" else "utf-32-be" if dtype.byteorder == ">" else "utf-32-le"
    return data.decode(encoding, "replace").rstrip("\0")


@dataclass(eq=False, repr=False)
class _Pending:
    """A dtype or an array, whose content comes in a later instruction. `kind` is None once it has come."""

    kind: str | None
    value: Any = None


class _Unpickler(pickle._Unpickler):
    """Built on the unpickler that is written in Python, as only its instructions can be replaced."""

    stack: list[Any]

    def __init__(self, stream: io.BytesIO, steps: Iterator[int], outer: "_Unpickler | None" = None) -> None:
        super().__init__(stream, encoding="latin-1")
        self._stream, self._steps, self._bytes = stream, steps, 0
        self._root: _Unpickler = outer._root if outer else self
        loads: dict[int, Callable[..., None]] = {**self.dispatch, pickle.BUILD[0]: _Unpickler._build}
        loads |= dict.fromkeys(pickle.REDUCE + pickle.NEWOBJ, _Unpickler._reduce)
        loads |= {own[0]: loads[other[0]] for own, other in _READ_AS.items()}
        allowed = loads.keys() - b"".join(_REFUSED)
        self.dispatch = {code: partial(_Unpickler._step, load=loads[code]) for code in allowed}  # type: ignore[misc]

    def find_class(self, module: str, name: str) -> Any:
        if kind := _ALLOWED.get(f"{module}.{name}".replace("numpy._core.", "numpy.core.")):
            return kind
        advice = " Save tensors as NumPy arrays." if module.startswith("torch") else ""
        raise Unreadable(
            f"is a pickle that needs {quoted(f'{module}.{name}')}. rlx reads only plain data and NumPy arrays, "
            f"and ran nothing.{advice}"
        )

    def _step(self, load: Callable[..., None]) -> None:
        if next(self._steps) >= limits.PICKLE_STEPS:
            raise Unreadable(
                f"is a pickle of more than {limits.PICKLE_STEPS:,} instructions, the limit. "
                "Store frames as NumPy arrays, not lists."
            )
        load(self)
        match self.stack[-1] if self.stack else None:
            case tuple(items):  # As a dict's key, a deep tuple would overflow the stack when it is hashed.
                self.stack[-1] = list(items)
            case _Pending(None, value):
                self.stack[-1] = value

    def _data(self, data: Any) -> Any:
        """Counts the bytes that become values, because a pickle can refer to one long string again and again."""
        self._root._bytes += len(data)
        if self._root._bytes > 4 * self._stream.tell():
            raise ValueError("repeats itself")
        # The protocols of Python 2 write bytes as text.
        return data.encode("latin-1") if isinstance(data, str) else data

    def _reduce(self) -> None:
        self.stack[-2:] = [self._make(*self.stack[-2:])]

    def _make(self, kind: str, arguments: Any) -> Any:
        match kind, arguments:
            case "dtype", (str(code), _, _) if re.fullmatch(r"[biufSUO]\d{0,6}", code):
                return _Pending(kind, np.dtype("O" if code[0] == "O" else code))
            case "dtype", (str(code), _, _):
                return self.find_class("numpy.dtype", code)
            case "array" | "joblib array", _:
                return _Pending(kind)
            case "scalar", (np.dtype(kind="S" | "U") as dtype, data):
                return text_of(self._data(data), dtype)
            case "scalar", (np.dtype() as dtype, data):
                return array_from_bytes(self._data(data), dtype, (), "C").item()
            case "buffer", (data, np.dtype() as dtype, shape, "C" | "F" as order):
                return array_from_bytes(self._data(data), dtype, shape, order)
            case "buffer", (data, np.dtype() as dtype, shape, "K", axes):
                return array_from_bytes(self._data(data), dtype, shape, "C").transpose(axes)
            case "bytes", (str(), "latin1") | ():
                return self._data("".join(arguments[:1]))
            case "dict", ():
                return {}
        raise ValueError("unexpected arguments")

    def _build(self) -> None:
        state, pending = self.stack.pop(), self.stack[-1]
        match pending.kind, state:
            case "dtype", (_, "<" | ">" | "|" | "=" as byte_order, None, None, None, *_):
                pending.value = pending.value.newbyteorder(byte_order)
            case "array", (_, shape, np.dtype(kind="O"), _, list(items)):
                pending.value = items if shape else items[0]
            case "array", (_, shape, np.dtype() as dtype, int(by_column), data):
                pending.value = array_from_bytes(self._data(data), dtype, shape, "F" if by_column else "C")
            case "joblib array", {"dtype": np.dtype(kind="O")}:
                pending.value = _Unpickler(self._stream, self._steps, self).load()
            case "joblib array", {"dtype": np.dtype() as dtype, "shape": shape, "order": "C" | "F" as order}:
                # joblib puts the bytes between two instructions, after padding whose length is its first byte.
                if state.get("numpy_array_alignment_bytes") is not None:
                    self._stream.read(self._stream.read(1)[0])
                data = self._stream.read(math.prod(map(int.__index__, shape[:8])) * dtype.itemsize)
                pending.value = array_from_bytes(data, dtype, shape, order)
            case _:
                raise ValueError("unexpected state")
        pending.kind = None
