"""Reads joint positions from a text table, with or without a header, as people and spreadsheets save it."""

import codecs
import csv
import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

import rlx

_TIME_NAMES = {"time", "t", "timestamp", "seconds"}
_TIME_UNITS = {"": 1.0, "s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_JOINT_UNITS = {"": 1.0, "rad": 1.0, "m": 1.0, "cm": 1e-2, "mm": 1e-3} | dict.fromkeys(
    ("deg", "degrees", "°"), math.pi / 180
)
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.I | re.ASCII)
_WITH_UNIT = re.compile(r"(.+?)\s?[(\[](.+)[)\]]")
_BLANK = re.compile(r"[\s,;|\"\x1a]*|\s*```\w*\s*")
# Spreadsheets write their errors with a leading #, and those rows are not comments.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//)")
_MOST_CHARACTERS = 100_000

Line = tuple[int, str]


class Unreadable(Exception):
    """What is wrong with a file, in words that follow its name."""


def read_table(data: bytes, names: Sequence[str]) -> tuple[rlx.Array, rlx.Array | None, list[int]]:
    """The columns `names`, the seconds of each row if a column has them, and the line of each row."""
    lines = _lines(data)
    header, first = _find_header(lines, names)
    lines = [(number, line) for number, line in lines[first:] if not _COMMENT.match(line)]
    if not lines:
        raise Unreadable("has no rows of numbers")
    separator = _separator(lines[0][1])
    rows = [_split(line, separator) for _, line in lines]
    width = len(header or rows[0])
    for (number, _), row in zip(lines, rows, strict=True):
        if len(row) > width:
            raise Unreadable(f"line {number} has {len(row)} values, but the table has {width} columns")
    header = header or [""] * width
    clock = _time_column(header, names)
    # Spreadsheets leave empty columns, and data frames a nameless index.
    used = [column for column in range(width) if header[column] or any(row[column:][:1] > [""] for row in rows)]
    others = [column for column in used if not clock or column != clock[0]]
    if any(_joint_column(label, names) for label in header):
        columns, factors = columns_named(header, names)
    elif len(others) == len(names):
        columns, factors = others, [_unit(header[column], _JOINT_UNITS) for column in others]
    else:
        raise Unreadable(
            f"has {len(others)} columns of positions, but the model's qpos has {len(names)}; "
            f"a header can name them: time, {_listed(names)}"
        )
    if clock:
        columns, factors = [*columns, clock[0]], [*factors, clock[1]]
    numbers = [number for number, _ in lines]
    table = _numbers(rows, columns, numbers) * factors
    return table[:, : len(names)], table[:, -1] if clock else None, numbers


def columns_named(header: Sequence[str], names: Sequence[str]) -> tuple[list[int], list[float]]:
    """Where each of `names` is in a header, and the factor that gives SI units."""
    found: dict[str, tuple[int, float]] = {}
    for column, label in enumerate(header):
        if name := _joint_column(label, names):
            if name in found:
                raise Unreadable(f"has two columns for {name}")
            found[name] = column, 1.0 if label == name else _unit(label, _JOINT_UNITS)
    if missing := [name for name in names if name not in found]:
        raise Unreadable(f"has no column for {_listed(missing)}; it has {_listed(header)}")
    return [found[name][0] for name in names], [found[name][1] for name in names]


def _lines(data: bytes) -> list[Line]:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    if "\0" in text:
        raise Unreadable("is neither a NumPy file nor text in UTF-8")
    lines = []
    for number, line in enumerate(text.replace("\u2212", "-").splitlines(), 1):
        if len(line) > _MOST_CHARACTERS:
            raise Unreadable(f"line {number} is longer than {_MOST_CHARACTERS:,} characters; put a frame on each line")
        # A spreadsheet that took a whole row for one cell saves it in quotes.
        is_one_cell = line.startswith('"') and line.find('"', 1) == len(line) - 1
        if not _BLANK.fullmatch(line):
            lines.append((number, unicodedata.normalize("NFKC", line[1:-1] if is_one_cell else line)))
    return lines


def _find_header(lines: Sequence[Line], names: Sequence[str]) -> tuple[list[str] | None, int]:
    """The header, if there is one, and where the rows start. Titles may stand above both."""
    above: list[list[str]] = []
    for _, line in lines[:100]:
        # numpy.savetxt writes its header as a comment.
        fields = _split(line.lstrip("#%/ "), _separator(line))
        numbers = sum(bool(_NUMBER.fullmatch(field)) for field in fields)
        if not _COMMENT.match(line) and 2 * numbers > sum(map(bool, fields)):
            break
        above.append(fields)
    else:
        fields = []
    known = [sum(bool(_joint_column(label, names)) for label in row) + bool(_time_column(row, names)) for row in above]
    named = [index for index, row in enumerate(above) if known[index] and len(row) >= len(fields)]
    if named:
        index = max(named, key=lambda index: (known[index], index))
        return above[index], index + 1
    if len(fields) > 1 and fields == [str(column) for column in range(len(fields))]:
        return None, len(above) + 1  # as pandas labels nameless columns
    if above and not _COMMENT.match(lines[len(above) - 1][1]):
        if any("." in field and _NUMBER.fullmatch(field) for field in above[-1]):
            return None, len(above) - 1  # a faulty first row, which must not pass for a title
        if len(above[-1]) == len(fields) or any(known[-1:]):
            return above[-1], len(above)
    return None, len(above)


def _separator(line: str) -> str:
    # In this order, because a comma or a space can also be part of a field.
    return next((separator for separator in ";\t|," if separator in line.strip()), " ")


def _split(line: str, separator: str) -> list[str]:
    """Without the empty fields at the end."""
    if separator == " ":
        return [field.strip('"') for field in line.split()]
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    while fields and not fields[-1].strip():
        fields.pop()
    return [field.strip() for field in fields]


def _plain(label: str) -> str:
    return re.sub(r"[\s_-]+", "_", label.strip().casefold())


def _name_and_unit(label: str) -> tuple[str, str]:
    if match := _WITH_UNIT.fullmatch(label.strip()):
        return _plain(match[1]), _plain(match[2])
    name, _, unit = _plain(label).rpartition("_")
    return (name, unit) if name and unit in _TIME_UNITS | _JOINT_UNITS else (_plain(label), "")


def _unit(label: str, units: dict[str, float]) -> float:
    if (unit := _name_and_unit(label)[1]) not in units:
        raise Unreadable(f"the unit of the column {label!r} is none of {', '.join(filter(None, units))}")
    return units[unit]


def _joint_column(label: str, names: Sequence[str]) -> str | None:
    """The name that a label means, whatever its case and unit."""
    if label in names:
        return label
    return next((name for name in names if _plain(name) in (_plain(label), _name_and_unit(label)[0])), None)


def _time_column(header: Sequence[str], names: Sequence[str]) -> tuple[int, float] | None:
    for column, label in enumerate(header):
        if label not in names and _name_and_unit(label)[0] in _TIME_NAMES:
            return column, _unit(label, _TIME_UNITS)
    return None


def _numbers(rows: Sequence[list[str]], columns: Sequence[int], lines: Sequence[int]) -> rlx.Array:
    cells = [row[column] if column < len(row) else "" for row in rows for column in columns]
    decimal_comma = sum("," in cell for cell in cells) > sum("." in cell for cell in cells)
    other_mark = "." if decimal_comma else ","
    for index, cell in enumerate(cells):
        if other_mark in cell or not _NUMBER.fullmatch(cell):
            row, column = divmod(index, len(columns))
            problem = f"{cell[:40]!r} is not a plain number, such as -0{',' if decimal_comma else '.'}25"
            raise Unreadable(f"line {lines[row]}, column {columns[column] + 1}: {problem if cell else 'no value'}")
    return np.array([float(cell.replace(",", ".")) for cell in cells]).reshape(len(rows), len(columns))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:12]) + (", ..." if len(names) > 12 else "")
