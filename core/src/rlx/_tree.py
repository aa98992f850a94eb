"""Nested mappings and lists, addressed by paths of keys."""

from collections.abc import Iterator
from typing import Any, TypeAlias

Keys: TypeAlias = tuple[str, ...]
"""A place in a recipe. Positions in a list are written as text too."""

dotted = ".".join


def children(value: Any) -> dict[str, Any]:
    """What a mapping or list holds, by key. Anything else holds nothing."""
    if isinstance(value, list | tuple):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def leaves(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Every single value, with its place."""
    if not isinstance(value, dict | list | tuple):
        yield keys, value
    for key, item in children(value).items():
        yield from leaves(item, (*keys, key))


def get(value: Any, keys: Keys, default: Any = None) -> Any:
    for key in keys:
        value = children(value).get(key, ...)
    return default if value is ... else value


def put(root: Any, keys: Keys, value: Any) -> None:
    """Sets a value whose parent exists."""
    parent = get(root, keys[:-1])
    parent[int(keys[-1]) if isinstance(parent, list) else keys[-1]] = value
