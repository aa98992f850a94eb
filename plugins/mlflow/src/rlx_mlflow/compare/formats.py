"""The table as CSV, Markdown, LaTeX and HTML. In each, names stay text."""

import html
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from rlx_mlflow.compare.statistics import Score
from rlx_mlflow.text import as_csv

_FIGURES = 3
_LEGEND = "Interquartile mean over n runs, with its 95% bootstrap interval in brackets. One run has no interval."
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[*"},  # After the end of a row, these would be its options.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


@dataclass(frozen=True)
class Table:
    """Each row is a label, and the scores that it has, by column."""

    columns: Sequence[str]
    rows: Sequence[tuple[str, Mapping[str, Score]]]


def to_csv(table: Table) -> str:
    """Four fields for each column, with every digit."""
    records = []
    for label, scores in table.rows:
        record: dict[str, str | float] = {"group": label}
        for name in table.columns:
            score = scores.get(name)
            values = (score.iqm, *(score.interval or ("", "")), score.runs) if score else ("", "", "", 0)
            record |= {
                f"{name} {part}": value for part, value in zip(("iqm", "low", "high", "runs"), values, strict=True)
            }
        records.append(record)
    return as_csv(records).decode()


def to_markdown(table: Table) -> str:
    rows = _cells(table, lambda text: re.sub(r"[\\|*`\[\]<>&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text))
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    return "\n".join([*lines, "", _LEGEND, ""])


def to_latex(table: Table) -> str:
    """A `tabular` that needs no package."""
    rows = _cells(table, lambda text: re.sub("-(?=-)", "-{}", text.translate(str.maketrans(_LATEX))), "${}$")
    head, *body = [" & ".join(row) + r" \\" for row in rows]
    begin = rf"\begin{{tabular}}{{l{'c' * len(table.columns)}}}"
    return "\n".join([f"% {_LEGEND}", begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def to_html(table: Table) -> str:
    head, *body = _cells(table, html.escape)
    rows = ["".join(f"<th>{cell}</th>" for cell in head)]
    rows += [f"<th>{label}</th>" + "".join(f"<td>{cell}</td>" for cell in cells) for label, *cells in body]
    # These classes keep a notebook from reading a dollar sign as mathematics.
    begin = f'<table class="tex2jax_ignore mathjax_ignore"><caption>{_LEGEND}</caption>'
    return "\n".join([begin, *(f"<tr>{row}</tr>" for row in rows), "</table>"])


def _cells(table: Table, escape: Callable[[str], str], numeric: str = "{}") -> list[list[str]]:
    def text(name: str) -> str:
        return escape(" ".join("".join(char if char.isprintable() else " " for char in name).split()))

    decimals = {name: _decimals([own[name].iqm for _, own in table.rows if name in own]) for name in table.columns}
    rows = [["group", *map(text, table.columns)]]
    for label, own in table.rows:
        cells = [_cell(own[name], decimals[name], numeric) if name in own else "-" for name in table.columns]
        rows.append([text(label), *cells])
    return rows


def _cell(score: Score, decimals: int, numeric: str) -> str:
    parts = [f"{score.iqm:z.{decimals}f}"]
    if score.interval:
        parts.append("[" + ", ".join(f"{end:z.{decimals}f}" for end in score.interval) + "]")
    return " ".join(map(numeric.format, [*parts, f"(n={score.counted})"]))


def _decimals(values: Sequence[float]) -> int:
    """As many as the largest value of a column needs."""
    largest = max(map(abs, values), default=0)
    return max(0, _FIGURES - 1 - math.floor(math.log10(largest))) if largest else 0
