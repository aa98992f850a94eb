"""Splits text into a table, however it was saved. What the columns mean is left to `columns.py`."""

import csv
import io
import itertools
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

import rlx

from . import limits
from .messages import Unreadable, quoted, too_many_frames
from .motion import Floats

Line = tuple[int, str]

# In this order, because a comma or a space can also be part of a field.
_SEPARATORS = (";", "\t", "|", ",", " ")
_SAMPLE_ROWS = 50
_FEWEST_COLUMNS = 7
_BLANK = re.compile(r"[\s,;|\"\x1a]*|\s*(```|~~~)\w*\s*")
# Spreadsheets write their errors with a leading #, and those rows are not comments.
_COMMENT = re.compile(r"[\s\"]*(#(?!N/A|[A-Z/0]+[!?]|#+[,;\t])|%|//)")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.ASCII)
_MISSING = re.compile(r"n/?a|null|none|#\S+", re.I)


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [field.strip('"') for field in line.split()]
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator)


def splits(line: str) -> Iterator[list[str]]:
    """The fields of a line for each separator: `numpy.savetxt` does not make its header match its rows."""
    for separator in _SEPARATORS:
        yield [field.strip() for field in split(line, separator)]


def is_number(field: str) -> bool:
    return len(field) < 100 and bool(_NUMBER.fullmatch(field.strip()))


def _separator_of_numbers(line: str, any_width: bool) -> str | None:
    """The separator of a line that is a row of numbers, even a faulty one, or None for a title or a header."""
    for separator, fields in zip(_SEPARATORS, splits(line), strict=True):
        filled = [field for field in fields if field]
        numbers = sum(is_number(field) or bool(_MISSING.fullmatch(field)) for field in filled)
        if numbers >= _FEWEST_COLUMNS and 3 * numbers >= len(filled):
            return separator
        # Among few columns, only the first separator that the line has counts, and a title may hold a number.
        if any_width and (separator == " " or separator in line.strip()):
            is_labelled = separator != " " and numbers >= 3 and 3 * numbers >= len(filled)
            return separator if 2 * numbers > len(filled) or is_labelled else None
    return None


class Table:
    """The first lines of a text are examined at once; `read` goes through the rest.

    A table has at least a base's seven columns, which show more faults, unless it is of `any_width`.
    """

    def __init__(self, data: bytes, any_width: bool = False) -> None:
        self._stream = io.TextIOWrapper(io.BytesIO(rlx.decode_text(data).encode()), "utf-8")
        self.any_width, self._most_frames = any_width, limits.TOTAL_FRAMES if any_width else limits.CLIP_FRAMES
        self._ends_in_newline = True
        self._lines = self._numbered_lines()
        self.titles: list[Line] = []
        """The lines above the numbers, comments and header included."""
        self.empty_rows: list[int] = []
        """Lines of bare separators between frames."""
        characters = 0
        for number, line in self._lines:
            characters += len(line)
            if number > limits.TITLE_LINES or characters > limits.TITLE_CHARACTERS:
                raise Unreadable(f"is not a motion file: its first {number - 1:,} lines hold no row of numbers.")
            if _BLANK.fullmatch(line):
                continue
            if not _COMMENT.match(line) and (separator := _separator_of_numbers(line, any_width)):
                break
            self.titles.append((number, line))
        else:
            raise Unreadable(self._why_no_rows())
        self.separator = separator
        self._rows = self._data_lines()
        self._sample = [(number, line), *itertools.islice(self._rows, _SAMPLE_ROWS)]
        self._take_numbered_header()
        rows = [split(line, separator) for _, line in self._sample]
        self.width = Counter(map(len, rows)).most_common(1)[0][0]
        rows = [row for row in rows if len(row) == self.width]
        self.filled = [column for column in range(self.width) if any(row[column].strip() for row in rows)]
        """The columns that are not empty."""
        self.starts_with_index = all(row[0].strip().isdecimal() for row in rows)
        self.starts_with_number = all(is_number(row[0]) for row in rows)
        self._check_top(rows)

    def _numbered_lines(self) -> Iterator[Line]:
        for number, line in enumerate(iter(lambda: self._stream.readline(limits.LINE_CHARACTERS + 1), ""), 1):
            if len(line) > limits.LINE_CHARACTERS:
                raise Unreadable(
                    f"line {number} is longer than {limits.LINE_CHARACTERS:,} characters, the limit. "
                    "A motion has one frame on each line."
                )
            if number > 2 * self._most_frames + limits.TITLE_LINES:
                raise too_many_frames()
            self._ends_in_newline = line.endswith("\n")
            # The typographic minus, and the full-width forms of East Asian keyboards.
            line = unicodedata.normalize("NFKC", line.rstrip("\n")).replace("\u2212", "-")
            # A spreadsheet that took a whole row for one cell saves it in quotes.
            is_one_cell = line.startswith('"') and line.find('"', 1) == len(line) - 1
            yield number, line[1:-1] if is_one_cell else line

    def _data_lines(self) -> Iterator[Line]:
        empty_rows = []
        for number, line in self._lines:
            if _BLANK.fullmatch(line):
                if self.separator != " " and line.count(self.separator) >= _FEWEST_COLUMNS:
                    empty_rows.append(number)
            elif not _COMMENT.match(line):
                self.empty_rows += empty_rows
                empty_rows = []
                yield number, line

    def _why_no_rows(self) -> str:
        if not self.titles:
            return "is empty."
        number, line = self.titles[-1]
        return f"has no frames: no line is a row of numbers. The last is line {number}, {quoted(line)}."

    def _take_numbered_header(self) -> None:
        """pandas names unnamed columns 0, 1, 2, ..., which looks like a frame."""
        fields = [field.strip() for field in split(self._sample[0][1], self.separator)]
        numbers = [float(field.replace(",", ".")) for field in fields if is_number(field)]
        counts = any(numbers == list(range(start, start + len(numbers))) for start in (0, 1))
        is_spelt_so = len(numbers) > 1 and list(filter(None, fields)) == list(map(str, range(len(numbers))))
        if is_spelt_so if self.any_width else numbers and counts:
            self.titles.append(self._sample.pop(0))
            if not self._sample:
                raise Unreadable(f"has no frames below its header in line {self.titles[-1][0]}.")

    def _check_top(self, rows: list[list[str]]) -> None:
        for number, line in self.titles[-1:]:
            fields = [field for field in split(line, self.separator) if field.strip()]
            if self.any_width and not _COMMENT.match(line) and any("." in each and is_number(each) for each in fields):
                raise Unreadable(f"line {number}: {quoted(line)} is not a row of numbers.")
            if (
                not self.any_width
                and 0 < len(fields) < _FEWEST_COLUMNS
                and all(map(is_number, fields))
                and re.search(r"\d[.,]\d{3}", line)
            ):
                raise Unreadable(f"line {number}: has {len(fields)} values, but the other rows have {self.width}.")
        fields = [row[column].strip() for row in rows for column in self.filled]
        is_wide = self.separator == "," and self.width > 44 and not self.any_width
        if is_wide and all(re.fullmatch(r"-?\d+(e[-+]\d+)?", f) for f in fields):
            raise Unreadable(
                f"line {self._sample[0][0]}: commas seem to be both the separator and the decimal mark. "
                "Save it with semicolons between fields, or with decimal points."
            )

    def read(self, columns: Sequence[int], width: int = 0) -> tuple[Floats, Sequence[int]]:
        """The finite numbers (frames, columns) in some of the columns, and the line of each frame.

        With `width`, a row may have any number of fields up to that.
        """
        sample = [split(line, self.separator) for _, line in self._sample]
        cells = [row[column] for row in sample if len(row) > max(columns) for column in columns]
        self._decimal_comma = sum("," in cell for cell in cells) > sum("." in cell for cell in cells)
        values, lines = array("d"), array("l")
        fields: list[str] = []
        for number, line in itertools.chain(self._sample, self._rows):
            if len(lines) == self._most_frames:
                raise too_many_frames()
            fields = split(line, self.separator)
            if width:
                if "".join(fields[width:]).strip():
                    raise Unreadable(f"line {number} has {len(fields)} values, but the table has {width} columns.")
                fields += [""] * (width - len(fields))
            elif len(fields) != self.width:
                fields = self._fit(number, fields)
            try:
                if self._decimal_comma:
                    raise ValueError
                values.fromlist([float(fields[column]) for column in columns])
            except ValueError:
                values.fromlist([self._number(number, column, fields[column]) for column in columns])
            lines.append(number)
        if not (self._ends_in_newline or self.any_width) and self.width - 1 in columns:
            self._check_last_number(lines[-1], fields[-1], [row[-1] for row in sample[: len(lines) - 1]])
        table = np.frombuffer(values).reshape(len(lines), len(columns))
        bad = ~(np.abs(table) < (np.inf if self.any_width else limits.MAGNITUDE))
        if bad.any():
            frame, column = divmod(int(bad.argmax()), len(columns))
            value = table[frame, column]
            what = "NaN" if np.isnan(value) else "infinite" if np.isinf(value) else f"too large ({value:g})"
            raise Unreadable(f"line {lines[frame]}, column {columns[column] + 1}: the value is {what}.")
        return table, lines

    def _fit(self, number: int, fields: list[str]) -> list[str]:
        """Lets a row differ from the others by empty fields at its end, and by nothing else."""
        needed = self.filled[-1] + 1
        if len(fields) >= needed and not "".join(fields[needed:]).strip():
            return fields
        if not any(map(is_number, fields)):
            raise Unreadable(f"line {number}: {quoted(self.separator.join(fields))} is not a row of numbers.")
        is_last = (self._sample[-1][0] <= number) and next(self._rows, None) is None
        cause = " The last row is cut off." if is_last and len(fields) < needed else ""
        raise Unreadable(f"line {number}: has {len(fields)} values, but the other rows have {needed}.{cause}")

    def _number(self, line: int, column: int, field: str) -> float:
        text = field.strip()
        if not text:
            problem = "the value is missing (an empty cell, NaN, or a row that is cut off)"
        elif ("." if self._decimal_comma else ",") in text and is_number(text):
            mark = "comma" if self._decimal_comma else "point"
            problem = f"{quoted(text)} is ambiguous, because the other numbers have a decimal {mark}"
        else:
            try:
                return float(text.replace(",", ".") if self._decimal_comma else text)
            except ValueError:
                problem = f"{quoted(text)} is not a plain number, such as -0.25"
        raise Unreadable(f"line {line}, column {column + 1}: {problem}.")

    @staticmethod
    def _check_last_number(line: int, last: str, above: list[str]) -> None:
        """A file cut inside its last number still parses; only the missing digits give it away."""

        def digits(field: str) -> int:
            return len(field.strip().lstrip("+-").lstrip("0123456789"))

        usual = {digits(field) for field in above}
        # Equal lengths in a column that never changes, or in a few rows, can be chance.
        if len(usual) == 1 and digits(last) < min(usual) and (len(set(above)) > 8 or above[0].endswith("00")):
            raise Unreadable(
                f"line {line}: the last row is cut off: the file ends in {quoted(last)}, which has fewer digits "
                "than the numbers above it. If that number is right, end the line."
            )
