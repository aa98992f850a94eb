"""Turns recipes, names and tables into what MLflow and spreadsheets take as plain text."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

_MAX_KEY = 250
_MAX_VALUE = 6000


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A recipe by dotted keys, as overrides name them. Lists stay whole."""
    flat = {}
    for name, value in tree.items():
        if isinstance(value, Mapping) and value:
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def as_params(recipe: Mapping[str, Any]) -> dict[str, str]:
    """A recipe as MLflow's parameters. Where it is logged is no part of the experiment."""
    settings = flatten({key: value for key, value in recipe.items() if key != "mlflow"})
    return {key: as_value(value) for key, value in settings.items()}


def as_text(value: Any) -> str:
    """A setting as one would type it in an override."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def as_value(value: Any) -> str:
    """A setting within MLflow's limit on length."""
    text = as_text(value)
    return text if len(text) <= _MAX_VALUE else _marked(text[: _MAX_VALUE - 9], text)


@lru_cache(maxsize=4096)
def as_key(name: str) -> str:
    """A name that MLflow accepts as a key or relative path. Different names stay different."""
    parts = re.sub(r"[^\w./ -]", "_", name).split("/")
    key = "/".join(re.sub(r"^\.{2,}|^\.?$", "_", part) for part in parts)
    return key if key == name and len(key) <= _MAX_KEY else _marked(key[: _MAX_KEY - 9], name)


def as_file_name(name: str) -> str:
    """As `as_key`, for one file: it keeps the suffix, by which the UI knows how to show it."""
    stem, suffix = re.fullmatch(r"(.*?)(\.[A-Za-z0-9]{1,8})?", name, re.DOTALL).groups("")  # type: ignore[union-attr]
    safe = re.sub(r"[^\w -]", "_", stem)[:50]
    return name if stem and safe == stem else _marked(safe, name) + suffix


def _marked(altered: str, original: str) -> str:
    return f"{altered}-{hashlib.sha256(original.encode(errors='replace')).hexdigest()[:8]}"


def as_csv(rows: Sequence[Mapping[str, str | float]]) -> bytes:
    """A table in which no text can be taken for a spreadsheet formula."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column, "")) for column in columns] for row in rows)
    return text.getvalue().encode(errors="replace")


def _cell(value: str | float) -> str | float:
    if isinstance(value, str) and (value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))):
        return "'" + value
    return value
