"""The clip library's reader, for the G1."""

import os

import rlx_motions as clips
from rlx_humanoid.description import SKELETON
from rlx_motions import Motion as Motion
from rlx_motions import ReadOptions as ReadOptions


def read_motions(source: str | os.PathLike[str], options: ReadOptions | None = None) -> list[Motion]:
    """Every clip in a file, folder or glob. One `rlx.InputError` lists all that cannot be read."""
    return clips.read_motions(source, SKELETON, options)
