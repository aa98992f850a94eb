"""How much rlx reads. Each limit is far above real use: a LAFAN1 clip is 8,000 frames and 3 MB."""

MIB = 2**20

FILE_BYTES = 1024 * MIB
"""Of a file, and of what it unpacks to. All of LAFAN1 in one pickle takes 210 MB."""
TEXT_BYTES = 256 * MIB
PACKING_RATIO, ALWAYS_UNPACKED_BYTES = 100, 32 * MIB
"""Motions pack to about a third. Small files may pack better, since a robot that stands still repeats itself."""
ARCHIVE_MEMBERS = 1000
PICKLE_STEPS = 2_000_000
COPIED_NUMBERS = 8_000_000
"""In lists and repeated arrays, which can stand for far more than the bytes that they take."""
LINE_CHARACTERS = 65_536
TITLE_LINES = 1000
NAMES = 1000
"""Joints or bodies in one list."""

FILE_CLIPS = 20_000
TOTAL_FRAMES = 20_000_000
FOLDER_ENTRIES = 200_000
CLIP_FRAMES, MIN_FPS, MAX_FPS = 500_000, 1, 2000
"""These do not hold for a model's whole qpos, which may be a log of every physics step."""
MAGNITUDE = 1e19
"""Of any number. It leaves room for time stamps in nanoseconds."""
