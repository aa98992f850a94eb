"""Reads a run's folder as what MLflow takes: keys, points and artifacts."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from rlx_mlflow import _migrations

_LONG_NUMBER = re.compile(r"-?\d+\.\d{6,}(e[-+]\d+)?")
Point = tuple[str, int, float | None]
"""A metric's key, a step, and the value, which is None if it is not finite."""


@cache
def as_key(name: str) -> str:
    """A name that MLflow accepts. Different names stay different."""
    key = "/".join(re.sub(r"^\.{2,}|^\.?$", "_", part) for part in re.sub(r"[^\w./ -]", "_", name).split("/"))
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return key if key == name and len(key) <= 250 else f"{key[:241]}-{digest}"


def points(lines: bytes) -> Iterator[Point]:
    """From rows of `metrics.jsonl`."""
    for line in lines.splitlines():
        with suppress(ValueError):  # A kill can leave half a row.
            row = json.loads(line)
            yield from ((as_key(name), row["step"], value) for name, value in row.items() if name != "step")


def artifacts(folder: Path) -> dict[str, Path]:
    """The tables and videos, by their names in MLflow. Without those of each evaluation, the last ones stand in."""
    places = {folder / "mlflow" / _migrations.OUTBOX: "", folder / "mlflow/sent": "", folder / "eval": "rlx eval/"}
    if not (folder / "mlflow/sent/eval").exists():
        places[folder / "evaluations"] = "last evaluation/"
    files = ((place, file) for place in places for file in sorted(place.rglob("[!.]*")) if file.is_file())
    return {places[place] + file.relative_to(place).as_posix(): file for place, file in files}


def rounded(table: Path) -> str:
    """A table with six significant digits, as the UI shows every one."""
    text, rows = io.StringIO(), csv.reader(io.StringIO(table.read_text("utf-8", "replace")))
    short = ([f"{float(cell):.6g}" if _LONG_NUMBER.fullmatch(cell) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(short)
    return text.getvalue()
