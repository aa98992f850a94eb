"""The assertions of the contracts. Each says what is wrong and where."""

import dataclasses
import math
import numbers
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from rlx import Column

__tracebackhide__ = True

Snapshot = dict[str, Any]


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


def snapshot(value: Any, place: str = "") -> Snapshot:
    """Copies of all the leaves of a nested value, by their places in it."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        parts = {f"{place}.{key}".lstrip("."): item for key, item in value.items()}
    elif isinstance(value, list | tuple):
        parts = {f"{place}[{index}]": item for index, item in enumerate(value)}
    else:
        return {place: value.copy() if isinstance(value, np.ndarray) else value}
    return {key: leaf for inner, item in parts.items() for key, leaf in snapshot(item, inner).items()}


def first_difference(first: Snapshot, second: Snapshot) -> str | None:
    for place in first | second:
        if place not in first or place not in second or not _is_equal(first[place], second[place]):
            return place
    return None


def _is_equal(first: Any, second: Any) -> bool:
    return np.array_equal(first, second, equal_nan=np.asarray(first).dtype.kind == np.asarray(second).dtype.kind == "f")


def expect_same(first: Snapshot, second: Snapshot, complaint: str) -> None:
    place = first_difference(first, second)
    expect(place is None, f"{complaint} (first at {place})")


def expect_array(value: Any, shape: tuple[int, ...], dtype: str | None, what: str) -> None:
    """A finite array. Without a `dtype`, floats of any width will do."""
    expect(isinstance(value, np.ndarray), f"{what} is a {type(value).__name__}, not a NumPy array")
    expect(value.shape == shape, f"{what} has shape {value.shape}, and should have {shape}")
    is_right = value.dtype == dtype if dtype else value.dtype.kind == "f"
    expect(is_right, f"{what} holds {value.dtype}, and should hold {dtype or 'floats'}")
    expect(np.isfinite(value).all(), f"{what} holds NaN or infinity")


def expect_columns(arrays: Any, columns: Mapping[str, Column], rows: tuple[int, ...], what: str) -> None:
    """Exactly these named arrays, with the leading axes `rows`."""
    expect(isinstance(arrays, Mapping), f"{what} is a {type(arrays).__name__}, not a mapping of names to arrays")
    expect(set(arrays) == set(columns), f"{what} has {sorted(arrays)}, and should have {sorted(columns)}")
    for name, column in columns.items():
        expect_array(arrays[name], (*rows, *column.shape), column.dtype, f"{what}[{name!r}]")


def expect_numbers(values: Any, what: str) -> None:
    """Finite plain numbers by name."""
    expect(isinstance(values, Mapping), f"{what} are a {type(values).__name__}, not a mapping of names to numbers")
    for name, value in values.items():
        expect(isinstance(name, str), f"{what} have the name {name!r}, which is not text")
        expect(isinstance(value, numbers.Real), f"{what}: {name} is a {type(value).__name__}; convert it with float()")
        expect(math.isfinite(value), f"{what}: {name} is {value}")


@contextmanager
def no_global_randomness() -> Iterator[None]:
    before = _global_streams()
    yield
    for name, state in _global_streams().items():
        expect(
            first_difference(before.get(name, state), state) is None,
            f"the global generator of {name} was used or seeded, which disturbs other components and is not saved; "
            "make a generator of your own from context.seed"
            + (", and build layers within rlx.torch_tools.seeded(context.seed)" if name == "torch" else ""),
        )


def _global_streams() -> dict[str, Snapshot]:
    streams = {"random": snapshot(hash(random.getstate())), "numpy.random": snapshot(np.random.get_state())}
    if torch := sys.modules.get("torch"):
        streams["torch"] = snapshot(torch.get_rng_state().numpy())
    return streams


class Watch:
    """Remembers values, to find out later whether their arrays have been written to."""

    def __init__(self) -> None:
        self._watched: list[tuple[str, Any, Snapshot]] = []

    def add(self, what: str, value: Any) -> None:
        self._watched.append((what, value, snapshot(value, what)))

    def expect_unchanged(self, complaint: str) -> None:
        for what, value, before in self._watched:
            expect_same(before, snapshot(value, what), complaint)
