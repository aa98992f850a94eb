"""Recognises the layouts of NPZ files and pickles by their keys."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlx_humanoid.robot import JOINT_AXES, LINK_NAMES

from . import limits
from .columns import check_length, clip_of_rows
from .joints import ORDERS, SETS_OF_23, check_count, match_joints, squash
from .messages import Unreadable, printable, quoted, some, too_many_frames
from .motion import Floats
from .options import ReadOptions
from .pickles import text_of
from .rates import is_rate, rate_of_times
from .raw import Bodies, Convention, RawClip

FORMAT_KEY, FORMAT_VERSION = "rlx_motion_format", 1

_LINKS = {squash(name): index for index, name in enumerate(LINK_NAMES)}
_JOINT_NAME_KEYS = ("joint_names", "dof_names")
_BODY_NAME_KEYS = ("body_names", "link_body_list")
_POSE_KEYS = ("qpos", "pose_aa", "dof_pos", "joint_pos", "dof_positions", "frames")
_FRAME_KEYS = (
    *_POSE_KEYS,
    *("root_pos", "root_rot", "root_quat", "root_trans_offset", "dof", "local_body_pos"),
    *("body_pos_w", "body_quat_w", "body_positions", "body_rotations"),
)
_MAX_VALUES = limits.FILE_BYTES // 8


def records_in(content: Any) -> dict[str | None, Any]:
    """The clips in a file by name, or its only clip under None."""
    if isinstance(content, np.ndarray) or (isinstance(content, Mapping) and _is_record(content)):
        return {None: content}
    if not isinstance(content, Mapping):
        raise Unreadable(f"is not a motion file: it holds a {type(content).__name__}, not a dict of arrays.")
    if not isinstance(content, dict) or not any(isinstance(item, dict) for item in content.values()):
        if len(content) == 1 and isinstance(only := next(iter(content.values())), np.ndarray | dict):
            return records_in(only)
        raise _unknown_layout(content)
    if len(content) > limits.FILE_CLIPS:
        raise Unreadable(f"has more than {limits.FILE_CLIPS:,} clips, the limit for one file.")
    _check_copies([record for record in content.values() if isinstance(record, dict)])
    return {printable(str(name)[:1000]): record for name, record in content.items()}


def _is_record(content: Mapping[Any, Any]) -> bool:
    return any(key in content for key in _POSE_KEYS)


def _check_copies(records: list[dict[Any, Any]]) -> None:
    """One record or array can stand under many names, so the size of the file does not bound the work."""
    seen, numbers = set(), 0
    for value in (record[key] for record in records for key in _FRAME_KEYS if key in record):
        shape, first = _nesting(value)
        if shape or id(value) in seen:
            numbers += math.prod(shape) * getattr(first, "size", 1)
        seen.add(id(value))
    if numbers > limits.COPIED_NUMBERS:
        raise Unreadable(f"has more than {limits.COPIED_NUMBERS:,} numbers in lists or repeated arrays, the limit.")


def _nesting(value: Any) -> tuple[list[int], Any]:
    """The lengths of nested lists, going by the first of each, and the first item that is not a list."""
    shape: list[int] = []
    while isinstance(value, list | tuple) and value and len(shape) < 4:
        shape.append(len(value))
        value = value[0]
    return shape, value


def _unknown_layout(content: Mapping[Any, Any]) -> Unreadable:
    keys = [str(key) for key in itertools.islice(content, limits.NAMES)]
    if {"poses", "trans"} <= set(keys) or {"pose_body", "trans"} <= set(keys):
        return Unreadable("is a human (SMPL) motion. Retarget it to the G1 first.")
    return Unreadable(
        f"is in no layout that rlx knows: it has {some(keys) or 'no keys'}, and none of {', '.join(_POSE_KEYS)}."
    )


def clip_of_record(content: Any, options: ReadOptions) -> RawClip:
    if isinstance(content, np.ndarray):
        return clip_of_rows(_Record({"the array": content}).numbers("the array", None), None, options)
    if not isinstance(content, Mapping):
        raise Unreadable(f"is a {type(content).__name__}, not a dict of arrays.")
    record = _Record(content)
    if "dof_pos" in content and "root_pos" in content:
        clip = _from_root(record)
    elif "pose_aa" in content:
        clip = _from_axis_angles(record)
    elif "joint_pos" in content:
        clip = _from_bodies(record, "joint_pos", "body_pos_w", "body_quat_w", usual_order=None)
    elif "dof_positions" in content:
        clip = _from_bodies(record, "dof_positions", "body_positions", "body_rotations", usual_order="mujoco")
    elif "qpos" in content:
        clip = _from_qpos(record)
    elif "dof_pos" in content:
        clip = _from_root(record)
    elif "frames" in content and "loop_mode" in content:
        clip = _from_mimickit(record)
    else:
        raise _unknown_layout(content)
    if clip.joints is None:
        _name_joints(clip, record)
    if key := record.first_of("fps", "frame_rate", "framerate", "frequency"):
        clip.fps = record.scalar(key)
        if not is_rate(clip.fps):
            raise Unreadable(f"has {key} {clip.fps:g}; a frame rate lies from {limits.MIN_FPS} to {limits.MAX_FPS}.")
    elif key := record.first_of("time", "times", "timestamps"):
        clip.fps = rate_of_times(record.numbers(key), None, options.fps)
    elif record.first_of("dt"):
        step = record.scalar("dt")
        if not 1 / limits.MAX_FPS <= step <= 1 / limits.MIN_FPS:
            raise Unreadable(f"has dt {step:g}, which cannot be the seconds between frames.")
        clip.fps = 1 / step
    return clip


class _Record:
    """Checked access to a dict from a file."""

    def __init__(self, content: Mapping[Any, Any]) -> None:
        self.content = content
        self._frames: tuple[str, int] | None = None

    def first_of(self, *keys: str) -> str | None:
        return next((key for key in keys if self.content.get(key) is not None), None)

    def numbers(self, key: str, *shape: int | None) -> Floats:
        """The finite array (frames, *shape) under a key. None in `shape` is any size."""
        if key not in self.content:
            raise Unreadable(f"lacks {quoted(key)}. It has {some([str(name) for name in self.content], 12)}.")
        values = _as_array(key, self.content[key])
        if values.ndim != len(shape) + 1 or any(
            n not in (None, m) for n, m in zip(shape, values.shape[1:], strict=True)
        ):
            wanted = ", ".join(["frames", *("any" if size is None else str(size) for size in shape)])
            raise Unreadable(f"{key} has the shape {values.shape}, not ({wanted}).")
        if len(values) > limits.CLIP_FRAMES:
            raise too_many_frames()
        first_key, frames = self._frames = self._frames or (key, len(values))
        if len(values) != frames:
            raise Unreadable(f"{key} has {len(values)} frames, but {first_key} has {frames}.")
        check_length(frames, None)
        if values.size > _MAX_VALUES or any(size > limits.CLIP_FRAMES for size in values.shape):
            raise Unreadable(f"{key} has the shape {values.shape}, which is past the limit.")
        with np.errstate(invalid="ignore", over="ignore"):
            values = values.astype(np.float64)
        bad = ~(np.abs(values) < limits.MAGNITUDE)
        if bad.any():
            frame = int(bad.reshape(frames, -1).any(axis=1).argmax())
            raise Unreadable(f"frame {frame}: {key} is NaN, infinite or too large.")
        return values

    def scalar(self, key: str) -> float:
        values = _as_array(key, self.content[key])
        if values.size != 1:
            raise Unreadable(f"{key} has the shape {values.shape}; it must be one number.")
        return float(values.item())

    def names(self, keys: Sequence[str], count: int) -> list[str] | None:
        key = self.first_of(*keys)
        if key is None:
            return None
        names = self.content[key]
        if isinstance(names, np.ndarray) and names.ndim == 1 and names.dtype.kind in "SU":
            names = [text_of(name.tobytes()[:800], names.dtype) for name in names[: limits.NAMES + 1, None]]
        is_list = isinstance(names, list | tuple) and len(names) <= limits.NAMES
        if not is_list or not all(isinstance(name, str | bytes) for name in names):
            raise Unreadable(f"{key} is not a list of up to {limits.NAMES:,} names.")
        if len(names) != count:
            raise Unreadable(f"{key} has {len(names)} names for {count} columns.")
        return [name[:200] if isinstance(name, str) else name[:200].decode("latin-1") for name in names]


def _as_array(key: str, value: Any) -> np.ndarray[Any, Any]:
    """Nested lists are measured before they are copied, since one list can stand for all rows."""
    not_numbers = Unreadable(f"{key} is not an array of numbers.")
    shape, first = _nesting(value)
    if shape and math.prod(shape) * getattr(first, "size", 1) > limits.COPIED_NUMBERS:
        raise Unreadable(f"{key} is a list of more than {limits.COPIED_NUMBERS:,} numbers, the limit.")
    items = [value]
    for size in shape:
        if not all(isinstance(item, list | tuple) and len(item) == size for item in items):
            raise Unreadable(f"{key} has rows of different lengths.")
        items = list(itertools.chain.from_iterable(items))
    if isinstance(first, np.ndarray):
        if not all(isinstance(item, np.ndarray) and item.shape == first.shape for item in items):
            raise Unreadable(f"{key} has rows of different lengths.")
        if any(item.dtype.kind not in "iuf" for item in items):
            raise not_numbers
        return np.reshape(items, (*shape, *first.shape)) if shape else first
    if not all(type(item) is float or (type(item) is int and abs(item) < 2**63) for item in items):
        raise not_numbers
    return np.reshape(np.array(items, dtype=np.float64), shape)


def _name_joints(clip: RawClip, record: _Record) -> None:
    count = clip.angles.shape[1]
    # An order may also be given as one word or as numbers, which name no joint.
    orders = [key for key in ("joint_order", "dof_order") if _lists_text(record.content.get(key))]
    names = record.names([*_JOINT_NAME_KEYS, *orders], count)
    if names is None:
        check_count(count, f"has {count} joints")
        return
    found = match_joints(names, clip.notices)
    clip.joints, clip.angles = list(found), clip.angles[:, list(found.values())]


def _lists_text(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "SU"
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], str | bytes)


def _bodies(positions: Floats, names: list[str] | None, in_pelvis_frame: bool = False) -> Bodies | None:
    if positions.shape[1] > limits.NAMES:
        raise Unreadable(f"has more than {limits.NAMES:,} bodies, the limit.")
    # A body that never leaves the origin is the world, or was not recorded.
    recorded = [int(body) for body in np.flatnonzero(positions.any(axis=(0, 2)))]
    if names is None:
        return Bodies(positions[:, recorded], None, in_pelvis_frame) if len(recorded) > 1 else None
    links = {body: _LINKS[squash(names[body])] for body in recorded if _LINKS.get(squash(names[body]))}
    if len(recorded) > 1 and not links:
        return _bodies(positions, None, in_pelvis_frame)
    return Bodies(positions[:, list(links)], list(links.values()), in_pelvis_frame) if links else None


def _from_root(record: _Record) -> RawClip:
    """GMR and UFO."""
    rotation = record.numbers("root_quat" if "root_quat" in record.content else "root_rot", 4)
    clip = RawClip(record.numbers("root_pos", 3), rotation, Convention("xyzw"), record.numbers("dof_pos", None))
    if record.first_of("local_body_pos"):
        positions = record.numbers("local_body_pos", None, 3)
        clip.bodies = _bodies(positions, record.names(_BODY_NAME_KEYS, positions.shape[1]), in_pelvis_frame=True)
    return clip


def _from_bodies(
    record: _Record, angles_key: str, positions_key: str, rotations_key: str, usual_order: str | None
) -> RawClip:
    """BeyondMimic, AMP and BFM-Zero's tutorial, in which the pelvis is one body among others."""
    angles = record.numbers(angles_key, None)
    positions = record.numbers(positions_key, None, 3)
    rotations = record.numbers(rotations_key, positions.shape[1], 4)
    names = record.names(_BODY_NAME_KEYS, positions.shape[1])
    if names is None:
        pelvis = int(positions.shape[1] > 1 and not positions[:, 0].any())
    else:
        pelvis = next((body for body, name in enumerate(names) if squash(name.rpartition("/")[2]) == "pelvis"), -1)
    if not 0 <= pelvis < positions.shape[1]:
        raise Unreadable(f"has no body named pelvis, so it is incomplete or for another robot: {some(names or [])}.")
    return RawClip(
        positions[:, pelvis],
        rotations[:, pelvis],
        Convention("wxyz"),
        angles,
        usual_order=usual_order,
        bodies=_bodies(positions, names),
    )


def _from_axis_angles(record: _Record) -> RawClip:
    """ASAP, PHC and BFM-Zero. A row is a joint's axis times its angle, so the axes tell which joints these are."""
    poses = record.numbers("pose_aa", None, 3)
    stored = record.numbers("dof", None) if record.first_of("dof") else None
    if stored is not None:
        check_count(stored.shape[1], f"has {stored.shape[1]} joints")
    fits = []
    for joints in (ORDERS["mujoco"], *SETS_OF_23.values(), ORDERS["isaac"]):
        rows, axes = poses[:, 1 : 1 + len(joints)], JOINT_AXES[list(joints)]
        right_count = rows.shape[1] == len(joints) and (stored is None or stored.shape[1] == len(joints))
        if right_count and np.abs(rows * (1 - axes)).max() < 1e-4:
            fits.append(joints)
    if not fits:
        raise Unreadable(
            f"is for another robot or a human skeleton: the {poses.shape[1]} rows of pose_aa do not turn about the "
            "axes of the G1's 29 or 23 joints."
        )
    joints = fits[0]
    angles = poses[:, 1 : 1 + len(joints)].sum(axis=2)
    position = record.numbers("root_trans_offset", 3)
    clip = RawClip(position, poses[:, 0], Convention("vector", stated=True), angles, joints)
    if np.abs(poses[:, 1 + len(joints) :]).max(initial=0) > 1e-4:
        clip.notices.append(f"has rotations in pose_aa after the G1's {len(joints)} joints. They are left out.")
    if stored is not None and np.abs(stored - angles).max() > 0.01:
        clip.notices.append("has different joint angles in pose_aa and dof. Those of pose_aa are used.")
    return clip


def _from_qpos(record: _Record) -> RawClip:
    """rlx's own format, or any other file that holds MuJoCo's qpos."""
    own = FORMAT_KEY in record.content
    if own and (version := record.scalar(FORMAT_KEY)) != FORMAT_VERSION:
        raise Unreadable(f"has {FORMAT_KEY} {version:g}, but this rlx reads {FORMAT_VERSION}. Upgrade rlx.")
    position, rotation, angles = _split(record, "qpos", 7)
    clip = RawClip(position, rotation, Convention("wxyz", stated=own), angles)
    clip.length_unit, clip.angle_unit = Convention("m", stated=own), Convention("radians", stated=own)
    return clip


def _from_mimickit(record: _Record) -> RawClip:
    position, rotation, angles = _split(record, "frames", 6)
    return RawClip(position, rotation, Convention("vector", stated=True), angles)


def _split(record: _Record, key: str, root_size: int) -> list[Floats]:
    values = record.numbers(key, None)
    if values.shape[1] <= root_size:
        raise Unreadable(f"{key} has {values.shape[1]} columns, not the {root_size + 29} of a G1.")
    return np.split(values, [3, root_size], axis=1)
