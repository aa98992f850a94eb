"""The parts that messages about motion files share."""

from collections.abc import Sequence

from . import limits


class Unreadable(Exception):
    """Why a file is refused. Whoever opened the file adds its name.

    If the file only leaves a doubt, `usual` has the settings that would read it in its format's usual way.
    """

    def __init__(self, reason: str, **usual: str | float) -> None:
        super().__init__(reason)
        self.usual = usual


def setting(name: str) -> str:
    """A field of `ReadOptions`, as a recipe and as a command spell it."""
    return f"env.motion_format.{name} (--{name.replace('_', '-')})"


def printable(text: str) -> str:
    """Text from a file, without the characters that would steer a terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def quoted(text: str) -> str:
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"


def some(names: Sequence[str], most: int = 6) -> str:
    shown = ", ".join(printable(name[:80]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def too_many_frames() -> Unreadable:
    return Unreadable(f"has more than {limits.CLIP_FRAMES:,} frames, the limit for one clip. Cut it into pieces.")


def unpacks_too_far(packed_bytes: int) -> Unreadable:
    return Unreadable(
        f"unpacks to more than {limits.unpacked_bytes(packed_bytes) // limits.MIB} MiB, "
        "the limit for a compressed file of its size."
    )
