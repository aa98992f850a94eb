"""Motions as clips of physics states at the control rate."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy as np

import rlx
from rlx_legged.observations import StateObserver
from rlx_legged.robot import CONTROL_PERIOD, Robot
from rlx_motions import Motion, ReadOptions, Skeleton, find_files, read_motions, repeated, smoothed_states

Library: TypeAlias = Callable[[str], list[Motion]]
"""Makes the built-in motions of a name."""

_SHORTEST_REST = round(1 / CONTROL_PERIOD)
_LOOP_SECONDS = 10.0
_NOTICES_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Clips:
    """Clips laid end to end."""

    rows: dict[str, slice]
    """Where each clip lies in `physics`, by name."""
    physics: rlx.Array
    notices: tuple[str, ...]
    _observed: dict[object, rlx.Obs] = field(default_factory=dict)

    @property
    def lengths(self) -> dict[str, int]:
        return {name: rows.stop - rows.start for name, rows in self.rows.items()}

    def demonstrations(self, observer: StateObserver) -> list[rlx.Demonstration]:
        """The latest observations are kept, as every env of a run asks for the same."""
        if (obs := self._observed.get(observer.key)) is None:
            self._observed.clear()
            obs = self._observed[observer.key] = observer(self.physics)
            for values in obs.values():
                values.flags.writeable = False
        return [
            rlx.Demonstration(name=name, obs={group: obs[group][rows] for group in obs}, physics=self.physics[rows])
            for name, rows in self.rows.items()
        ]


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

    They are shared within the process for as long as the files stay as they are.
    """
    if source is None:
        return Clips({}, np.zeros((0, robot.physics_size), np.float32), ())
    return _load(
        source, robot.skeleton, options, clip_seconds, min_height, library, added, () if library else _stamps(source)
    )


def _stamps(source: str) -> tuple[tuple[Path, int, int], ...]:
    files, _ = find_files(source)
    # A broken link is left for the reader to report.
    return tuple((file.absolute(), file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.is_file())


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
    motions, notices = library(source) if library else read_motions(source, skeleton, options), list[str]()
    motions += [replace(each, name=f"starter_{each.name}", notices=()) for each in added(source)] if added else []
    rows: dict[str, slice] = {}
    parts, total, too_low = [], 0, 0
    for motion in motions:
        notices += motion.notices
        physics = skeleton.whole_states(
            smoothed_states(repeated(motion, clip_seconds or _LOOP_SECONDS), CONTROL_PERIOD)
        )
        if len(physics) < 2:
            notices.append(f"{source}: left out {motion.name}, which is no longer than one control step.")
            continue
        for name, part in _cut(motion.name, physics, clip_seconds).items():
            if min_height is not None and part[:, 2].min() < min_height:
                too_low += 1
                continue
            if name in rows:
                raise rlx.InputError(f"{source}: two clips would be named {name}; rename one of the motions.")
            rows[name] = slice(total, total + len(part))
            parts.append(part)
            total += len(part)
    if too_low:
        reason = f"the {skeleton.base} goes below env.min_clip_height ({min_height} m)"
        if not parts:
            raise rlx.InputError(f"{source}: in every clip {reason}; lower it, or set it to null.")
        notices.insert(0, f"{source}: left out {too_low} of {too_low + len(parts)} clips, in which {reason}.")
    if not parts:
        raise rlx.InputError(f"{source}: no motion there is longer than one control step ({CONTROL_PERIOD} s).")
    physics = np.concatenate(parts)
    physics.flags.writeable = False
    return Clips(rows, physics, _brief(list(dict.fromkeys(notices))))


def _brief(notices: list[str]) -> tuple[str, ...]:
    if len(notices) <= _NOTICES_SHOWN + 1:
        return tuple(notices)
    rest = f"{len(notices) - _NOTICES_SHOWN} more notices about the motions; `rlx motions info` shows them all."
    return (*notices[:_NOTICES_SHOWN], rest)


def _cut(name: str, physics: rlx.Array, seconds: float | None) -> dict[str, rlx.Array]:
    """Parts of a motion, named by the second at which they start if there are several."""
    length = len(physics) if seconds is None else round(seconds / CONTROL_PERIOD)
    starts = range(0, max(len(physics) - _SHORTEST_REST, 0) + 1, length)
    if len(starts) == 1:
        return {name: physics[:length]}
    return {f"{name}@{start * CONTROL_PERIOD:.8g}s": physics[start : start + length] for start in starts}
