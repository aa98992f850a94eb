"""The parts that messages about motion files share."""

from collections.abc import Sequence


class Unreadable(Exception):
    """Why a file is refused. Whoever opened the file adds its name.

    If the file is only ambiguous, `usual` has the settings that would read it in its format's usual way.
    """

    def __init__(self, reason: str, **usual: str | float) -> None:
        super().__init__(reason)
        self.usual = usual


def setting(name: str) -> str:
    """A field of `ReadOptions`, as a recipe and as a command spell it."""
    return f"env.motion_format.{name} (--{name.replace('_', '-')})"


def place(frame: int, lines: Sequence[int] | None) -> str:
    """Where a frame is. Frames count from 0 and lines from 1."""
    return f"frame {frame}" if lines is None else f"frame {frame} (line {lines[frame]})"


def printable(text: str) -> str:
    """Text from a file, without the characters that would steer a terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def quoted(text: str) -> str:
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"


def some(names: Sequence[str], most: int = 6) -> str:
    shown = ", ".join(printable(name[:80]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
