"""Expands `key=a,b` overrides into checked recipes."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import rlx
from rlx_sweep._runs import SECTIONS, as_text, listeners, settings_of

MAX_RUNS = 10_000

Grid: TypeAlias = Iterable[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Point:
    """One combination of the values. Its label has the settings that vary."""

    overrides: tuple[str, ...]
    report: rlx.Report
    label: str


def digest(recipe: Mapping[str, Any]) -> str:
    """Identifies an experiment by its resolved recipe."""
    settings = {key: value for key, value in recipe.items() if key not in listeners(recipe)}
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:10]


def expand(recipe: str | Mapping[str, Any], grid: Grid) -> dict[str, Point]:
    """By digest. Every combination is checked, so that a mistake in the last one shows before the first one starts."""
    axes = {key: _axis(key, values) for key, values in grid.items()} if isinstance(grid, Mapping) else _parse(grid)
    if (size := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise rlx.InputError(f"the grid has {size:,} runs, and the limit is {MAX_RUNS:,}")
    # A listener's settings are no part of a label, as they may hold a password.
    varied = [key for key in axes if len(axes[key]) > 1 and key.split(".")[0] in ("name", "seed", "device", *SECTIONS)]
    points: dict[str, Point] = {}
    for values in itertools.product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        overrides = tuple(f"{key}={value}" for key, value in chosen.items())
        try:
            report = rlx.check(recipe, overrides)
        except rlx.InputError as error:
            where = " ".join(f"{key}={chosen[key]}" for key in varied)
            raise rlx.InputError(f"with {where}: {error}" if where else str(error)) from error
        label = " ".join(f"{key}={as_text(settings_of(report.recipe).get(key, chosen[key]))}" for key in varied)
        points.setdefault(digest(report.recipe), Point(overrides, report, label))
    return points


def _axis(key: str, values: Any) -> list[str]:
    """Values from Python, as they are written in an override."""
    values = values.tolist() if hasattr(values, "tolist") and not callable(values) else values
    given = list(values) if isinstance(values, Iterable) and not isinstance(values, str | Mapping) else [values]
    if not given:
        raise rlx.InputError(f"{key} has no values to try; to set it to an empty list, give [[]]")
    axis = [json.dumps(rlx.to_plain(value, key), ensure_ascii=False) for value in given]
    code = {id(value): name for value, name in zip(given, axis, strict=True) if callable(value)}
    if len(set(code.values())) < len(code):
        raise rlx.InputError(f"{key}: two of these are defined alike, so their runs could not be told apart")
    return axis


def _parse(overrides: Iterable[str]) -> dict[str, list[str]]:
    axes: dict[str, list[str]] = {}
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, text = override.partition("=")
        if not key or not equals:
            raise rlx.InputError(f"{override!r} is not KEY=VALUE or KEY=A,B; put no spaces between the values")
        if key in axes:
            raise rlx.InputError(f"{key} is given twice; list all its values once, as {key}=A,B")
        axes[key] = list(dict.fromkeys(_split(text)))
        if "" in axes[key]:
            raise rlx.InputError(f"{key} has an empty value; put no spaces between the values, and no comma at the end")
    return axes


def _split(text: str) -> list[str]:
    """Splits at the commas that are outside brackets, braces and quotes."""
    values, start, depth, quote = [], 0, 0, ""
    for index, char in enumerate(text):
        if quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and (depth or not text[start:index].strip()):
            quote = char
        elif char in "[{":
            depth += 1
        elif char in "]}":
            depth = max(depth - 1, 0)
        elif char == "," and not depth:
            values.append(text[start:index])
            start = index + 1
    return [value.strip() for value in [*values, text[start:]]]
