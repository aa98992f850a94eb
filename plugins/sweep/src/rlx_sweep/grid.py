"""Expands `key=a,b` overrides into runs, and gives each run a folder that depends only on its recipe."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import rlx

MAX_RUNS = 10_000

Grid: TypeAlias = Sequence[str] | Mapping[str, Sequence[Any]]


def digest(recipe: Mapping[str, Any]) -> str:
    """Identifies an experiment by its resolved recipe. Where it is logged makes no difference."""
    settings = {key: value for key, value in recipe.items() if key != "mlflow"}
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Point:
    """One run of the grid."""

    overrides: tuple[str, ...]
    report: rlx.Report
    label: str
    """The settings that vary."""

    @property
    def digest(self) -> str:
        return digest(self.report.recipe)

    @property
    def needs_this_process(self) -> bool:
        """Whether it names code that no worker could import."""
        return "__main__:" in json.dumps(self.report.recipe, default=str)

    def folder(self, out: Path) -> Path:
        """An earlier sweep may have varied other keys, so an existing folder is known by its digest alone."""
        readable = re.sub(r"[^A-Za-z0-9_.]+", "-", self.label).strip("-.")[:80] or "run"
        return next((path for path in out.glob(f"*-{self.digest}") if path.is_dir()), out / f"{readable}-{self.digest}")


def split_values(text: str) -> list[str]:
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


def read_axes(overrides: Grid) -> dict[str, list[str]]:
    """Each key's values, as they are written in an override."""
    if isinstance(overrides, Mapping):
        if empty := [key for key, values in overrides.items() if not values]:
            raise rlx.InputError(f"{empty[0]} has no values to try; to set it to an empty list, give [[]]")
        return {key: [json.dumps(value, ensure_ascii=False) for value in values] for key, values in overrides.items()}
    axes: dict[str, list[str]] = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not key or not equals:
            raise rlx.InputError(f"{override!r} is not KEY=VALUE or KEY=A,B; put no spaces between the values")
        if key in axes:
            raise rlx.InputError(f"{key} is given twice; list all its values once, as {key}=A,B")
        axes[key] = list(dict.fromkeys(split_values(text)))
        if "" in axes[key]:
            raise rlx.InputError(f"{key} has an empty value; put no spaces between the values, and no comma at the end")
    return axes


def expand(recipe: str | Mapping[str, Any], overrides: Grid) -> list[Point]:
    """Checks every combination, so that a mistake in the last one shows before the first one starts."""
    axes = read_axes(overrides)
    size = math.prod(map(len, axes.values()))
    if size > MAX_RUNS:
        raise rlx.InputError(f"the grid has {size:,} runs, and the limit is {MAX_RUNS:,}")
    varied = [key for key, values in axes.items() if len(values) > 1]
    points: dict[str, Point] = {}
    for values in itertools.product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        own = tuple(f"{key}={value}" for key, value in chosen.items())
        try:
            report = rlx.check(recipe, own)
        except rlx.InputError as error:
            where = " ".join(f"{key}={chosen[key]}" for key in varied if not key.startswith("mlflow"))
            raise rlx.InputError(f"with {where}: {error}" if where else str(error)) from error
        point = Point(own, report, " ".join(f"{key}={_setting(report.recipe, key)}" for key in varied))
        points.setdefault(point.digest, point)
    return list(points.values())


def _setting(recipe: Any, key: str) -> str:
    for part in key.split("."):
        if not isinstance(recipe, Mapping):
            break
        recipe = recipe.get(part)
    return recipe if isinstance(recipe, str) else json.dumps(recipe, separators=(",", ":"), default=str)
