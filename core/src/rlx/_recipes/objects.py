"""Gives the classes and functions that Python code hands over a `module:name`, since a recipe holds only text."""

import dis
import hashlib
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from inspect import unwrap
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rlx._recipes import fields
from rlx._registry import HANDED_OVER

_TAGGED = re.compile(r"__main__:(\w+)@[0-9a-f]{8}")
_ADDRESS = re.compile(r"\b0x[0-9a-f]+")

_first_seen: dict[int, tuple[Any, str]] = {}
"""Mutable values by their `id`, each with its digest. A list that an agent logs to must not make it another agent."""


def name_of(value: Any) -> str:
    """What no other process could import is kept in this one, under a name with a digest of its definition."""
    if name := _import_path(value):
        return name
    short = re.sub(r"\W", "", getattr(value, "__name__", "")) or type(value).__name__
    name = f"__main__:{short}@{_digest(value, ())[:8]}"
    HANDED_OVER[name] = value
    return name


def kept_name(value: Any) -> str | None:
    """The name that its author gave it, if a recipe's value stands for something that only a process keeps."""
    match = _TAGGED.fullmatch(value) if isinstance(value, str) else None
    return match[1] if match else None


def _import_path(value: Any) -> str | None:
    module, name = str(getattr(value, "__module__", "")), str(getattr(value, "__qualname__", ""))
    if module == "__main__" or getattr(sys.modules.get(module), name, None) is not value:
        return None
    # A module that was made in memory, or loaded from a path, is in `sys.modules` too.
    is_found = any(finder.find_spec(module.partition(".")[0], None) for finder in sys.meta_path)
    return f"{module}:{name}" if is_found else None


def _digest(value: Any, around: tuple[int, ...]) -> str:
    """The same for the same definition in another process, wherever in a file or notebook it stands."""
    if value is None or isinstance(value, str | bytes | int | float | complex):
        return repr(value)
    if isinstance(value, ModuleType):
        return value.__name__
    if id(value) in around:
        return "itself"
    if id(value) in _first_seen:
        return _first_seen[id(value)][1]
    if callable(value) and (path := _import_path(value)):
        return path
    parts = [_digest(part, (*around, id(value))) for part in _parts(value)]
    digest = hashlib.sha256(repr(sorted(parts) if isinstance(value, set | frozenset) else parts).encode()).hexdigest()
    if not (callable(value) or isinstance(value, tuple | frozenset | CodeType | classmethod | property)):
        _first_seen[id(value)] = value, digest
    return digest


def _parts(value: Any) -> Iterator[Any]:
    match value:
        case type():
            yield from (value.__name__, value.__bases__)
            for name, member in list(vars(value).items()):
                # The others with an underscore are what Python and pydantic note down, some of them on first use.
                if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType):
                    yield name, member
            for key, field in fields.fields_of(value).items() if fields.is_model(value) else ():
                yield key, field.default, field.default_factory, *fields.models_in(field.annotation)
        case FunctionType():
            yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
            yield from _surroundings(value)
        case CodeType():
            yield from (value.co_code, value.co_names, value.co_consts)
        case MethodType():
            yield from (value.__func__, value.__self__)
        case partial():
            yield from (value.func, value.args, value.keywords)
        case property():
            yield from (value.fget, value.fset)
        case cached_property():
            yield value.func
        case _ if isinstance(value, classmethod | staticmethod) or (callable(value) and hasattr(value, "__wrapped__")):
            yield unwrap(value)
        case Mapping():
            yield from value.items()
        case list() | tuple() | set() | frozenset():
            yield from value
        case np.ndarray():
            yield from (value.shape, hashlib.sha256(value.tobytes()).digest())
        case _ if hasattr(value, "__dict__") and not _import_path(type(value)):
            yield from (type(value), vars(value))
        case _:
            yield _ADDRESS.sub("", repr(value))


def _surroundings(function: FunctionType) -> Iterator[Any]:
    """The variables that a function reads from outside itself, but for those that it also sets."""
    steps = list(_instructions(function.__code__))
    written = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    for name in sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"} - written):
        yield function.__globals__.get(name)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield None if name in written else cell.cell_contents
        except ValueError:  # The variable has no value yet.
            yield None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
