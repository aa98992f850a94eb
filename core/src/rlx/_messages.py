"""Small pieces of the text that users read."""

import difflib
import sys
from collections.abc import Iterable, Sequence

from rlx._errors import InputError


def notify(text: str) -> None:
    """Tells the user something on standard error."""
    print(f"note: {text}", file=sys.stderr, flush=True)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


def refuse(mistakes: Sequence[str]) -> None:
    """Raises one error for all the mistakes, if there are any."""
    distinct = list(dict.fromkeys(mistakes))
    if len(distinct) == 1:
        raise InputError(distinct[0])
    if distinct:
        raise InputError("\n  ".join([f"{len(distinct)} mistakes:", *distinct]))


def cause(error: BaseException) -> str:
    """An unexpected exception as one phrase."""
    return f"{type(error).__name__}: {error}"


def size_text(size: float) -> str:
    """A number of bytes in decimal units."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def duration_text(seconds: float) -> str:
    """A duration as H:MM:SS."""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def number_text(value: float | None) -> str:
    """A metric to four figures. Stored metrics that were not finite are None."""
    return "not finite" if value is None else f"{value:.4g}"


def headline_metrics(names: Iterable[str], limit: int) -> list[str]:
    """The evaluation metrics to show where there is little room: the first few of each evaluator, without spreads."""
    by_evaluator: dict[str, list[str]] = {}
    for name in names:
        if name.startswith("eval/") and not name.endswith("_std"):
            by_evaluator.setdefault(name.split("/")[1], []).append(name)
    return [name for own in by_evaluator.values() for name in own[: max(1, limit // len(by_evaluator))]]
