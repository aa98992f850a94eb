"""Ways of reading a buffer that only some buffers have."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from rlx import Array, Obs, TransitionSource


@runtime_checkable
class SequenceSource(TransitionSource, Protocol):
    """A replay that gives consecutive transitions, for returns over several steps."""

    def sample_sequences(self, rows: int, steps: int) -> Array:
        """Indices of shape (steps + 1, rows). Each is followed by the one that holds its next observation.

        Where an episode or the data ends, the last index repeats. They hold until the next `add`.
        """

    def read(self, column: str, indices: Array) -> Array:
        """A copy of `obs.GROUP`, `action`, `reward`, `terminated`, `info.NAME` or `extras.NAME` at these indices."""


@runtime_checkable
class WindowSource(Protocol):
    """A buffer of clips without actions."""

    def sample_windows(self, windows: int, steps: int) -> Obs:
        """Draws runs of consecutive frames, with leading axes (windows, steps + 1)."""


@runtime_checkable
class ClipSource(Protocol):
    """A buffer whose clips an agent reads whole."""

    def clips(self) -> Sequence[Obs]:
        """The frames of each clip, which the caller must not change."""

    def priorities(self) -> Array:
        """The share of the draws that each clip should now get."""
