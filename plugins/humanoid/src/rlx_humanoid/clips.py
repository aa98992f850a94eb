"""Motions as clips of physics states at the control rate."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation, Slerp

import rlx
from rlx_humanoid import motion_files, robot
from rlx_humanoid.motion_files import Motion, ReadOptions
from rlx_humanoid.motion_files.finding import find_files
from rlx_humanoid.observations import StateObserver
from rlx_humanoid.settings import LIBRARIES, STARTER_GAITS

_SHORTEST_REST = round(1 / robot.CONTROL_PERIOD)
_NOTICES_SHOWN = 10
_SYNTHETIC = (
    "The motions are the built-in starter library: synthetic clips made in code, not recordings. "
    "For real ones run `rlx motions fetch lafan1` and set env.motions to its folder."
)


@dataclass(frozen=True, eq=False)
class Clips:
    """Clips laid end to end."""

    rows: dict[str, slice]
    """Where each clip lies in `physics`, by name."""
    physics: rlx.Array
    notices: tuple[str, ...]
    _observed: dict[object, rlx.Obs] = field(default_factory=dict)

    @cached_property
    def mean_pose(self) -> rlx.Array:
        return self.physics[:, robot.ANGLES].mean(axis=0, dtype=np.float64)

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
    source: str | None, options: ReadOptions, clip_seconds: float | None, min_height: float | None = None
) -> Clips:
    """The clips at `source`. They are shared within the process for as long as the files stay as they are."""
    if source is None:
        return Clips({}, np.zeros((0, robot.PHYSICS_SIZE), np.float32), ())
    return _load(source, options, clip_seconds, min_height, () if source in LIBRARIES else _stamps(source))


def _stamps(source: str) -> tuple[tuple[Path, int, int], ...]:
    files, _ = find_files(source)
    # A broken link is left for the reader to report.
    return tuple((file.absolute(), file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.is_file())


@lru_cache(maxsize=4)
def _load(
    source: str, options: ReadOptions, clip_seconds: float | None, min_height: float | None, stamps: object
) -> Clips:
    if source in LIBRARIES:
        from rlx_humanoid.gaits import gait_motions
        from rlx_humanoid.starter import starter_motions

        motions, notices = starter_motions() + (gait_motions() if source == STARTER_GAITS else []), [_SYNTHETIC]
    else:
        motions, notices = motion_files.read_motions(source, options), []
    rows: dict[str, slice] = {}
    parts, total, too_low = [], 0, 0
    for motion in motions:
        notices += motion.notices
        physics = resample(motion)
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
        reason = f"the pelvis goes below env.min_clip_height ({min_height} m)"
        if not parts:
            raise rlx.InputError(f"{source}: in every clip {reason}; lower it, or set it to null.")
        notices.insert(0, f"{source}: left out {too_low} of {too_low + len(parts)} clips, in which {reason}.")
    if not parts:
        raise rlx.InputError(f"{source}: no motion there is longer than one control step ({robot.CONTROL_PERIOD} s).")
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
    length = len(physics) if seconds is None else round(seconds / robot.CONTROL_PERIOD)
    starts = range(0, max(len(physics) - _SHORTEST_REST, 0) + 1, length)
    if len(starts) == 1:
        return {name: physics[:length]}
    return {f"{name}@{start * robot.CONTROL_PERIOD:.8g}s": physics[start : start + length] for start in starts}


def resample(motion: Motion) -> rlx.Array:
    """Physics states (qpos, then qvel) at the control rate. Velocities are estimated at the motion's own rate."""
    position, angles = motion.qpos[:, :3], motion.qpos[:, robot.ANGLES]
    rotation = Rotation.from_quat(motion.qpos[:, 3:7], scalar_first=True)
    velocity = _smooth(np.gradient(position, axis=0))
    spin = _smooth(_repeat_last((rotation[1:] * rotation[:-1].inv()).as_rotvec()))
    rates = np.hstack([velocity, spin, _repeat_last(np.diff(angles, axis=0))]) * motion.fps

    last = len(position) - 1
    stride = motion.fps * robot.CONTROL_PERIOD
    frames = np.arange(max(math.ceil(last / stride - 1e-6), 1)) * stride
    before = frames.astype(int)
    values = np.hstack([motion.qpos, rates])
    physics = values[before] + (frames - before)[:, None] * (values[before + 1] - values[before])
    orientation = Slerp(np.arange(last + 1), rotation)(frames)
    physics[:, 3:7] = orientation.as_quat(scalar_first=True)
    physics[:, robot.SPIN] = orientation.apply(physics[:, robot.SPIN], inverse=True)
    return physics.astype(np.float32)


def _smooth(values: rlx.Array) -> rlx.Array:
    return gaussian_filter1d(values, sigma=2, radius=8, axis=0, mode="nearest")


def _repeat_last(differences: rlx.Array) -> rlx.Array:
    return np.concatenate([differences, differences[-1:]])
