"""Warns of what is suspect in a clip that could be read. Each kind of fault gives one notice, about its worst frame."""

from collections.abc import Iterator, Sequence

import numpy as np

from ._evidence import beyond_range
from ._messages import place, some
from ._types import Floats, Skeleton

_RANGE_SLACK = 0.05
_UNDER_GROUND = 0.1
_ABOVE_GROUND = 0.2
_LONGEST_FLIGHT_SECONDS = 1.5
_FRAMES_AT_ONCE = 1024
_Faults = Iterator[tuple[int, str]]


def warnings_about(qpos: Floats, fps: float, lines: Sequence[int] | None, robot: Skeleton) -> list[str]:
    faults = (*_ranges(qpos, robot), *_jumps(qpos, fps, robot), *_ground(qpos, fps, robot))
    return [f"{place(frame, lines)}: {fault}" for frame, fault in faults]


def _ranges(qpos: Floats, robot: Skeleton) -> _Faults:
    excess = beyond_range(qpos[:, 7:], robot)
    out = excess > _RANGE_SLACK
    if out.any():
        frame, joint = divmod(int(excess.argmax()), len(robot.joint_names))
        others = [robot.joint_names[other] for other in np.flatnonzero(out.any(axis=0)) if other != joint]
        size = f"{excess[frame, joint]:.2f} rad out of range, and out in {out[:, joint].sum()} of {len(qpos)} frames"
        yield frame, f"{robot.joint_names[joint]} is {size}." + (f" Also out: {some(others, 3)}." if others else "")


def _jumps(qpos: Floats, fps: float, robot: Skeleton) -> _Faults:
    moves = np.linalg.norm(np.diff(qpos[:, :3], axis=0), axis=1, keepdims=True)
    turns = 2 * np.arccos(np.abs((qpos[1:, 3:7] * qpos[:-1, 3:7]).sum(axis=1, keepdims=True)).clip(max=1))
    # The smallest step that counts, and a speed that no robot reaches.
    for steps, names, unit, least, speed in (
        (moves, [f"the {robot.base} position"], "m", 0.15, 8.0),
        (turns, [f"the {robot.base} rotation"], "rad", 0.5, 20.0),
        (np.abs(np.diff(qpos[:, 7:], axis=0)), robot.joint_names, "rad", 0.7, 37.0),
    ):
        frames, columns = np.nonzero(steps > least)
        sizes = steps[frames, columns]
        # A step far larger than the one before or after it is a jump at any speed.
        calm = np.min([steps[(frames + offset).clip(0, len(steps) - 1), columns] for offset in (-1, 1)], axis=0)
        jumps = (sizes * fps > speed) | (sizes > 6 * calm + least / 2)
        if jumps.any():
            worst, count = int(np.where(jumps, sizes, 0).argmax()), len(np.unique(frames[jumps]))
            fault = f"{names[columns[worst]]} jumps by {sizes[worst]:.2f} {unit} from the frame before."
            yield frames[worst] + 1, fault + (f" {count} frames have such a jump." if count > 1 else "")


def _ground(qpos: Floats, fps: float, robot: Skeleton) -> _Faults:
    soles, lowest = np.empty((2, len(qpos)))
    for start in range(0, len(qpos), _FRAMES_AT_ONCE):
        part = slice(start, start + _FRAMES_AT_ONCE)
        heights = robot.body_poses(qpos[part])[0][:, :, 2] - robot.sole_depth
        soles[part], lowest[part] = heights[:, robot.feet].min(axis=1), heights.min(axis=1)
    if under := (soles < -_UNDER_GROUND).sum():
        fault = f"a foot is {-soles.min():.2f} m under the ground, and far under it in {under} of {len(qpos)} frames."
        yield int(soles.argmin()), fault
    flights = np.flatnonzero(np.diff(lowest > _ABOVE_GROUND, prepend=False, append=False)).reshape(-1, 2)
    if len(flights):
        (start, end), top = flights[np.diff(flights).argmax()], int(lowest.argmax())
        if end - start >= min(_LONGEST_FLIGHT_SECONDS * fps, len(qpos)) or lowest.max() > 1.0:
            flight = f"nothing touches it for {(end - start) / fps:.1f} s from frame {start}"
            yield top, f"the feet are {soles[top]:.2f} m above the ground, which is at z = 0, and {flight}."
