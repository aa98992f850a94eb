"""A settings class as text for people."""

import json
import textwrap
import typing
from collections.abc import Iterable, Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from rlx._recipes.fields import fields_of, models_in
from rlx._settings import Fixed, Location

_NAMES = {int: "whole number", float: "number", str: "text", bool: "true or false", NoneType: "null"}
_BOUNDS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


def settings_text(model: Any) -> str:
    """Each setting by its dotted key, with its default, what it accepts and what it is for."""
    lines = []
    for key, default, accepted, description in settings_entries(model):
        lines.append(f"{key}: {default}  ({accepted})" if default else key)
        lines += textwrap.wrap(description, 116, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines) or "It has no settings."


def settings_entries(model: Any) -> list[tuple[str, ...]]:
    """Each key, default, what it accepts, and description. A key that only holds settings lacks the middle two."""
    return list(dict.fromkeys(_entries(model, "", None)))


def _entries(model: Any, prefix: str, defaults: BaseModel | None) -> Iterator[tuple[str, ...]]:
    """`defaults` is the value of an enclosing field, which may differ from the class's own defaults."""
    for name, (key, field) in zip(model.model_fields, fields_of(model).items(), strict=True):
        if isinstance(defaults, model):
            default = getattr(defaults, name)
        else:
            default = ... if field.is_required() else field.get_default(call_default_factory=True, validated_data={})
        value = accepted = ""
        if not isinstance(default, BaseModel):
            value = "required" if default is ... else json.dumps(to_jsonable_python(default), ensure_ascii=False)
            accepted = _accepted(field.annotation, field.metadata)
            if any(isinstance(mark, Fixed) for mark in field.metadata):
                accepted += "; fixed for a run"
        yield prefix + key, value, accepted, field.description or ""
        for option in models_in(field.annotation):
            if option is not model:
                yield from _entries(option, f"{prefix}{key}.", default)


def _accepted(annotation: Any, metadata: Iterable[Any] = ()) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    marks = [mark for item in metadata for mark in (item.metadata if isinstance(item, FieldInfo) else [item])]
    if origin is Annotated:
        return _accepted(arguments[0], [*arguments[1:], *marks])
    if origin in (Union, UnionType):
        return ", or ".join(_accepted(option, () if option is NoneType else marks) for option in arguments)
    if origin is Literal:
        return " | ".join(map(str, arguments))
    if models_in(annotation):
        return "settings"
    if isinstance(origin, type):
        if issubclass(origin, Mapping):
            return f"mapping to {_accepted(arguments[-1])}"
        return f"list of {' and '.join(dict.fromkeys(_accepted(item) for item in arguments if item is not ...))}"
    for mark in marks:
        if isinstance(mark, Location):
            return " | ".join(["path", *mark.keywords])
    bounds = [f"{sign} {getattr(mark, key)}" for mark in marks for key, sign in _BOUNDS.items() if hasattr(mark, key)]
    return f"{_NAMES.get(annotation) or getattr(annotation, '__name__', annotation)} {' and '.join(bounds)}".strip()
