"""The table as CSV, Markdown, LaTeX and HTML. In each, names stay text."""

import csv
import html
import io
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from rlx_sweep._compare.statistics import Score

_LEGEND = "Interquartile mean over n runs, with its 95% bootstrap interval in brackets. One run has no interval."
_NAMES = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[*"},  # After the end of a row, these would be its options.
    **{char: f"\\text{name}{{}}" for char, name in _NAMES.items()},
}


@dataclass(frozen=True, repr=False)
class Table:
    """Each row is a label, and the scores that it has, by column."""

    columns: Sequence[str]
    rows: Sequence[tuple[str, Mapping[str, Score]]]

    def to_csv(self) -> str:
        """Four fields for each column, with every digit."""
        text = io.StringIO()
        writer = csv.writer(text)
        heads = [f"{name} {part}" for name in self.columns for part in ("iqm", "low", "high", "runs")]
        writer.writerow(map(_no_formula, ["group", *heads]))
        for label, scores in self.rows:
            fields = [field for name in self.columns for field in _fields(scores.get(name))]
            writer.writerow([_no_formula(label), *fields])
        return text.getvalue()

    def to_markdown(self) -> str:
        rows = self._cells(lambda text: re.sub(r"[\\|*`\[\]<>&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text))
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        return "\n".join([*lines, "", _LEGEND, ""])

    def to_latex(self) -> str:
        """A `tabular` that needs no package."""
        rows = self._cells(lambda text: re.sub("-(?=-)", "-{}", text.translate(str.maketrans(_LATEX))), "${}$")
        head, *body = [" & ".join(row) + r" \\" for row in rows]
        begin = rf"\begin{{tabular}}{{l{'c' * len(self.columns)}}}"
        return "\n".join([f"% {_LEGEND}", begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        head, *body = self._cells(html.escape)
        rows = ["".join(f"<th>{cell}</th>" for cell in head)]
        rows += [f"<th>{label}</th>" + "".join(f"<td>{cell}</td>" for cell in cells) for label, *cells in body]
        # These classes keep a notebook from reading a dollar sign as mathematics.
        begin = f'<table class="tex2jax_ignore mathjax_ignore"><caption>{_LEGEND}</caption>'
        return "\n".join([begin, *(f"<tr>{row}</tr>" for row in rows), "</table>"])

    def _cells(self, escape: Callable[[str], str], numeric: str = "{}") -> list[list[str]]:
        decimals = {name: _decimals([own[name].iqm for _, own in self.rows if name in own]) for name in self.columns}
        rows = [["group", *map(escape, self.columns)]]
        for label, own in self.rows:
            cells = [_cell(own[name], decimals[name], numeric) if name in own else "-" for name in self.columns]
            rows.append([escape(label), *cells])
        return [[" ".join(cell.split()) for cell in row] for row in rows]


def _no_formula(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{text}" if re.match(r"[\t\r]|\s*[=+@-]", text) else text


def _fields(score: Score | None) -> tuple[str | float, ...]:
    return (score.iqm, *(score.interval or ("", "")), sum(score.sets)) if score else ("", "", "", 0)


def _cell(score: Score, decimals: int, numeric: str) -> str:
    parts = [f"{score.iqm:z.{decimals}f}"]
    if score.interval:
        parts.append("[" + ", ".join(f"{end:z.{decimals}f}" for end in score.interval) + "]")
    return " ".join(map(numeric.format, [*parts, f"(n={score.counted})"]))


def _decimals(values: Sequence[float]) -> int:
    """As many as give the largest value of a column three significant digits."""
    largest = max(map(abs, values), default=0)
    return max(0, 2 - math.floor(math.log10(largest))) if largest else 0
