"""Gives the classes and functions that Python code hands over a `module:name`, since a recipe holds only text."""

import dis
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from rlx._recipes.fields import fields_of, models_in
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
        for key, field in fields_of(value).items() if models_in(value) else ():
            yield key, field.default, field.default_factory, *models_in(field.annotation)
        for name, member in list(vars(value).items()):
            # The rest is what Python and pydantic note down, some of it on first use.
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_")):
                yield name, member
    elif isinstance(value, FunctionType):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__, *_variables_read(value))
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_names, value.co_consts)
    elif isinstance(value, partial | MethodType):
        yield value.__reduce__()[1:] if isinstance(value, partial) else (value.__func__, value.__self__)
    elif isinstance(value, property | cached_property) or hasattr(value, "__wrapped__"):
        yield from (getattr(value, name, None) for name in ("__wrapped__", "fget", "func"))
    elif isinstance(value, list | tuple | dict):
        yield from value.items() if isinstance(value, dict) else value
    elif hasattr(value, "__dict__") and not _import_path(type(value)):
        yield from (type(value), vars(value))
    else:
        text = value.tobytes().hex() if hasattr(value, "tobytes") else re.sub(r"\b0x[0-9a-f]+", "", repr(value))
        yield str(sorted(map(repr, value))) if isinstance(value, set | frozenset) else text


def _variables_read(function: FunctionType) -> Iterator[Any]:
    """Those outside the function, but for the ones that it also sets, such as a counter."""
    codes = [function.__code__]
    for code in codes:  # Lambdas and generator expressions have code of their own.
        codes += filter(inspect.iscode, code.co_consts)
    steps = [step for code in codes for step in dis.get_instructions(code)]
    written = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    read = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    yield from map(function.__globals__.get, sorted(read - written))
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            yield None if name in written else cell.cell_contents
