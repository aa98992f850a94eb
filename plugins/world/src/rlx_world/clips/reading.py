"""Reads a file, folder or glob into clips, and reports everything that is wrong with it at once."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path
from typing import Any

import rlx

from . import limits
from .checks import warnings_about
from .columns import clip_of_table
from .contents import open_content
from .conventions import settle
from .finding import find_files
from .messages import Unreadable, printable, quoted, setting, some
from .motion import Floats, Motion
from .options import ReadOptions
from .rates import rate_in_words
from .raw import RawClip
from .records import clip_of_record, records_in
from .skeleton import Skeleton
from .text import Table

_LAFAN1_NAME = re.compile(r"[a-z]+\d_subject\d", re.I)
_REPEATS_SHOWN = 3


@dataclass
class _Clip:
    file: Path
    key: str | None
    """Its name within the file, if it has one."""
    where: str
    fps: float
    qpos: Floats
    notices: list[str]
    loops: bool


def read_motions(source: str | os.PathLike[str], robot: Skeleton, options: ReadOptions | None = None) -> list[Motion]:
    """Every clip in a file, folder or glob, in the order of their paths.

    Raises one `rlx.InputError` that lists every file which cannot be read.
    """
    source, options = os.fspath(source), options or ReadOptions()
    if options.joint_order not in ("auto", *robot.orders):
        raise rlx.InputError(f"{setting('joint_order')}: for {robot.name} it is {' or '.join(robot.orders)}.")
    files, passed_over = find_files(source)
    clips: list[_Clip] = []
    problems: list[str] = []
    frames = 0
    for file in files:
        try:
            content = open_content(file)
            records = {None: content} if isinstance(content, Table) else records_in(content)
        except Unreadable as error:
            problems.append(f"{printable(str(file))}: {error}")
            continue
        for key, record in records.items():
            where = printable(str(file)) + (f", clip {quoted(key)}" if key is not None and len(records) > 1 else "")
            try:
                clips.append(_read_clip(file, key, where, record, options, robot))
            except Unreadable as error:
                problems.append(f"{where}: {error}")
                continue
            frames += len(clips[-1].qpos)
            if frames > limits.TOTAL_FRAMES:
                raise rlx.InputError(
                    f"{source}: has more than {limits.TOTAL_FRAMES:,} frames, the limit. Give fewer files."
                )
    if len(problems) == 1:
        raise rlx.InputError(problems[0])
    if problems:
        raise rlx.InputError("\n  ".join([f"{source}: {len(problems)} motions cannot be read.", *problems]))
    notices = _notices(clips)
    if passed_over:
        notices[0].append(f"{source}: passed over, as no motion files: {some([file.name for file in passed_over])}.")
    return [
        Motion(name, clip.fps, clip.qpos, tuple(said), clip.loops)
        for name, clip, said in zip(_names(clips), clips, notices, strict=True)
    ]


def _read_clip(file: Path, key: str | None, where: str, record: Any, options: ReadOptions, robot: Skeleton) -> _Clip:
    raw = clip_of_table(record, options, robot) if isinstance(record, Table) else clip_of_record(record, options, robot)
    fps = _rate(raw, file, options)
    qpos = settle(raw, fps, options, robot)
    return _Clip(file, key, where, fps, qpos, [*raw.notices, *warnings_about(qpos, fps, raw, robot)], raw.loops)


def _rate(clip: RawClip, file: Path, options: ReadOptions) -> float:
    if clip.fps is not None:
        if options.fps is not None and abs(options.fps - clip.fps) > 1e-3:
            clip.notices.append(f"stores its frame rate, {clip.fps:g}, so {setting('fps')} does not apply to it.")
        return clip.fps
    if options.fps is not None:
        return options.fps
    for fps, origin in ((clip.title_fps, "the text above its rows"), (rate_in_words(file.stem), "its name")):
        if fps is not None:
            clip.notices.append(f"is read at {fps:g} fps, as {origin} says. If that is wrong, set {setting('fps')}.")
            return fps
    if clip.usual_fps != 30 or not _LAFAN1_NAME.fullmatch(file.name.partition(".")[0]):
        clip.notices.append(f"stores no frame rate; {clip.usual_fps:g} fps is assumed. If not, set {setting('fps')}.")
    return clip.usual_fps


def _notices(clips: list[_Clip]) -> list[list[str]]:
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


def _names(clips: list[_Clip]) -> list[str]:
    """The clip's own name or its file's stem, lengthened by its path only as far as uniqueness needs."""
    root = commonpath([clip.file.absolute().parent for clip in clips])

    def choices(number: int, clip: _Clip) -> list[str]:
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
