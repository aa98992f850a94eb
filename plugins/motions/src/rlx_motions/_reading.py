"""Reads a file, folder or glob into motions, and reports everything that is wrong with it at once."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import rlx

from . import limits
from ._checks import warnings_about
from ._conventions import settle, settle_whole_qpos
from ._finding import find_files
from ._formats.files import open_content
from ._formats.rates import rate_in_words
from ._formats.recording import Recording
from ._formats.records import read_record, records_in
from ._messages import Unreadable, printable, quoted, setting, some
from ._types import Motion, Skeleton
from .settings import Conventions, ReadOptions

_LAFAN1_NAME = re.compile(r"[a-z]+\d_subject\d", re.I)
_LAFAN1_FPS = 30.0
_REPEATS_SHOWN = 3


@dataclass
class _Found:
    """A motion that is not yet named."""

    file: Path
    key: str | None
    """Its name within the file, if it has one."""
    where: str
    motion: Motion
    notices: list[str]
    overruled: dict[str, str]
    is_whole_qpos: bool


def read_motions(
    source: str | os.PathLike[str], robot: Skeleton, options: ReadOptions | None = None, fps: float | None = None
) -> list[Motion]:
    """Every motion in a file, folder or glob. One `rlx.InputError` lists all that cannot be read.

    `fps` is the rate of the files that have none. Unlike `options.fps`, it may differ from that of all the files.
    """
    source, options = os.fspath(source), options or ReadOptions()
    files, passed_over = find_files(source, any_txt=not robot.base)
    if not (files := [file for file in files if not getattr(options.of(file), "skip", False)]):
        raise rlx.InputError(f"{source}: env.motion_format.files skips every file there.")
    if {each.joint_order for each in (options, *options.files)} - {"auto", *robot.orders}:
        raise rlx.InputError(f"{setting('joint_order')}: for {robot.name} it is {' or '.join(robot.orders)}.")
    clips, problems, frames = list[_Found](), list[str](), 0
    for file in files:
        try:
            clips += (read := read_file(file, robot, options.of(file), fps))
        except Unreadable as error:
            problems += str(error).split("\n")
            continue
        if (frames := frames + sum(len(clip.motion.qpos) for clip in read)) > limits.TOTAL_FRAMES:
            raise rlx.InputError(f"{source}: has more than {limits.TOTAL_FRAMES:,} frames, the limit.")
    if problems:
        heading = [f"{source}: {len(problems)} motions cannot be read."] if problems[1:] else []
        raise rlx.InputError("\n  ".join(heading + problems))
    _check_settings_apply(clips, options)
    notices = _notices(clips)
    if passed_over:
        notices[0].append(f"{source}: passed over, as no motion files: {some([file.name for file in passed_over])}.")
    named = zip(clips, _names(clips), notices, strict=True)
    return [replace(clip.motion, name=name, notices=tuple(said)) for clip, name, said in named]


def read_file(file: Path, robot: Skeleton, options: Conventions, fps: float | None = None) -> list[_Found]:
    """Raises `Unreadable`, with a line for each motion that cannot be read."""
    own = robot.floating if robot.floating and not _holds_whole_qpos(file, robot, options) else robot
    try:
        records = records_in(open_content(file, has_base=bool(own.base)))
    except Unreadable as error:
        raise Unreadable(f"{printable(str(file))}: {error}") from None
    clips, problems, usual = [], [], dict[str, str | float]()
    for key, record in records.items():
        where = printable(str(file)) + (f", clip {quoted(key)}" if key is not None and len(records) > 1 else "")
        try:
            clip = read_record(record, options, own)
            rate = _rate(clip, file, options, fps)
            if own is not robot and clip.joints is None and not isinstance(record, dict):
                # Bare columns may be this model's own qpos as well as one of Unitree's tables.
                clip.any_quaternion = True
            qpos = settle(clip, rate, options, own) if own.base else settle_whole_qpos(clip, options, own)
        except Unreadable as error:
            problems.append(f"{where}: {error}")
            usual |= error.usual
            continue
        notices = clip.notices + (warnings_about(qpos, rate, clip.lines, own) if own.base else [])
        if own is not robot:
            qpos = own.whole_states(np.pad(qpos, ((0, 0), (0, qpos.shape[1] - 1))))[:, : len(robot.joint_names)]
        motion = Motion("", rate, qpos, loops=clip.loops, times=clip.times)
        clips.append(_Found(file, key, where, motion, notices, clip.overruled, is_whole_qpos=not own.base))
    if problems:
        raise Unreadable("\n".join(problems), **usual)
    return clips


def _holds_whole_qpos(file: Path, robot: Skeleton, options: Conventions) -> bool:
    """Whether the names of its columns say so, or else the settings."""
    try:
        clip = read_record(open_content(file, has_base=False), options, robot)
    except Unreadable:
        return False
    return clip.rotation_form.stated or (options.quaternion, options.joint_order) == ("wxyz", "mujoco")


def _rate(clip: Recording, file: Path, options: Conventions, fallback: float | None) -> float:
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


def _check_settings_apply(clips: list[_Found], options: ReadOptions) -> None:
    """A setting may be meant for some of the files. One that they all contradict is a mistake, in it or in them."""
    for name, shown in clips[0].overruled.items():
        if all(name in clip.overruled for clip in clips):
            given = getattr(options.of(clips[0].file), name)
            fault = f"itself shows {shown}, but {setting(name)} is {given}"
            raise rlx.InputError(f"{clips[0].where}: {fault}. Remove that setting, or mend the file.")
    for clip in clips:
        clip.notices += [f"itself shows {x}, so {setting(name)} does not apply." for name, x in clip.overruled.items()]


def _notices(clips: list[_Found]) -> list[list[str]]:
    """Whole messages for each clip. What is said of many clips is said once, with the first of them."""
    sharing = defaultdict(list)
    for index, clip in enumerate(clips):
        for notice in clip.notices:
            sharing[notice].append(index)
    messages: list[list[str]] = [[] for _ in clips]
    for notice, indices in sharing.items():
        others = [clips[index].key or clips[index].file.name for index in indices[1:]]
        likewise = f" (and likewise {some(others, _REPEATS_SHOWN)})" if len(indices) > _REPEATS_SHOWN else ""
        for index in indices[:1] if likewise else indices:
            messages[index].append(f"{clips[index].where}{likewise}: {notice}")
    return messages


def _names(clips: list[_Found]) -> list[str]:
    """The clip's own name or its file's stem, lengthened by its path only as far as uniqueness needs.

    A whole qpos always has its path, as runs store their priorities under these names.
    """
    root = os.path.commonpath([clip.file.absolute().parent for clip in clips])

    def choices(number: int, clip: _Found) -> list[str]:
        path = clip.file.absolute().relative_to(root)
        if path.suffix.lower() in (".gz", ".bz2", ".xz") and not clip.is_whole_qpos:
            path = path.with_suffix("")
        inner = f"/{clip.key}" if clip.key else ""
        short = re.split(r"[/\\]", clip.key or "")[-1] or path.stem
        full = path.as_posix() + inner
        names = (short, path.with_suffix("").as_posix() + inner, full, f"{full}#{number}")
        return [printable(name) for name in names[clip.is_whole_qpos :]]

    candidates = [choices(number, clip) for number, clip in enumerate(clips)]
    while True:
        counts = Counter(names[0] for names in candidates)
        clashing = [names for names in candidates if counts[names[0]] > 1 and len(names) > 1]
        if not clashing:
            return [names[0] for names in candidates]
        for names in clashing:
            del names[0]
