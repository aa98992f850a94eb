"""The demonstrations of env `mujoco`: any model's qpos, as physics states at its control rate."""

import os
from pathlib import Path

import mujoco
import numpy as np

import rlx

from .finding import find_files
from .messages import Unreadable, setting
from .model_skeleton import skeleton_of_model
from .options import Conventions, ReadOptions
from .plain_qpos import Recording, read_recording
from .raw import place
from .reading import read_files
from .skeleton import Skeleton

_JOINT = mujoco.mjtJoint
_TURN = ("qw", "qx", "qy", "qz")
_PARTS = {int(_JOINT.mjJNT_FREE): ("x", "y", "z", *_TURN), int(_JOINT.mjJNT_BALL): _TURN}
_MOST_FRAMES = 1_000_000
# Limits in MuJoCo are soft, and measurements are noisy, so a joint may overshoot by this share of its range.
_OVERSHOOT = 0.25


def clip_files(source: str) -> list[Path]:
    # A small model's table is too narrow to be recognised by its content.
    return find_files(source, more_suffixes=[".txt"])[0]


def load_clips(
    source: str, model: mujoco.MjModel, period: float, fps: float | None, options: ReadOptions
) -> tuple[dict[str, rlx.Array], list[str]]:
    """The states of each clip, `period` seconds apart, and notices. `fps` is the rate of files that have none.

    A file that holds this model's qpos says all by its columns. Any other is a floating robot's motion.
    """
    names, robot, files = _column_names(model), floating_skeleton(model), clip_files(source)
    root, others = os.path.commonpath([file.parent for file in files]), []
    clips: dict[str, rlx.Array] = {}

    def add(name: str, where: object, qpos: rlx.Array, seconds: rlx.Array) -> None:
        if name in clips:
            raise rlx.InputError(f"{where} and another file would both be the clip {name!r}; rename or remove one")
        try:
            clips[name] = _resampled(model, qpos, seconds, period)
        except Unreadable as error:
            raise rlx.InputError(f"{where}: {error}") from None

    for file in files:
        try:
            if (recording := _as_qpos(file, names, model, options.of(file), robot is not None)) is None:
                others.append(file)
                continue
            _check_numbers(recording, names)
            qpos, seconds = _positions(recording, model, names), _seconds(recording, options.of(file).fps or fps)
        except Unreadable as error:
            raise rlx.InputError(f"{file}: {str(error).rstrip('.')}") from None
        add(file.relative_to(root).with_suffix("").as_posix(), file, qpos, seconds)
    if not (robot and others):
        return clips, []
    motions = read_files(source, others, (), robot, options, fps, is_turn_open=True)
    for motion in motions:
        qpos = robot.whole_states(np.pad(motion.qpos, ((0, 0), (0, motion.qpos.shape[1] - 1))))[:, : model.nq]
        add(motion.name, f"{source}: {motion.name}", qpos, np.arange(len(qpos)) / motion.fps)
    return clips, [notice for motion in motions for notice in motion.notices]


def floating_skeleton(model: mujoco.MjModel) -> Skeleton | None:
    """For a model with a floating base and joints, which the formats of motions can describe."""
    followers = model.eq_obj1id[model.eq_type == mujoco.mjtEq.mjEQ_JOINT]
    joints = np.setdiff1d(np.flatnonzero(model.jnt_type >= _JOINT.mjJNT_SLIDE.value), followers).tolist()
    return skeleton_of_model(model, joints) if joints and model.jnt_type[0] == _JOINT.mjJNT_FREE else None


def _as_qpos(
    file: Path, names: list[str], model: mujoco.MjModel, options: Conventions, may_be_motion: bool
) -> Recording | None:
    """None for a file that does not prove to be the model's qpos, if it may be a motion in another format."""
    try:
        recording = read_recording(file, names)
    except Unreadable:
        if may_be_motion:
            return None
        raise
    if recording.is_named or model.jnt_type[0] != _JOINT.mjJNT_FREE:
        return recording
    if may_be_motion and (options.quaternion, options.joint_order) != ("wxyz", "mujoco"):
        return None
    if options.quaternion == "auto":
        raise Unreadable(f"does not name its columns, so set {setting('quaternion')} to wxyz or xyzw")
    if options.quaternion == "xyzw":
        recording.qpos[:, 3:7] = np.roll(recording.qpos[:, 3:7], 1, axis=1)
    return recording


def _column_names(model: mujoco.MjModel) -> list[str]:
    names = []
    for index, kind in enumerate(model.jnt_type.tolist()):
        joint = model.joint(index).name or ("root" if kind == _JOINT.mjJNT_FREE and not index else f"joint{index}")
        names += [f"{joint}_{part}" for part in _PARTS.get(kind, ())] or [joint]
    return names


def _check_numbers(recording: Recording, names: list[str]) -> None:
    if len(recording.qpos) < 2:
        raise Unreadable(f"a clip needs at least 2 frames, and this has {len(recording.qpos)}")
    for frame, column in np.argwhere(~(np.abs(recording.qpos) < 1e6))[:1]:
        raise Unreadable(f"{place(frame, recording.lines)}: {names[column]} is {recording.qpos[frame, column]:g}")


def _seconds(recording: Recording, fps: float | None) -> rlx.Array:
    if recording.times is None:
        if fps is None:
            raise Unreadable(
                "does not give its rate; add a column `time`, or `fps` to an .npz file, or set env.demonstration_fps"
            )
        return np.arange(len(recording.qpos)) / fps
    with np.errstate(invalid="ignore"):
        gaps = np.diff(recording.times)
    for frame in np.flatnonzero(~(np.isfinite(gaps) & (gaps > 0)))[:1]:
        before, after = recording.times[frame : frame + 2]
        raise Unreadable(
            f"{place(frame + 1, recording.lines)}: the time must rise, but goes from {before:g} to {after:g}"
        )
    if np.median(gaps) >= 1:
        raise Unreadable(
            f"its frames are {np.median(gaps):g} s apart, too far for a motion; give times in seconds, "
            "or a column's unit as in `time (ms)`"
        )
    return recording.times - recording.times[0]


def _positions(recording: Recording, model: mujoco.MjModel, names: list[str]) -> rlx.Array:
    """With unit quaternions, and hinges that do not jump by a turn."""
    qpos = recording.qpos.copy()
    for joint, (kind, column) in enumerate(zip(model.jnt_type.tolist(), model.jnt_qposadr, strict=True)):
        values, hinge = qpos[:, column], kind == _JOINT.mjJNT_HINGE
        units = "angles are in radians" if hinge else "lengths are in metres"
        if kind in _PARTS:
            column += len(_PARTS[kind]) - 4
            lengths = np.linalg.norm(qpos[:, column : column + 4], axis=1, keepdims=True)
            for frame in np.flatnonzero(np.abs(lengths - 1) > 0.1)[:1]:
                raise Unreadable(
                    f"{place(frame, recording.lines)}: the quaternion that starts at {names[column]} has length "
                    f"{lengths[frame, 0]:.3g}, not 1"
                )
            qpos[:, column : column + 4] /= lengths
        elif model.jnt_limited[joint]:
            low, high = model.jnt_range[joint]
            for frame in np.flatnonzero(np.abs(values - values.clip(low, high)) > _OVERSHOOT * (high - low))[:1]:
                raise Unreadable(
                    f"{place(frame, recording.lines)}: {names[column]} is {values[frame]:g}, far outside its range of "
                    f"{low:.3g} to {high:.3g}; {units}"
                )
        elif hinge and np.abs(values).max() < 2.01 * np.pi:
            qpos[:, column] = np.unwrap(values)
        elif hinge:
            for frame in np.flatnonzero(np.abs(np.diff(values)) > np.pi)[:1]:
                raise Unreadable(
                    f"{place(frame + 1, recording.lines)}: {names[column]} jumps by over half a turn; {units}"
                )
    return qpos


def _resampled(model: mujoco.MjModel, qpos: rlx.Array, seconds: rlx.Array, period: float) -> rlx.Array:
    """Rows of qpos, qvel and a zero act. MuJoCo's own differences keep rotations on the shortest arc."""
    # The slack keeps a last frame whose time was rounded down.
    steps = seconds[-1] / period + 0.01
    if not 1 <= steps < _MOST_FRAMES:
        raise Unreadable(f"lasts {seconds[-1]:g} s, but a clip has 1 to {_MOST_FRAMES:,} steps of {period:g} s")
    frames = int(steps) + 1
    moments = np.interp(np.arange(frames) * period, seconds, np.arange(len(seconds)))
    before = np.minimum(moments.astype(int), len(seconds) - 2)
    positions, velocities, change = qpos[before], np.empty((frames, model.nv)), np.empty(model.nv)
    for position, index, share in zip(positions, before.tolist(), (moments - before).tolist(), strict=True):
        mujoco.mj_differentiatePos(model, change, 1, qpos[index], qpos[index + 1])
        mujoco.mj_integratePos(model, position, change, share)
    for frame, velocity in enumerate(velocities):
        first, last = max(frame - 1, 0), min(frame + 1, frames - 1)
        mujoco.mj_differentiatePos(model, velocity, (last - first) * period, positions[first], positions[last])
    return np.concatenate([positions, velocities, np.zeros((frames, model.na))], axis=1, dtype=np.float32)
