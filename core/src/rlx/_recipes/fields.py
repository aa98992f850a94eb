"""Reads settings classes: which values are paths or code, and which keys a section has."""

import typing
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Annotated, Any, Union

from pydantic import BaseModel

from rlx._settings import Code, Fixed, Location
from rlx._yaml.tree import Keys, children, leaves


def is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def fields_of(model: Any) -> dict[str, Any]:
    """A settings class's fields, by their keys in a recipe."""
    if not model.__pydantic_complete__:
        model.model_rebuild(raise_errors=False)
    return {field.alias or name: field for name, field in model.model_fields.items()}


def marked(model: Any, data: Any) -> Iterator[tuple[Keys, str, Location | Code]]:
    """The text in `data` that `model` marks as a path or as code. Code that is a field's own default is left out."""
    for keys, annotation, value, default in _walk(model, data, (), None):
        if isinstance(annotation, Location) or (isinstance(annotation, Code) and value != default):
            for place, text in leaves(value, keys):
                if isinstance(text, str):
                    yield place, text, annotation


def fixed(model: Any, data: Any) -> dict[Keys, Any]:
    """The places in `data` that `model` marks as `Fixed`, each with its default."""
    return {keys: default for keys, found, _, default in _walk(model, data, (), None) if isinstance(found, Fixed)}


def known_keys(model: Any, data: Any, section: Keys) -> set[str]:
    """The keys that `model` accepts in one of the mappings in `data`."""
    models = [found for keys, found, _, _ in _walk(model, data, (), None) if keys == section and is_model(found)]
    return {key for found in models for key in fields_of(found)}


def all_keys(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every field, nested ones too, by its dotted key. A field that holds settings comes before its own fields."""
    for key, field in fields_of(model).items():
        yield prefix + key, field
        for inner in models_in(field.annotation):
            if inner is not model:
                yield from all_keys(inner, f"{prefix}{key}.")


def models_in(annotation: Any) -> list[Any]:
    """The settings classes that a field may hold directly."""
    if typing.get_origin(annotation) in (Annotated, Union, UnionType):
        return [model for option in typing.get_args(annotation) for model in models_in(option)]
    return [annotation] if is_model(annotation) else []


def _walk(annotation: Any, value: Any, keys: Keys, default: Any) -> Iterator[tuple[Keys, Any, Any, Any]]:
    """Every type and marker that may apply to each place in `value`."""
    yield keys, annotation, value, default
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if is_model(annotation):
        for key, field in fields_of(annotation).items():
            if isinstance(value, dict) and key in value:
                for part in (field.annotation, *field.metadata):
                    yield from _walk(part, value[key], (*keys, key), field.default)
    elif origin in (Annotated, Union, UnionType):
        for option in arguments:
            yield from _walk(option, value, keys, default)
    elif isinstance(origin, type) and arguments:
        for index, (key, item) in enumerate(children(value).items()):
            if issubclass(origin, Mapping):
                inner = arguments[-1]
            else:
                inner = arguments[0] if arguments[-1] is ... else arguments[min(index, len(arguments) - 1)]
            yield from _walk(inner, item, (*keys, key), None)
