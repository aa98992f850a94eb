"""Finds the header of a table, and the units in it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .. import limits
from .._messages import Unreadable
from .table import SEPARATORS, Table, split

FEWEST_NAMES = 4
_UNITS = {
    spelling: unit
    for unit, spellings in {
        "m": "m metre metres meter meters",
        "cm": "cm centimetre centimetres centimeter centimeters",
        "mm": "mm millimetre millimetres millimeter millimeters",
        "radians": "rad radian radians",
        "degrees": "deg degree degrees ° \ufffd",  # the last is ° from an 8-bit code page
        "s": "s sec second seconds",
        "ms": "ms msec millisecond milliseconds",
    }.items()
    for spelling in spellings.split()
}


class Heading(NamedTuple):
    column: int
    name: str
    unit: str | None = None


def heading_of(column: int, text: str, joint_names: Sequence[str]) -> Heading:
    """Takes the unit off a name such as `x (cm)`, `x [cm]` or `x_cm`, unless it is part of a joint's name."""
    if (text := text[:200]) in joint_names:
        return Heading(column, text)
    if bracketed := re.fullmatch(r"(.*?)[(\[]\s*([^\d\s()\[\]][^()\[\]]*)[)\]]", text):
        name, unit = bracketed[1], bracketed[2].strip().lower()
        if unit not in ("x", "y", "z", "w"):
            return Heading(column, name.strip(), None if unit == "-" else _UNITS.get(unit, unit))
    if (suffixed := re.fullmatch(r"(.+)[ _/-](\w+|\W)", text)) and suffixed[2].lower() in _UNITS:
        return Heading(column, suffixed[1], _UNITS[suffixed[2].lower()])
    return Heading(column, text)


def find_header(table: Table, joint_names: Sequence[str], is_known: Callable[[str], bool]) -> list[Heading] | None:
    """The line above the numbers that names the columns best, with the units from a row below it."""

    def known(fields: list[str]) -> int:
        return sum(is_known(heading_of(0, text, joint_names).name) for text in fields[: limits.NAMES])

    lines = [(number, line.lstrip(" #%/")) for number, line in table.titles[-20:]]
    # `numpy.savetxt` does not give its header the separator of its rows.
    rows = [(number, split(line, separator)) for number, line in lines for separator in SEPARATORS]
    rows = [(number, fields) for number, fields in rows if fields[1:] or table.width == 1]
    if not rows:
        return None
    number, fields = max(rows, key=lambda row: (known(row[1]), _aligned(row[1], table) is not None, -row[0]))
    # Rows may leave out the empty cells at their end.
    names = fields if not table.has_base and known(fields) and len(fields) > table.width else _aligned(fields, table)
    if names is None:
        # Reading past names that do not fit would risk the wrong order.
        if known(fields) >= (FEWEST_NAMES if table.has_base else min(2, table.width)):
            raise Unreadable(
                f"line {number}: names {sum(map(bool, fields))} columns, but the rows have {len(table.filled)} values."
            )
        return None
    headings = [heading_of(column, name, joint_names) for column, name in enumerate(names)]
    for later, cells in rows:
        units = [cell.strip("()[] ").lower() for cell in cells]
        if later > number and len(units) >= len(names) - 1 and any(unit in _UNITS for unit in units):
            units = [""] * (len(names) - len(units)) + units
            headings = [
                heading._replace(unit=heading.unit or (_UNITS.get(unit, unit) if unit not in ("", "-") else None))
                for heading, unit in zip(headings, units, strict=False)
            ]
    return headings


def _aligned(fields: list[str], table: Table) -> list[str] | None:
    """One field for each column of the table, if the line has that."""
    needed = table.filled[-1] + 1
    while fields and not fields[-1]:
        fields = fields[:-1]
    if needed <= len(fields) <= table.width:
        return fields
    # R, and pandas between spaces, write no name above the index.
    return ["", *fields] if len(fields) == needed - 1 and table.starts_with_index else None
