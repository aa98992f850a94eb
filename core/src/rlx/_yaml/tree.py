"""Nested mappings and lists, addressed by paths of keys."""

from collections.abc import Iterator
from typing import Any, TypeAlias

Keys: TypeAlias = tuple[str, ...]
"""A place in a recipe. Positions in a list are written as text too."""


def dotted(keys: Keys) -> str:
    return ".".join(keys)


def children(value: Any) -> dict[str, Any]:
    """What a mapping or list holds, by key. Anything else holds nothing."""
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def leaves(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Every single value, with its place."""
    if isinstance(value, dict | list):
        for key, item in children(value).items():
            yield from leaves(item, (*keys, key))
    else:
        yield keys, value


def reach(value: Any, keys: Keys) -> tuple[Keys, Any]:
    """Follows `keys` as far as they exist. Returns those that did, and the value there."""
    for depth, key in enumerate(keys):
        inner = children(value)
        if key not in inner:
            return keys[:depth], value
        value = inner[key]
    return keys, value


def put(root: Any, keys: Keys, value: Any) -> None:
    """Sets a value whose parent exists."""
    parent = reach(root, keys[:-1])[1]
    parent[int(keys[-1]) if isinstance(parent, list) else keys[-1]] = value
