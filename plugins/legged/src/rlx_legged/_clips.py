"""Motions as clips of physics states at the control rate."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy as np

import rlx
import rlx_motions
from rlx_legged._observations import StateObserver
from rlx_legged._robot import CONTROL_PERIOD, Robot
from rlx_motions import Motion, ReadOptions, Skeleton, find_files, read_motions, repeated, resample

Library: TypeAlias = Callable[[str], list[Motion]]
"""Makes the built-in motions of a name."""

_SHORTEST_REST = round(1 / CONTROL_PERIOD)
_LOOP_SECONDS = 10.0
_NOTICES_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Clips(rlx_motions.Clips):
    left_out: int = 0
    """The number of clips that went below the least height."""
    _observed: dict[object, rlx.Obs] = field(default_factory=dict)

    def demonstrations(self, observer: StateObserver) -> "Clips":
        """The latest observations are kept, as every env of a run asks for the same."""
        if observer.key not in self._observed:
            self._observed.clear()
            self._observed[observer.key] = observer(self.physics)
            for values in self._observed[observer.key].values():
                values.flags.writeable = False
        return replace(self, obs=self._observed[observer.key])


def load_clips(
    source: str | None,
    robot: Robot,
    options: ReadOptions,
    clip_seconds: float | None,
    min_height: float | None = None,
    library: Library | None = None,
    added: Library | None = None,
) -> Clips:
    """The clips at `source`, or those that `library` makes, and any `added`.

    Their frames are shared within the process for as long as the files stay as they are. Their priorities are new.
    """
    if source is None:
        return replace(Clips.join({}), physics=np.zeros((0, robot.physics_size), np.float32))
    # A broken link is left for the reader to report.
    files = filter(Path.is_file, [] if library else find_files(source)[0])
    stamps = tuple((file.absolute(), file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    clips = _load(source, robot.skeleton, options, clip_seconds, min_height, library, added, stamps)
    return replace(clips, priorities=np.ones(len(clips)))


@lru_cache(maxsize=4)
def _load(
    source: str,
    skeleton: Skeleton,
    options: ReadOptions,
    clip_seconds: float | None,
    min_height: float | None,
    library: Library | None,
    added: Library | None,
    stamps: object,
) -> Clips:
    motions = library(source) if library else read_motions(source, skeleton, options)
    motions += [replace(each, name=f"starter_{each.name}", notices=()) for each in added(source)] if added else []
    states, notices, too_low = dict[str, rlx.Array](), list[str](), 0
    for motion in motions:
        notices += motion.notices
        physics = resample(repeated(motion, clip_seconds or _LOOP_SECONDS), skeleton, CONTROL_PERIOD)
        if len(physics) < 2:
            notices.append(f"{source}: left out {motion.name}, which is no longer than one control step.")
            continue
        for name, part in _cut(motion.name, physics, clip_seconds).items():
            if min_height is not None and part[:, 2].min() < min_height:
                too_low += 1
            elif states.setdefault(name, part) is not part:
                raise rlx.InputError(f"{source}: two clips would be named {name}; rename one of the motions.")
    if too_low:
        reason = f"the {skeleton.base} goes below env.min_clip_height ({min_height} m)"
        if not states:
            raise rlx.InputError(f"{source}: in every clip {reason}; lower it, or set it to null.")
        notices.insert(0, f"{source}: left out {too_low} of {too_low + len(states)} clips, in which {reason}.")
    if not states:
        raise rlx.InputError(f"{source}: no motion there is longer than one control step ({CONTROL_PERIOD} s).")
    notices = list(dict.fromkeys(notices))
    if (more := len(notices) - _NOTICES_SHOWN) > 1:
        notices[_NOTICES_SHOWN:] = [f"{more} more notices about the motions; `rlx motions info` shows them all."]
    return replace(Clips.join(states, notices), left_out=too_low)


def _cut(name: str, physics: rlx.Array, seconds: float | None) -> dict[str, rlx.Array]:
    """Parts of a motion, named by the second at which they start if there are several."""
    length = len(physics) if seconds is None else round(seconds / CONTROL_PERIOD)
    starts = range(0, max(len(physics) - _SHORTEST_REST, 0) + 1, length)
    if len(starts) == 1:
        return {name: physics[:length]}
    return {f"{name}@{start * CONTROL_PERIOD:.8g}s": physics[start : start + length] for start in starts}
