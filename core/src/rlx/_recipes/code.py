"""Gives the classes and functions that Python code hands over a `module:name`, since a recipe holds only text."""

import dis
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from rlx._recipes.fields import fields_of, models_in
from rlx._registry import HANDED_OVER

_first_seen: dict[int, tuple[Any, str]] = {}
"""Mutable values by `id`, with their hashes. Appending to a list must not change the agent that logs to it."""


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
    match = re.fullmatch(r"__main__:(\w+)@[0-9a-f]{8}", value) if isinstance(value, str) else None
    return match[1] if match else None


def _import_path(value: Any) -> str | None:
    module, name = str(getattr(value, "__module__", "")), str(getattr(value, "__qualname__", ""))
    if module == "__main__" or getattr(sys.modules.get(module), name, None) is not value:
        return None
    # A module that was made in memory, or loaded from a path, is in `sys.modules` too.
    is_found = any(finder.find_spec(module.partition(".")[0], None) for finder in sys.meta_path)
    return f"{module}:{name}" if is_found else None


def _hash(value: Any, around: tuple[int, ...]) -> str:
    """Stored runs hold these hashes, so a change here needs a migration."""
    if value is None or isinstance(value, str | bytes | int | float | complex):
        return repr(value)
    if inspect.ismodule(value) or (callable(value) and _import_path(value)):
        return _import_path(value) or value.__name__
    if id(value) in around:
        return "itself"
    parts = [_hash(part, (*around, id(value))) for part in _parts(value)]
    digest = hashlib.sha256(repr(sorted(parts) if isinstance(value, set | frozenset) else parts).encode()).hexdigest()
    is_constant = callable(value) or isinstance(value, tuple | frozenset | CodeType | classmethod | property)
    return digest if is_constant else _first_seen.setdefault(id(value), (value, digest))[1]


def _parts(value: Any) -> Iterator[Any]:
    """What defines a value, the same in every process."""
    if isinstance(value, type):
        yield from (value.__name__, value.__bases__)
        for name, member in list(vars(value).items()):
            # The rest is what Python and pydantic note down, some of it on first use.
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_")):
                yield name, member
        for key, field in fields_of(value).items() if models_in(value) else ():
            yield key, field.default, field.default_factory, *models_in(field.annotation)
    elif isinstance(value, FunctionType):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__, *_variables_read(value))
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_names, value.co_consts)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, property | cached_property):
        yield from (value.fget, value.fset) if isinstance(value, property) else (value.func,)
    elif isinstance(value, classmethod) or (callable(value) and hasattr(value, "__wrapped__")):
        yield inspect.unwrap(value)
    elif isinstance(value, Mapping | list | tuple | set | frozenset):
        yield from value.items() if isinstance(value, Mapping) else value
    elif isinstance(value, np.ndarray):
        yield from (value.shape, hashlib.sha256(value.tobytes()).digest())
    elif hasattr(value, "__dict__") and not _import_path(type(value)):
        yield from (type(value), vars(value))
    else:
        yield re.sub(r"\b0x[0-9a-f]+", "", repr(value))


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
        try:
            yield None if name in written else cell.cell_contents
        except ValueError:  # The variable has no value yet.
            yield None
