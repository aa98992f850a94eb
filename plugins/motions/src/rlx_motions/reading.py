"""Reads a file, folder or glob into clips, and reports everything that is wrong with it at once."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

import numpy as np

import rlx

from . import limits
from .checks import warnings_about
from .columns import clip_of_table
from .contents import open_content
from .conventions import settle
from .finding import find_files
from .messages import Unreadable, printable, quoted, setting, some
from .motion import Floats, Motion
from .options import Conventions, ReadOptions
from .rates import rate_in_words
from .raw import RawClip
from .records import clip_of_record, records_in
from .skeleton import Skeleton
from .text import Table

_LAFAN1_NAME = re.compile(r"[a-z]+\d_subject\d", re.I)
_LAFAN1_FPS = 30.0
_REPEATS_SHOWN = 3


@dataclass
class Clip:
    file: Path
    key: str | None
    """Its name within the file, if it has one."""
    where: str
    fps: float
    qpos: Floats
    notices: list[str]
    loops: bool
    overruled: dict[str, str]


def read_motions(source: str | os.PathLike[str], robot: Skeleton, options: ReadOptions | None = None) -> list[Motion]:
    """Every clip in a file, folder or glob, in the order of their paths.

    Raises one `rlx.InputError` that lists every file which cannot be read.
    """
    source = os.fspath(source)
    return read_files(source, *find_files(source), robot, options or ReadOptions())


def read_files(
    source: str,
    files: Sequence[Path],
    passed_over: Sequence[Path],
    robot: Skeleton,
    options: ReadOptions,
    fps: float | None = None,
    is_turn_open: bool = False,
) -> list[Motion]:
    """`fps` is the rate of the files that have none. With `is_turn_open`, unnamed columns have no usual quaternion."""
    if {each.joint_order for each in (options, *options.files)} - {"auto", *robot.orders}:
        raise rlx.InputError(f"{setting('joint_order')}: for {robot.name} it is {' or '.join(robot.orders)}.")
    clips: list[Clip] = []
    problems: list[str] = []
    frames = 0
    for file in files:
        try:
            read = read_file(file, robot, options.of(file), fps, is_turn_open)
        except Unreadable as error:
            problems += str(error).split("\n")
            continue
        clips += read
        frames += sum(len(clip.qpos) for clip in read)
        if frames > limits.TOTAL_FRAMES:
            raise rlx.InputError(
                f"{source}: has more than {limits.TOTAL_FRAMES:,} frames, the limit. Give fewer files."
            )
    if len(problems) == 1:
        raise rlx.InputError(problems[0])
    if problems:
        raise rlx.InputError("\n  ".join([f"{source}: {len(problems)} motions cannot be read.", *problems]))
    _check_settings_apply(clips, options)
    notices = _notices(clips)
    if passed_over:
        notices[0].append(f"{source}: passed over, as no motion files: {some([file.name for file in passed_over])}.")
    return [
        Motion(name, clip.fps, clip.qpos, tuple(said), clip.loops)
        for name, clip, said in zip(_names(clips), clips, notices, strict=True)
    ]


def read_file(
    file: Path, robot: Skeleton, options: Conventions, fps: float | None = None, is_turn_open: bool = False
) -> list[Clip]:
    """Raises `Unreadable`, with a line for each clip that cannot be read."""
    try:
        content = open_content(file)
        records = {None: content} if isinstance(content, Table) else records_in(content)
    except Unreadable as error:
        raise Unreadable(f"{printable(str(file))}: {error}") from None
    clips, problems, usual = [], [], dict[str, str | float]()
    for key, record in records.items():
        where = printable(str(file)) + (f", clip {quoted(key)}" if key is not None and len(records) > 1 else "")
        try:
            is_table = isinstance(record, Table)
            raw = clip_of_table(record, options, robot) if is_table else clip_of_record(record, options, robot)
            rate = _rate(raw, file, options, fps)
            raw.is_turn_open = is_turn_open and raw.joints is None and (is_table or isinstance(record, np.ndarray))
            qpos = settle(raw, rate, options, robot)
        except Unreadable as error:
            problems.append(f"{where}: {error}")
            usual |= error.usual
        else:
            notices = [*raw.notices, *warnings_about(qpos, rate, raw, robot)]
            clips.append(Clip(file, key, where, rate, qpos, notices, raw.loops, raw.overruled))
    if problems:
        raise Unreadable("\n".join(problems), **usual)
    return clips


def _rate(clip: RawClip, file: Path, options: Conventions, fallback: float | None) -> float:
    if clip.fps is not None:
        if options.fps is not None and abs(options.fps - clip.fps) > 1e-3:
            clip.overruled["fps"] = f"{clip.fps:g}"
        return clip.fps
    if given := options.fps or fallback:
        return given
    for fps, origin in ((clip.title_fps, "the text above its rows"), (rate_in_words(file.stem), "its name")):
        if fps is not None:
            clip.notices.append(f"is read at {fps:g} fps, as {origin} says. If that is wrong, set {setting('fps')}.")
            return fps
    if published := clip.format_fps or (_LAFAN1_NAME.fullmatch(file.name.partition(".")[0]) and _LAFAN1_FPS):
        return published
    raise Unreadable(f"does not give its frame rate. Set {setting('fps')}.", fps=_LAFAN1_FPS)


def _check_settings_apply(clips: list[Clip], options: ReadOptions) -> None:
    """A setting may be meant for some of the files. One that they all contradict is a mistake, in it or in them."""
    for name, shown in clips[0].overruled.items():
        if all(name in clip.overruled for clip in clips):
            given = getattr(options.of(clips[0].file), name)
            raise rlx.InputError(
                f"{clips[0].where}: itself shows {shown}, but {setting(name)} is {given}. Remove that setting, "
                "or mend the file."
            )
    for clip in clips:
        clip.notices += [
            f"itself shows {x}, so {setting(name)} does not apply to it." for name, x in clip.overruled.items()
        ]


def _notices(clips: list[Clip]) -> list[list[str]]:
    """Whole messages for each clip. What is said of many clips is said once, with the first of them."""
    sharing = defaultdict(list)
    for index, clip in enumerate(clips):
        for notice in clip.notices:
            sharing[notice].append(index)
    messages: list[list[str]] = [[] for _ in clips]
    for notice, indices in sharing.items():
        if len(indices) > _REPEATS_SHOWN:
            others = some([clips[index].key or clips[index].file.name for index in indices[1:]], _REPEATS_SHOWN)
            messages[indices[0]].append(f"{clips[indices[0]].where} (and likewise {others}): {notice}")
        else:
            for index in indices:
                messages[index].append(f"{clips[index].where}: {notice}")
    return messages


def _names(clips: list[Clip]) -> list[str]:
    """The clip's own name or its file's stem, lengthened by its path only as far as uniqueness needs."""
    root = commonpath([clip.file.absolute().parent for clip in clips])

    def choices(number: int, clip: Clip) -> list[str]:
        path = clip.file.absolute().relative_to(root)
        if path.suffix.lower() in (".gz", ".bz2", ".xz"):
            path = path.with_suffix("")
        inner = f"/{clip.key}" if clip.key else ""
        short = re.split(r"[/\\]", clip.key or "")[-1] or path.stem
        full = path.as_posix() + inner
        return [printable(name) for name in (short, path.with_suffix("").as_posix() + inner, full, f"{full}#{number}")]

    ladders = [choices(number, clip) for number, clip in enumerate(clips)]
    while True:
        counts = Counter(ladder[0] for ladder in ladders)
        clashing = [ladder for ladder in ladders if counts[ladder[0]] > 1 and len(ladder) > 1]
        if not clashing:
            return [ladder[0] for ladder in ladders]
        for ladder in clashing:
            del ladder[0]
