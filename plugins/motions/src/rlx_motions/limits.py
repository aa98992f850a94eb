"""How much rlx reads. Each limit is far above real use: a LAFAN1 clip is 8,000 frames and 3 MB."""

MIB = 2**20

FILE_BYTES = 1024 * MIB
"""Of a file, and of what it unpacks to. All of LAFAN1 in one pickle takes 210 MB."""
TEXT_BYTES = 256 * MIB
PACKING_RATIO = 100
"""Motion data shrinks to about a third, so a file that unpacks to this many times its size is something else."""
ALWAYS_UNPACKED_BYTES = 32 * MIB
"""Up to here the ratio does not count, since a robot that stands still packs very well."""
ARCHIVE_MEMBERS = 1000
PICKLE_STEPS = 2_000_000
COPIED_NUMBERS = 8_000_000
"""In a pickle's lists and repeated arrays, which can stand for far more than the bytes that they take."""

LINE_CHARACTERS = 65_536
TITLE_LINES, TITLE_CHARACTERS = 1000, 500_000
NAMES = 1000
"""Joints or bodies in one list."""

MIN_FRAMES = 3
"""The base's velocity is a central difference."""
CLIP_FRAMES = 500_000
FILE_CLIPS = 20_000
TOTAL_FRAMES = 20_000_000
FOLDER_ENTRIES = 200_000

MIN_FPS, MAX_FPS = 1, 2000
MAGNITUDE = 1e15
"""Of any number. It leaves room for time stamps in milliseconds, and none for overflow."""


def unpacked_bytes(packed_bytes: int) -> int:
    """The most that a compressed file of this size may unpack to."""
    return min(FILE_BYTES, max(ALWAYS_UNPACKED_BYTES, PACKING_RATIO * packed_bytes))
