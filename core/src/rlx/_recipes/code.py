"""Gives the classes and functions that Python code hands over a `module:name`, since a recipe holds only text."""

import ast
import hashlib
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import FunctionType, MethodType
from typing import Any

from rlx._registry import HANDED_OVER

_first_seen: dict[int, tuple[Any, str]] = {}
"""Lists, sets and dicts by `id`, with their hashes. Appending to a list must not change the agent that logs to it."""


def name_of(value: Any) -> str:
    """What no other process could import is kept in this one, under a name with a hash of its definition."""
    if name := _import_path(value):
        return name
    short = re.sub(r"\W", "", getattr(value, "__name__", "")) or type(value).__name__
    name = f"__main__:{short}@{_hash(value, ())[:8]}"
    HANDED_OVER[name] = value
    return name


def local_name(value: Any) -> str | None:
    """The name that its author gave it, if a recipe's value stands for code that was handed over."""
    match = re.fullmatch(r"__main__:(\w+)@[0-9a-f]*", value) if isinstance(value, str) else None
    return match[1] if match else None


def _import_path(value: Any) -> str | None:
    module, name = str(getattr(value, "__module__", "")), str(getattr(value, "__qualname__", ""))
    if module == "__main__" or getattr(sys.modules.get(module), name, None) is not value:
        return None
    # A module that was made in memory, or loaded from a path, is in `sys.modules` too.
    is_found = any(finder.find_spec(module.partition(".")[0], None) for finder in sys.meta_path)
    return f"{module}:{name}" if is_found else None


def _hash(value: Any, around: tuple[int, ...]) -> str:
    if isinstance(value, str) or id(value) in around:
        return value if isinstance(value, str) else "itself"
    parts = (_hash(part, (*around, id(value))) for part in _parts(value))
    digest = hashlib.sha256(repr(list(parts)).encode()).hexdigest()
    return _first_seen.setdefault(id(value), (value, digest))[1] if isinstance(value, list | set | dict) else digest


def _parts(value: Any) -> Iterator[Any]:
    """What defines a value, the same in every process."""
    if inspect.ismodule(value) or (callable(value) and _import_path(value)):
        yield _import_path(value) or value.__name__
    elif isinstance(value, type):
        yield from (value.__name__, value.__bases__)
        yield from ((key, field.default) for key, field in getattr(value, "model_fields", {}).items())
        yield from (each for each in vars(value).items() if each[0][0] != "_" or isinstance(each[1], FunctionType))
    elif isinstance(value, FunctionType):
        with suppress(OSError, SyntaxError):  # Python keeps no source of what is typed at its prompt.
            yield ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(value.__code__))))
        with suppress(ValueError):  # A variable that it reads has no value yet.
            yield from (tuple(read.items()) for read in inspect.getclosurevars(value)[:2])
        yield from (value.__code__.co_names, value.__code__.co_consts, value.__defaults__, value.__kwdefaults__)
    elif isinstance(value, partial | MethodType):
        yield value.__reduce__()[1:] if isinstance(value, partial) else (value.__func__, value.__self__)
    elif isinstance(value, classmethod | staticmethod | property | cached_property):
        yield from (getattr(value, name, None) for name in ("__func__", "fget", "func"))
    elif isinstance(value, list | tuple | dict):
        yield from value.items() if isinstance(value, dict) else value
    elif hasattr(value, "__dict__") and not _import_path(type(value)):
        yield from (type(value), vars(value))
    elif not inspect.iscode(value):
        text = value.tobytes().hex() if hasattr(value, "tobytes") else re.sub(r"\b0x[0-9a-f]+", "", repr(value))
        yield str(sorted(map(repr, value))) if isinstance(value, set | frozenset) else text
