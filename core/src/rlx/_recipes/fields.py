"""Reads settings classes: which values are paths or code, which keys there are, and what their errors mean."""

import difflib
import typing
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Annotated, Any, Union

from pydantic import BaseModel

from rlx._errors import suggestion
from rlx._registry import installed
from rlx._tree import Keys, children, dotted, leaves


def fields_of(model: Any) -> dict[str, Any]:
    """A settings class's fields, by their keys in a recipe."""
    model.model_rebuild(raise_errors=False)
    return {field.alias or name: field for name, field in model.model_fields.items()}


def all_keys(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every field, nested ones too, by its dotted key. A field that holds settings comes before its own"""
    for key, field in fields_of(model).items():
        yield prefix + key, field
        for inner in models_in(field.annotation):
            if inner is not model:
                yield from all_keys(inner, f"{prefix}{key}.")


def models_in(annotation: Any) -> list[Any]:
    """The settings classes that a field may hold directly."""
    if typing.get_origin(annotation) in (Annotated, Union, UnionType):
        return [model for option in typing.get_args(annotation) for model in models_in(option)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []


def marked(model: Any, data: Any, marker: type) -> Iterator[tuple[Keys, str, Any, Any]]:
    """Each text or number in `data` that `model` marks with a `marker`: its place, text, marker and default."""
    for keys, annotation, value, default in walk(model, data):
        for place, leaf in leaves(value, keys) if isinstance(annotation, marker) else ():
            if not isinstance(leaf, bool | None):
                yield place, str(leaf), annotation, default


def walk(annotation: Any, value: Any, keys: Keys = (), default: Any = None) -> Iterator[tuple[Keys, Any, Any, Any]]:
    """Every type and marker that may apply to each place in `value`, with the value and the default there."""
    yield keys, annotation, value, default
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        for option in arguments:
            yield from walk(option, value, keys, default)
    elif models_in(annotation):
        for key, field in fields_of(annotation).items():
            for part in (field.annotation, *field.metadata) if key in children(value) else ():
                yield from walk(part, value[key], (*keys, key), field.default)
    elif isinstance(origin, type) and arguments:
        types = [arguments[-1]] if issubclass(origin, Mapping) else [each for each in arguments if each is not ...]
        for index, (key, item) in enumerate(children(value).items()):
            yield from walk(types[min(index, len(types) - 1)], item, (*keys, key))


_REQUIREMENTS = {
    **dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), "should be a mapping of settings"),
    **dict.fromkeys(("tuple_type", "list_type"), "should be a list, such as [a, b]"),
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float"), "should be a whole number, such as 1000 or 1e3"),
    **dict.fromkeys(("float_parsing", "float_type"), "should be a number, such as 0.5 or 3e-4"),
    "int_parsing_size": "is too large for a whole number",
    "string_type": "should be text, in quotes if it looks like something else",
    "missing": "must be given",
}


def requirement(detail: Any) -> str:
    """What the value of one of a `ValidationError`'s details should be."""
    return _REQUIREMENTS.get(detail["type"]) or detail["msg"].removeprefix("Input ").removeprefix("Value error, ")


def place_of(detail: Any, data: Any) -> Keys:
    """Where an error is. Pydantic's location also names the members of unions, which are no keys."""
    keys: Keys = ()
    for part in map(str, detail["loc"]):
        if part in children(data):
            keys, data = (*keys, part), children(data)[part]
    return (*keys, str(detail["loc"][-1])) if detail["type"] == "missing" else keys


def unknown_key(model: Any, data: Any, section: Keys, keys: Keys) -> str:
    """What to write in its place: the successor of a retired key, the same name in another section, or a near name."""
    retired = {key: step for each in installed().migrations() for key, step in each.retired.items()}
    types = [found for place, found, _, _ in walk(model, data) if place == keys[:-1]]
    known = {key for found in types for inner in models_in(found) for key in fields_of(inner)}
    elsewhere = dict.fromkeys(repr(key) for key, _ in all_keys(model) if key.rpartition(".")[2] == keys[-1])
    advice = suggestion(keys[-1], known)
    if elsewhere and not difflib.get_close_matches(keys[-1], known, cutoff=0.8):
        advice = f"Did you mean {' or '.join(elsewhere)}?"
    return f"unknown key. {retired.get(dotted(section + keys), advice)}"
