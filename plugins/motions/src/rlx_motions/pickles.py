"""Reads pickles, joblib's included, without unpickling them.

`pickletools` splits the stream into instructions and the small machine below follows them. It imports nothing and
calls nothing that the file names: the few NumPy and joblib names that it knows are mere labels, for which it builds
arrays itself. The result holds only dicts, lists, tuples, text, bytes, numbers, None and arrays.
"""

import io
import math
import pickletools
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import limits
from .messages import Unreadable, quoted

_LITERALS = frozenset(
    {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT"}
    | {"STRING", "BINSTRING", "SHORT_BINSTRING", "UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"}
    | {"BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"}
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LABELS = {
    "numpy.ndarray": "ndarray",
    "numpy.dtype": "dtype",
    "numpy.core.multiarray._reconstruct": "empty array",
    "numpy.core.multiarray.scalar": "scalar",
    "numpy.core.numeric._frombuffer": "array from bytes",
    "joblib.numpy_pickle.NumpyArrayWrapper": "joblib array",
    "collections.OrderedDict": "dict",
    "_codecs.encode": "bytes from text",
    "__builtin__.bytes": "no bytes",
}
_MAX_NESTING = 4


@dataclass(frozen=True)
class _Label:
    meaning: str


@dataclass(eq=False)
class _Pending:
    """A dtype or an array, whose content comes in a later instruction."""

    meaning: str
    value: Any = None
    memo_key: int | None = None


def load_pickle(stream: io.BytesIO) -> Any:
    """The plain data in the pickle that starts at the stream's position."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Bad escapes in a damaged file.
            return _Machine(stream).run()
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
        raise Unreadable(f"is a damaged or cut-off pickle (near byte {stream.tell():,}).") from None


def array_from_bytes(data: Any, dtype: np.dtype[Any], shape: Any, order: Any) -> np.ndarray[Any, Any]:
    """A view of `data`, so that a shape which the file merely claims allocates nothing."""
    return np.frombuffer(data, dtype).reshape(_checked(shape), order=order)


def text_of(data: bytes, dtype: np.dtype[Any]) -> str:
    """One item of an array of text. NumPy's own conversion trusts the characters to be valid."""
    encoding = "latin-1" if dtype.kind == "S" else "utf-32-be" if dtype.byteorder == ">" else "utf-32-le"
    return data.decode(encoding, "replace").rstrip("\0")


def _checked(shape: Any) -> tuple[int, ...]:
    if len(shape) > 8 or not all(type(size) is int and 0 <= size < 2**40 for size in shape):
        raise ValueError("not a shape")
    return tuple(shape)


def _not_plain(name: str) -> Unreadable:
    advice = " Save tensors as NumPy arrays." if name.startswith("torch") else ""
    return Unreadable(
        f"is a pickle that needs {quoted(name)}. rlx reads only plain data and NumPy arrays, and ran nothing.{advice}"
    )


def _label(module: str, name: str) -> _Label:
    if not (isinstance(module, str) and isinstance(name, str)):
        raise TypeError("not a name")
    full_name = f"{module}.{name}"
    meaning = _LABELS.get(full_name.replace("numpy._core.", "numpy.core."))
    if meaning is None:
        raise _not_plain(full_name)
    return _Label(meaning)


def _dtype(code: str) -> np.dtype[Any]:
    if not re.fullmatch(r"[biufSUO]\d{0,6}", code):
        raise _not_plain(f"NumPy type {code}")
    return np.dtype("O" if code[0] == "O" else code)


def _scalar(data: bytes, dtype: np.dtype[Any]) -> Any:
    if dtype.kind in "SU":
        return text_of(data, dtype)
    return array_from_bytes(data, dtype, (), "C").item()


class _Machine:
    def __init__(self, stream: io.BytesIO, outer: "_Machine | None" = None) -> None:
        self.stream = stream
        self.root: _Machine = outer.root if outer else self
        self.nesting: int = outer.nesting + 1 if outer else 0
        self.steps = 0
        self.used_bytes = 0
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}

    def run(self) -> Any:
        for opcode, argument, _ in pickletools.genops(self.stream):
            self.root.steps += 1
            if self.root.steps > limits.PICKLE_STEPS:
                raise Unreadable(
                    f"is a pickle of more than {limits.PICKLE_STEPS:,} instructions, the limit. "
                    "Store frames as NumPy arrays, not lists."
                )
            if opcode.name in _LITERALS:
                self.stack.append(argument)
            else:
                self._follow(opcode.name, argument)
        return self.stack.pop()

    def _follow(self, instruction: str, argument: Any) -> None:
        stack = self.stack
        match instruction:
            case "MEMOIZE" | "PUT" | "BINPUT" | "LONG_BINPUT":
                key = len(self.memo) if argument is None else argument
                self.memo[key] = stack[-1]
                if isinstance(stack[-1], _Pending):
                    stack[-1].memo_key = key
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(self.memo[argument])
            case "MARK":
                self.marks.append(len(stack))
            case "NONE" | "NEWTRUE" | "NEWFALSE" | "EMPTY_TUPLE":
                stack.append(_CONSTANTS[instruction])
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self._take(int(instruction[-1]))))
            case "TUPLE":
                stack.append(tuple(self._take_marked()))
            case "EMPTY_LIST" | "LIST" | "EMPTY_SET" | "FROZENSET":
                stack.append([] if instruction.startswith("EMPTY") else self._take_marked())
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._take(1) if instruction == "APPEND" else self._take_marked()
                list.extend(stack[-1], items)
            case "EMPTY_DICT" | "DICT":
                stack.append(_pairs(self._take_marked()) if instruction == "DICT" else {})
            case "SETITEM" | "SETITEMS":
                items = self._take(2) if instruction == "SETITEM" else self._take_marked()
                dict.update(stack[-1], _pairs(items))
            case "GLOBAL":
                stack.append(_label(*argument.split(" ", 1)))
            case "STACK_GLOBAL":
                stack.append(_label(*self._take(2)))
            case "REDUCE" | "NEWOBJ":
                label, arguments = self._take(2)
                stack.append(self._make(label.meaning, arguments))
            case "BUILD":
                pending, state = self._take(2)
                stack.append(self._fill(pending, state))
                if pending.memo_key is not None:
                    self.memo[pending.memo_key] = stack[-1]
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "INST":
                raise _not_plain(argument.replace(" ", "."))
            case _:
                raise _not_plain(f"the instruction {instruction}")

    def _take(self, count: int) -> list[Any]:
        start = len(self.stack) - count
        if count < 0 or start < 0:
            raise IndexError("the stack is empty")
        items = self.stack[start:]
        del self.stack[start:]
        return items

    def _take_marked(self) -> list[Any]:
        return self._take(len(self.stack) - self.marks.pop())

    def _use(self, data: Any) -> Any:
        """Counts the bytes that become values, because a pickle can refer to the same long string again and again."""
        self.root.used_bytes += len(data)
        if self.root.used_bytes > 4 * self.stream.tell():
            raise ValueError("repeats itself")
        # Python 2 wrote bytes as text, and the protocols of its time still do.
        return data.encode("latin-1") if isinstance(data, str) else data

    def _make(self, meaning: str, arguments: Any) -> Any:
        match meaning, arguments:
            case "dtype", (str(code), _, _):
                return _Pending(meaning, _dtype(code))
            case "empty array" | "joblib array", _:
                return _Pending(meaning)
            case "scalar", (np.dtype() as dtype, data):
                return _scalar(self._use(data), dtype)
            case "array from bytes", (data, np.dtype() as dtype, shape, "C" | "F" as order):
                return array_from_bytes(self._use(data), dtype, shape, order)
            case "array from bytes", (data, np.dtype() as dtype, shape, "K", axes):
                return array_from_bytes(self._use(data), dtype, shape, "C").transpose(_checked(axes))
            case "bytes from text", (str(text), "latin1"):
                return self._use(text)
            case "no bytes", ():
                return b""
            case "dict", ():
                return {}
        raise ValueError("unexpected arguments")

    def _fill(self, pending: _Pending, state: Any) -> Any:
        match pending.meaning, state:
            case "dtype", (_, "<" | ">" | "|" | "=" as byte_order, None, None, None, *_):
                return pending.value.newbyteorder(byte_order)
            case "empty array", (_, shape, np.dtype(kind="O"), _, list(items)):
                # An array of objects becomes a list, or its only item if it has no axes.
                return items if shape else items[0]
            case "empty array", (_, shape, np.dtype() as dtype, bool() | int() as by_column, data):
                return array_from_bytes(self._use(data), dtype, shape, "F" if by_column else "C")
            case "joblib array", {"dtype": np.dtype(kind="O")} if self.nesting < _MAX_NESTING:
                return _Machine(self.stream, self).run()
            case "joblib array", {"dtype": np.dtype() as dtype, "shape": shape, "order": "C" | "F" as order}:
                # joblib puts the bytes between two instructions, after padding whose length is its first byte.
                if state.get("numpy_array_alignment_bytes") is not None:
                    self.stream.read(self.stream.read(1)[0])
                data = self.stream.read(math.prod(_checked(shape)) * dtype.itemsize)
                return array_from_bytes(data, dtype, shape, order)
        raise ValueError("unexpected state")


def _pairs(items: list[Any]) -> dict[Any, Any]:
    keys = items[::2]
    # Hashing a tuple can take for ever, or overflow the stack.
    if not all(key is None or isinstance(key, str | bytes | int | float) for key in keys):
        raise Unreadable("is a pickle with dict keys that are neither text nor numbers.")
    return dict(zip(keys, items[1::2], strict=True))
