"""Reads a file that holds any model's qpos just as it is: by the names of its columns, or in their order."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .contents import open_content
from .headers import Heading, find_header, heading_of
from .messages import Unreadable, quoted, some
from .motion import Floats
from .records import as_array, names_in
from .text import Table

_TIME = re.compile(r"(?:time|t|timestamp|seconds)(?:_([un]s))?")
_TIME_UNITS = {None: 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_JOINT_UNITS = {None: 1.0, "radians": 1.0, "degrees": math.pi / 180, "m": 1.0, "cm": 1e-2, "mm": 1e-3}


@dataclass(frozen=True)
class Recording:
    qpos: Floats
    times: Floats | None
    """Of each frame, in seconds, if the file says."""
    lines: Sequence[int] | None = None
    is_named: bool = True


def read_recording(file: Path, names: Sequence[str]) -> Recording:
    """`names` are those of the columns of `qpos`."""
    content = open_content(file, any_width=True)
    if isinstance(content, Table):
        return _from_table(content, names)
    if isinstance(content, Mapping):
        return _from_arrays(content, names)
    return replace(_from_arrays({"qpos": content}, names), is_named=False)


def _from_table(table: Table, names: Sequence[str]) -> Recording:
    headings = find_header(table, lambda heading: bool(_meant(heading, names) or _TIME.fullmatch(_plain(heading.name))))
    headings = headings or [Heading(column, "", "") for column in range(table.filled[-1] + 1)]
    clock = next((each for each in headings if each.text not in names and _TIME.fullmatch(_plain(each.name))), None)
    # Spreadsheets leave empty columns.
    others = [each for each in headings if each is not clock and (each.text or each.column in table.filled)]
    if is_named := any(_meant(each, names) for each in others):
        others = _in_order(headings, names)
    elif len(others) != len(names):
        raise Unreadable(
            f"has {len(others)} columns of positions, but the model's qpos has {len(names)}; "
            f"a header can name them: time, {some(names, 12)}"
        )
    values, lines = table.read([each.column for each in (*others, clock) if each], len(headings))
    qpos = values[:, : len(names)] * _factors(others, names)
    if clock is None:
        return Recording(qpos, None, lines, is_named)
    unit = clock.unit or _plain(clock.name).partition("_")[2] or None
    return Recording(qpos, values[:, -1] * _factor(clock, unit, _TIME_UNITS), lines, is_named)


def _from_arrays(arrays: Mapping[str, Any], names: Sequence[str]) -> Recording:
    if "qpos" not in arrays:
        raise Unreadable(f"has no array `qpos`; it has {some([str(key) for key in arrays], 8) or 'none'}")
    qpos = as_array("qpos", arrays["qpos"]).astype(np.float64)
    if qpos.ndim == 1 and len(names) == 1:
        qpos = qpos[:, None]
    if "joint_names" in arrays and qpos.ndim == 2:
        labels = names_in("joint_names", arrays["joint_names"], qpos.shape[1])
        headings = _in_order([heading_of(column, label) for column, label in enumerate(labels)], names)
        qpos = qpos[:, [each.column for each in headings]] * _factors(headings, names)
    if qpos.ndim != 2 or qpos.shape[1] != len(names):
        raise Unreadable(f"`qpos` must have shape (frames, {len(names)}) for this model, not {qpos.shape}")
    key = next((key for key in ("time", "fps", "rate", "frequency", "dt") if key in arrays), None)
    if key is None:
        return Recording(qpos, None)
    clock = as_array(key, arrays[key]).astype(np.float64).ravel()
    if key == "time":
        if len(clock) != len(qpos):
            raise Unreadable(f"`time` has {len(clock)} numbers, but `qpos` has {len(qpos)} frames")
        return Recording(qpos, clock)
    if len(clock) != 1 or not 0 < clock[0] < np.inf:
        raise Unreadable(f"`{key}` must be one number above 0")
    return Recording(qpos, np.arange(len(qpos)) * (clock[0] if key == "dt" else 1 / clock[0]))


def _plain(label: str) -> str:
    return re.sub(r"[\s_-]+", "_", label.strip().casefold())


def _meant(heading: Heading, names: Sequence[str]) -> str | None:
    """The name that a heading means, whatever its case and unit."""
    if heading.text in names:
        return heading.text
    # A letter from an 8-bit code page was replaced in decoding, and may be any.
    patterns = [re.escape(_plain(label)).replace("\ufffd", r"[^\0-\x7f]") for label in (heading.text, heading.name)]
    return next((name for name in names if re.fullmatch("|".join(patterns), _plain(name))), None)


def _in_order(headings: Sequence[Heading], names: Sequence[str]) -> list[Heading]:
    found: dict[str, Heading] = {}
    for heading in headings:
        if (name := _meant(heading, names)) and found.setdefault(name, heading) is not heading:
            raise Unreadable(f"has two columns for {name}")
    if missing := [name for name in names if name not in found]:
        raise Unreadable(f"has no column for {some(missing, 12)}; it has {some([each.text for each in headings], 12)}")
    return [found[name] for name in names]


def _factors(headings: Sequence[Heading], names: Sequence[str]) -> list[float]:
    """What gives each column SI units. A joint's own name may end in what looks like a unit."""
    return [
        _factor(each, None if each.text in names and each.text != each.name else each.unit, _JOINT_UNITS)
        for each in headings
    ]


def _factor(heading: Heading, unit: str | None, factors: Mapping[str | None, float]) -> float:
    if unit not in factors:
        raise Unreadable(f"the unit of the column {quoted(heading.text)} is none of {', '.join(filter(None, factors))}")
    return factors[unit]
