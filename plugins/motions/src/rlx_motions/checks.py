"""Warns of what is suspect in a clip that could be read. Each kind of fault gives one notice, about its worst frame."""

from collections.abc import Iterator

import numpy as np

from .evidence import beyond_range
from .messages import some
from .motion import Floats
from .raw import RawClip
from .skeleton import Skeleton

_RANGE_SLACK = 0.05
_UNDER_GROUND = 0.1
_ABOVE_GROUND = 0.2
_LONGEST_FLIGHT_SECONDS = 1.5
_FRAMES_AT_ONCE = 1024


def warnings_about(qpos: Floats, fps: float, clip: RawClip, robot: Skeleton) -> Iterator[str]:
    yield from _ranges(qpos, clip, robot)
    yield from _jumps(qpos, fps, clip, robot)
    yield from _ground(qpos, fps, clip, robot)


def _ranges(qpos: Floats, clip: RawClip, robot: Skeleton) -> Iterator[str]:
    excess = beyond_range(qpos[:, 7:], robot)
    out = excess > _RANGE_SLACK
    if out.any():
        frame, joint = divmod(int(excess.argmax()), len(robot.joint_names))
        others = [robot.joint_names[other] for other in np.flatnonzero(out.any(axis=0)) if other != joint]
        yield (
            f"{clip.place(frame)}: {robot.joint_names[joint]} is {excess[frame, joint]:.2f} rad out of range, "
            f"and out in {out[:, joint].sum()} of {len(qpos)} frames."
            + (f" Also out: {some(others, 3)}." if others else "")
        )


def _jumps(qpos: Floats, fps: float, clip: RawClip, robot: Skeleton) -> Iterator[str]:
    moves = np.linalg.norm(np.diff(qpos[:, :3], axis=0), axis=1, keepdims=True)
    turns = 2 * np.arccos(np.abs((qpos[1:, 3:7] * qpos[:-1, 3:7]).sum(axis=1, keepdims=True)).clip(max=1))
    # The smallest step worth a word, and a speed that no robot reaches.
    for steps, names, unit, least, speed in (
        (moves, [f"the {robot.base} position"], "m", 0.15, 8.0),
        (turns, [f"the {robot.base} rotation"], "rad", 0.5, 20.0),
        (np.abs(np.diff(qpos[:, 7:], axis=0)), robot.joint_names, "rad", 0.7, 37.0),
    ):
        frames, columns = np.nonzero(steps > least)
        sizes = steps[frames, columns]
        # A step out of calm is a jump at any speed. One calm side is enough, for a spike goes out and comes back.
        calm = np.min([steps[(frames + offset).clip(0, len(steps) - 1), columns] for offset in (-1, 1)], axis=0)
        jumps = (sizes * fps > speed) | (sizes > 6 * calm + least / 2)
        if jumps.any():
            worst = int(np.where(jumps, sizes, 0).argmax())
            count = len(np.unique(frames[jumps]))
            yield (
                f"{clip.place(int(frames[worst]) + 1)}: {names[columns[worst]]} jumps by {sizes[worst]:.2f} {unit} "
                "from the frame before." + (f" {count} frames have such a jump." if count > 1 else "")
            )


def _ground(qpos: Floats, fps: float, clip: RawClip, robot: Skeleton) -> Iterator[str]:
    soles, lowest = np.empty((2, len(qpos)))
    for start in range(0, len(qpos), _FRAMES_AT_ONCE):
        part = slice(start, start + _FRAMES_AT_ONCE)
        heights = robot.body_poses(qpos[part])[0][:, :, 2] - robot.sole_depth
        soles[part], lowest[part] = heights[:, robot.feet].min(axis=1), heights.min(axis=1)
    if soles.min() < -_UNDER_GROUND:
        yield (
            f"{clip.place(int(soles.argmin()))}: a foot is {-soles.min():.2f} m under the ground, and far under it "
            f"in {(soles < -_UNDER_GROUND).sum()} of {len(qpos)} frames."
        )
    edges = np.flatnonzero(np.diff(lowest > _ABOVE_GROUND, prepend=False, append=False))
    if len(edges):
        start, end = max(zip(edges[::2], edges[1::2], strict=True), key=lambda flight: flight[1] - flight[0])
        if end - start >= min(_LONGEST_FLIGHT_SECONDS * fps, len(qpos)) or lowest.max() > 1.0:
            frame = int(lowest.argmax())
            yield (
                f"{clip.place(frame)}: the feet are {soles[frame]:.2f} m above the ground, and nothing touches it for "
                f"{(end - start) / fps:.1f} s from frame {start}. The ground in rlx is flat, at z = 0."
            )
