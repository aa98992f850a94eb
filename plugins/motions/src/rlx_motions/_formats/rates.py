"""Frame rates, from stored values, time stamps and words."""

import re
from collections.abc import Sequence

import numpy as np

from .. import limits
from .._messages import Unreadable, place, setting
from .._types import Floats
from .recording import Recording

_NUMBER = r"(\d{1,4}(?:[.,]\d+)?)"
_LABELLED = re.compile(
    r"(?<![a-z\d])(?!(?<=\d )fps[,;])"  # In `60 fps, 300 frames` the word belongs to the number before it.
    rf"(?:fps|frame[ _]?rate|sampl(?:e|ing)[ _]?rate)(?: ?\(\w+\))?[\s\"':=,;_]*{_NUMBER}(?![\d-])",
    re.I,
)
_WITH_UNIT = re.compile(rf"(?<![\d.]){_NUMBER}[ _]?(?:fps|hz)(?![a-z])", re.I)


def is_rate(fps: float) -> bool:
    return limits.MIN_FPS <= fps <= limits.MAX_FPS


def rate_in_words(text: str) -> float | None:
    """The rate in a title, comment or file name, such as `fps: 60` or `walk_120hz`."""
    numbers = [float(found[1].replace(",", ".")) for each in (_LABELLED, _WITH_UNIT) if (found := each.search(text))]
    # In `take_2_fps_60` and `walk_60_fps_2`, the small number counts takes.
    return min(filter(is_rate, numbers), key=lambda fps: fps < 10, default=None)


def check_even(values: Floats, what: str, lines: Sequence[int] | None) -> None:
    """Refuses times or frame numbers that do not rise in even steps, give or take rounding."""
    steps = np.diff(values)
    usual = np.median(steps)
    uneven = (steps <= 0) | (np.abs(steps - usual) > 0.5 * usual)
    if uneven.any():
        frame = int(uneven.argmax()) + 1
        raise Unreadable(
            f"{place(frame, lines)}: {what} goes from {values[frame - 1]:.10g} to {values[frame]:.10g}, but its "
            f"usual step is {usual:.6g}. Frames are missing, repeated or out of order."
        )
    drift = np.abs(values - np.linspace(values[0], values[-1], len(values)))
    if drift.max() > usual:
        raise Unreadable(f"{place(int(drift.argmax()), lines)}: the step of {what} changes. Resample it at one rate.")


def set_uneven_times(clip: Recording, seconds: Floats) -> None:
    """For the whole qpos of a model, which is often a log with uneven steps."""
    steps = np.diff(seconds)
    for frame in np.flatnonzero(steps <= 0)[:1]:
        before, after = seconds[frame : frame + 2]
        raise Unreadable(f"{place(frame + 1, clip.lines)}: the time must rise, but goes from {before:g} to {after:g}.")
    if np.median(steps) >= 1:
        raise Unreadable(f"has frames {np.median(steps):g} s apart. Give times in seconds, or a unit: `time (ms)`.")
    clip.times, clip.fps = seconds - seconds[0], 1 / float(steps.mean())


def rate_of_times(seconds: Floats, lines: Sequence[int] | None, given_fps: float | None) -> float | None:
    """The rate of time stamps. None if they cannot be seconds and the user has given a rate instead."""
    check_even(seconds, "the time", lines)
    span = float(seconds[-1] - seconds[0])
    fps = (len(seconds) - 1) / span
    # Stamps one apart are frame numbers.
    if not 1.01 < fps <= limits.MAX_FPS:
        if given_fps is not None:
            return None
        raise Unreadable(
            f"counts its rows in steps of {1 / fps:.6g}, which are neither seconds nor single frames. "
            f"Give the rate of its rows in {setting('fps')}."
        )
    # Times are rounded when they are written: 0, 0.033, 0.067 means 30 and not 29.85.
    whole = round(fps)
    digits = next((n for n in range(9) if np.allclose(seconds, seconds.round(n), rtol=0, atol=1e-10)), 9)
    rounded = np.ptp(np.diff(seconds)) > 0.5 * 10.0**-digits
    slack = max(10.0**-digits if rounded else 0.0, 1e-4 * span)
    return float(whole) if abs((len(seconds) - 1) / whole - span) <= slack else fps
