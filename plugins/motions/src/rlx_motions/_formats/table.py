"""Splits text into rows of numbers, however it was saved."""

import csv
import itertools
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from .. import limits
from .._messages import Unreadable, quoted
from .._types import Floats
from .recording import check_length

# In this order, because a comma or a space can also be part of a field.
SEPARATORS = (";", "\t", "|", ",", " ")
_SAMPLE_ROWS = 51
_BASE_COLUMNS = 7
_BLANK = re.compile(r"[\s,;|\"\x1a]*|\s*(```|~~~)\w*\s*")
# Spreadsheets write their errors with a leading #, and those rows are not comments.
_COMMENT = re.compile(r"[\s\"]*(#(?!N/A|[A-Z/0]+[!?]|#+[,;\t])|%|//)")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.ASCII)
_MISSING = re.compile(r"n/?a|null|none|#\S+", re.I)


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [field.strip('"') for field in line.split()]
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if '"' in line else None
    return list(map(str.strip, fields or line.split(separator)))


def _is_number(field: str) -> bool:
    return len(field) < 100 and bool(_NUMBER.fullmatch(field))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, found in enumerate(re.finditer(r"(?!\Z)([^\r\n]*)\r?\n?", text), 1):
        if len(line := found[1]) > limits.LINE_CHARACTERS:
            raise Unreadable(
                f"line {number} is longer than {limits.LINE_CHARACTERS:,} characters, the limit. "
                "A motion has one frame on each line."
            )
        # A spreadsheet that took a whole row for one cell saves it in quotes.
        yield number, line[1:-1] if re.fullmatch('"[^"]*"', line) else line


class Table:
    """Examines the first lines of a text. `read` goes through the rest, once.

    With `has_base`, a row has at least a base's seven numbers, which tells rows from titles more surely.
    """

    def __init__(self, text: str, has_base: bool) -> None:
        # Counted first, so that far too many lines are refused at once.
        check_length(max(2, (max(text.count("\n"), text.count("\r")) - limits.TITLE_LINES) // 2), has_base)
        # The full-width forms of East Asian keyboards, and the typographic minus.
        self._text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
        self.has_base, lines = has_base, _lines(self._text)
        self.titles: list[tuple[int, str]] = []
        """The lines above the numbers, comments and header included."""
        for number, line in lines:
            if number > limits.TITLE_LINES:
                raise Unreadable(f"is not a motion file: its first {number - 1:,} lines hold no row of numbers.")
            if not _BLANK.fullmatch(line):
                if separator := next((each for each in SEPARATORS if self._is_row(line, each)), None):
                    break
                self.titles.append((number, line))
        else:
            last = f" The last is line {self.titles[-1][0]}, {quoted(self.titles[-1][1])}." if self.titles else ""
            raise Unreadable(f"has no frames: no line is a row of numbers.{last}")
        self.empty_rows: list[int] = []
        """The lines of bare separators between the frames that have been read."""
        self._separator, self._rest = separator, self._rows_in(lines)
        self._top = [(number, line), *itertools.islice(self._rest, _SAMPLE_ROWS)]
        if self._top[1:] and self._counts_columns(line):
            self.titles.append(self._top.pop(0))

        sample = [split(line, separator) for _, line in self._top[:_SAMPLE_ROWS]]
        self.width = Counter(map(len, sample)).most_common(1)[0][0]
        self._sample = [row for row in sample if len(row) == self.width]
        self.filled = [column for column in range(self.width) if any(row[column] for row in self._sample)]
        """The columns that are not empty."""
        self.starts_with_index = all(row[0].isdecimal() for row in self._sample)
        self.starts_with_number = all(_is_number(row[0]) for row in self._sample)
        self._check_top()

    def _rows_in(self, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        gap = list[int]()
        for number, line in lines:
            if _BLANK.fullmatch(line):
                gap += [number] if self._separator != " " and line.count(self._separator) >= _BASE_COLUMNS else []
            elif not _COMMENT.match(line):
                self.empty_rows += gap
                gap.clear()
                yield number, line

    def _is_row(self, line: str, separator: str) -> bool:
        """Whether a line is a row of numbers, even a faulty one, and not a title or a header."""
        if _COMMENT.match(line) or separator not in f"{line} ":
            return False
        filled = list(filter(None, split(line, separator)))
        numbers = sum(_is_number(field) or bool(_MISSING.fullmatch(field)) for field in filled)
        # Rows may have columns of notes, and titles may hold numbers.
        has_enough = numbers >= (_BASE_COLUMNS if self.has_base or separator == " " else 3)
        return (has_enough and 3 * numbers >= len(filled)) or (not self.has_base and 2 * numbers > len(filled))

    def _counts_columns(self, line: str) -> bool:
        """pandas names unnamed columns 0, 1, 2, ..., which looks like a frame."""
        fields = list(filter(None, split(line, self._separator)))
        if not self.has_base:
            return len(fields) > 1 and fields == list(map(str, range(len(fields))))
        numbers = [float(field.replace(",", ".")) for field in fields if _is_number(field)]
        return bool(numbers) and any(numbers == list(range(start, start + len(numbers))) for start in (0, 1))

    def _check_top(self) -> None:
        """A damaged first row must not pass for a title."""
        for number, line in self.titles[-1:]:
            fields = list(filter(None, split(line, self._separator)))
            numbers = list(filter(_is_number, fields))
            is_stub = len(numbers) == len(fields) < _BASE_COLUMNS and re.search(r"\d[.,]\d{3}", line)
            if not _COMMENT.match(line) and (is_stub if self.has_base else "." in "".join(numbers)):
                raise Unreadable(f"line {number}: has {len(numbers)} numbers, but the other rows have {self.width}.")
        cells = (row[column] for row in self._sample for column in self.filled)
        is_wide = self.has_base and self._separator == "," and self.width > 44
        if is_wide and all(re.fullmatch(r"-?\d+(e[-+]\d+)?", cell) for cell in cells):
            raise Unreadable(
                f"line {self._top[0][0]}: commas seem to be both the separator and the decimal mark. "
                "Save it with semicolons between fields, or with decimal points."
            )

    def read(self, columns: Sequence[int], named: int = 0) -> tuple[Floats, Sequence[int]]:
        """The finite numbers (frames, columns) in some of the columns, and the line of each frame.

        Rows may differ in the empty cells and notes at their ends, up to the `named` columns of the header.
        """
        least = max(*columns, self.filled[-1] if self.has_base else 0) + 1
        most = max(self.filled[-1] + 1, named)
        cells = "".join(cell for row in self._sample for column, cell in enumerate(row) if column in columns)
        mark = "," if cells.count(",") > cells.count(".") else "."
        values, lines, rows = array("d"), array("l"), itertools.chain(self._top, self._rest)
        for number, line in rows:
            lines.append(number)
            fields = split(line, self._separator)
            if len(fields) < least or (len(fields) != self.width and any(fields[most:])):
                raise self._misfit(number, fields, least, is_last=next(rows, None) is None)
            try:
                if mark == ",":
                    raise ValueError
                values.fromlist([float(fields[column]) for column in columns])
            except ValueError:
                values.fromlist([_parse(number, column, fields[column], mark) for column in columns])
        check_length(len(lines), self.has_base)
        if self.has_base and self._text.endswith(line) and self.width - 1 in columns:
            _check_last_number(lines[-1], fields[-1], [row[-1] for row in self._sample[: len(lines) - 1]])
        table = np.frombuffer(values).reshape(len(lines), len(columns))
        for frame, column in np.argwhere(~(np.abs(table) < limits.MAGNITUDE))[:1]:
            value = table[frame, column]
            what = "NaN" if np.isnan(value) else "infinite" if np.isinf(value) else f"too large ({value:g})"
            raise Unreadable(f"line {lines[frame]}, column {columns[column] + 1}: the value is {what}.")
        return table, lines

    def _misfit(self, number: int, fields: list[str], least: int, is_last: bool) -> Unreadable:
        if not any(map(_is_number, fields)):
            return Unreadable(f"line {number}: {quoted(self._separator.join(fields))} is not a row of numbers.")
        cause = " The last row is cut off." if is_last and len(fields) < least else ""
        return Unreadable(f"line {number}: has {len(fields)} values, but the other rows have {least}.{cause}")


def _parse(line: int, column: int, text: str, mark: str) -> float:
    if not text:
        problem = "the value is missing (an empty cell, NaN, or a row that is cut off)"
    elif ("." if mark == "," else ",") in text and _is_number(text):
        problem = f"{quoted(text)} is ambiguous, because the other numbers have '{mark}' as their decimal mark"
    else:
        try:
            return float(text.replace(mark, "."))
        except ValueError:
            problem = f"{quoted(text)} is not a plain number, such as -0.25"
    raise Unreadable(f"line {line}, column {column + 1}: {problem}.")


def _check_last_number(line: int, last: str, above: list[str]) -> None:
    """A file that is cut inside its last number still parses. Only the missing digits show it."""
    own, *others = (len(field.lstrip("+-").lstrip("0123456789")) for field in (last, *above))
    # Equal lengths in a column that never changes, or in a few rows, can be chance.
    if len(set(others)) == 1 and own < others[0] and (len(set(above)) > 8 or above[0].endswith("00")):
        raise Unreadable(
            f"line {line}: the last row is cut off: the file ends in {quoted(last)}, which has fewer digits "
            "than the numbers above it. If that number is right, end the line."
        )
