"""Recognises the layouts of NPZ files, pickles and JSON by their keys."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import limits
from .columns import are_quaternions, check_length, clip_of_rows
from .joints import check_count, counted, joint_index, match_joints, squash
from .messages import Unreadable, printable, quoted, some, too_many_frames
from .motion import Floats
from .options import Conventions
from .pickles import text_of
from .rates import is_rate, rate_of_times
from .raw import Bodies, Convention, RawClip
from .skeleton import Skeleton

FORMAT_KEY, FORMAT_VERSION = "rlx_motion_format", 1

_JOINT_NAME_KEYS = ("joint_names", "dof_names")
_BODY_NAME_KEYS = ("body_names", "link_body_list")
_POSE_KEYS = ("qpos", "pose_aa", "dof_pos", "joint_pos", "dof_positions", "frames", "Frames")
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
        return Unreadable("is a human (SMPL) motion. Retarget it to the robot first.")
    return Unreadable(
        f"is in no layout that rlx knows: it has {some(keys) or 'no keys'}, and none of {', '.join(_POSE_KEYS)}."
    )


def clip_of_record(content: Any, options: Conventions, robot: Skeleton) -> RawClip:
    if isinstance(content, np.ndarray):
        return clip_of_rows(_Record({"the array": content}).numbers("the array", None), None, options, robot)
    if not isinstance(content, Mapping):
        raise Unreadable(f"is a {type(content).__name__}, not a dict of arrays.")
    record = _Record(content)
    angles_key = record.first_of("joint_pos", "dof_positions")
    if "dof_pos" in content and "root_pos" in content:
        clip = _from_root(record, robot)
    elif "pose_aa" in content:
        clip = _from_axis_angles(record, robot)
    elif angles_key and not record.first_of("body_pos_w", "body_positions") and _has_base(record, angles_key, robot):
        clip = _from_qpos(record, angles_key, robot)
    elif "joint_pos" in content:
        clip = _from_bodies(record, robot, "joint_pos", "body_pos_w", "body_quat_w", usual_order=None)
    elif "dof_positions" in content:
        clip = _from_bodies(record, robot, "dof_positions", "body_positions", "body_rotations", usual_order="mujoco")
    elif "qpos" in content:
        clip = _from_qpos(record, "qpos", robot)
    elif "dof_pos" in content:
        clip = _from_root(record, robot)
    elif "frames" in content and "loop_mode" in content:
        clip = _from_mimickit(record, robot)
    elif "Frames" in content:
        clip = _from_amp_json(record, robot)
    else:
        raise _unknown_layout(content)
    if clip.joints is None:
        _name_joints(clip, record, robot)
    if key := record.first_of("fps", "frame_rate", "framerate", "frequency"):
        clip.fps = record.scalar(key)
        if not is_rate(clip.fps):
            raise Unreadable(f"has {key} {clip.fps:g}; a frame rate lies from {limits.MIN_FPS} to {limits.MAX_FPS}.")
    elif key := record.first_of("time", "times", "timestamps"):
        clip.fps = rate_of_times(record.numbers(key), None, options.fps)
    elif key := record.first_of("dt", "FrameDuration"):
        step = record.scalar(key)
        if not 1 / limits.MAX_FPS <= step <= 1 / limits.MIN_FPS:
            raise Unreadable(f"has {key} {step:g}, which cannot be the seconds between frames.")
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
        values = as_array(key, self.content[key])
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
        values = as_array(key, self.content[key])
        if values.size != 1:
            raise Unreadable(f"{key} has the shape {values.shape}; it must be one number.")
        return float(values.item())

    def names(self, keys: Sequence[str], count: int) -> list[str] | None:
        key = self.first_of(*keys)
        return None if key is None else names_in(key, self.content[key], count)


def names_in(key: str, names: Any, count: int | None) -> list[str]:
    if isinstance(names, np.ndarray) and names.ndim == 1 and names.dtype.kind in "SU":
        names = [text_of(name.tobytes()[:800], names.dtype) for name in names[: limits.NAMES + 1, None]]
    is_list = isinstance(names, list | tuple) and len(names) <= limits.NAMES
    if not is_list or not all(isinstance(name, str | bytes) for name in names):
        raise Unreadable(f"{key} is not a list of up to {limits.NAMES:,} names.")
    if count not in (None, len(names)):
        raise Unreadable(f"{key} has {len(names)} names for {count} columns.")
    return [name[:200] if isinstance(name, str) else name[:200].decode("latin-1") for name in names]


def as_array(key: str, value: Any) -> np.ndarray[Any, Any]:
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


def _has_base(record: _Record, key: str, robot: Skeleton) -> bool:
    """Whether an array of joint angles begins with the base's position and quaternion, as a qpos does."""
    angles = record.numbers(key, None)
    return angles.shape[1] > 7 and angles.shape[1] not in robot.counts and are_quaternions(angles[:, 3:7])


def _name_joints(clip: RawClip, record: _Record, robot: Skeleton) -> None:
    count = clip.angles.shape[1]
    # An order may also be given as one word or as numbers, which name no joint.
    orders = [key for key in ("joint_order", "dof_order") if _lists_text(record.content.get(key))]
    key = record.first_of(*_JOINT_NAME_KEYS, *orders)
    if key is None:
        check_count(count, robot, f"has {count} joints")
        return
    names = names_in(key, record.content[key], None)
    # The list may begin with the free joint, or with a name for each of its numbers.
    if len(names) - count in (1, 7) and joint_index(names[0], robot) is None:
        names = names[len(names) - count :]
    found = match_joints(names_in(key, names, count), robot, clip.notices)
    clip.joints, clip.angles = list(found), clip.angles[:, list(found.values())]


def _lists_text(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "SU"
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], str | bytes)


def _bodies(positions: Floats, robot: Skeleton, names: list[str] | None, in_base_frame: bool = False) -> Bodies | None:
    if positions.shape[1] > limits.NAMES:
        raise Unreadable(f"has more than {limits.NAMES:,} bodies, the limit.")
    # A body that never leaves the origin is the world, or was not recorded.
    recorded = [int(body) for body in np.flatnonzero(positions.any(axis=(0, 2)))]
    if names is None:
        return Bodies(positions[:, recorded], None, in_base_frame) if len(recorded) > 1 else None
    known = {squash(name): index for index, name in enumerate(robot.link_names)}
    links = {body: known[squash(names[body])] for body in recorded if known.get(squash(names[body]))}
    if len(recorded) > 1 and not links:
        return _bodies(positions, robot, None, in_base_frame)
    return Bodies(positions[:, list(links)], list(links.values()), in_base_frame) if links else None


def _from_root(record: _Record, robot: Skeleton) -> RawClip:
    """GMR and UFO."""
    rotation = record.numbers("root_quat" if "root_quat" in record.content else "root_rot", 4)
    clip = RawClip(record.numbers("root_pos", 3), rotation, Convention("xyzw"), record.numbers("dof_pos", None))
    if record.first_of("local_body_pos"):
        positions = record.numbers("local_body_pos", None, 3)
        clip.bodies = _bodies(positions, robot, record.names(_BODY_NAME_KEYS, positions.shape[1]), in_base_frame=True)
    return clip


def _from_bodies(
    record: _Record, robot: Skeleton, angles_key: str, positions_key: str, rotations_key: str, usual_order: str | None
) -> RawClip:
    """BeyondMimic, AMP and BFM-Zero's tutorial, in which the base is one body among others."""
    angles = record.numbers(angles_key, None)[:, 7 * _has_base(record, angles_key, robot) :]
    positions = record.numbers(positions_key, None, 3)
    rotations = record.numbers(rotations_key, positions.shape[1], 4)
    names = record.names(_BODY_NAME_KEYS, positions.shape[1])
    own = robot.link_names[0]
    if names is None:
        base = int(positions.shape[1] > 1 and not positions[:, 0].any())
    else:
        base = next((body for body, name in enumerate(names) if squash(name.rpartition("/")[2]) == squash(own)), -1)
    if not 0 <= base < positions.shape[1]:
        raise Unreadable(f"has no body named {own}, so it is incomplete or for another robot: {some(names or [])}.")
    return RawClip(
        positions[:, base],
        rotations[:, base],
        Convention("wxyz"),
        angles,
        usual_order=usual_order,
        bodies=_bodies(positions, robot, names),
    )


def _from_axis_angles(record: _Record, robot: Skeleton) -> RawClip:
    """ASAP, PHC and BFM-Zero. A row is a joint's axis times its angle, so the axes tell which joints these are."""
    poses = record.numbers("pose_aa", None, 3)
    stored = record.numbers("dof", None) if record.first_of("dof") else None
    if stored is not None:
        check_count(stored.shape[1], robot, f"has {stored.shape[1]} joints")
    fits = []
    for joints in (robot.orders["mujoco"], *robot.subsets.values(), robot.orders["isaac"]):
        rows, axes = poses[:, 1 : 1 + len(joints)], robot.joint_axes[list(joints)]
        right_count = rows.shape[1] == len(joints) and (stored is None or stored.shape[1] == len(joints))
        if right_count and np.abs(np.cross(rows, axes)).max() < 1e-4:
            fits.append(joints)
    if not fits:
        raise Unreadable(
            f"is for another robot or a human skeleton: the {poses.shape[1]} rows of pose_aa do not turn about the "
            f"axes of {robot.name}'s {counted(robot)}."
        )
    joints = fits[0]
    angles = (poses[:, 1 : 1 + len(joints)] * robot.joint_axes[list(joints)]).sum(axis=2)
    position = record.numbers("root_trans_offset", 3)
    clip = RawClip(position, poses[:, 0], Convention("vector", stated=True), angles, joints)
    if np.abs(poses[:, 1 + len(joints) :]).max(initial=0) > 1e-4:
        clip.notices.append(f"has rotations in pose_aa after {robot.name}'s {len(joints)} joints. They are left out.")
    if stored is not None and np.abs(stored - angles).max() > 0.01:
        clip.notices.append("has different joint angles in pose_aa and dof. Those of pose_aa are used.")
    return clip


def _from_qpos(record: _Record, key: str, robot: Skeleton) -> RawClip:
    """rlx's own format, or any other file that holds MuJoCo's qpos."""
    own = FORMAT_KEY in record.content
    if own and (version := record.scalar(FORMAT_KEY)) != FORMAT_VERSION:
        raise Unreadable(f"has {FORMAT_KEY} {version:g}, but this rlx reads {FORMAT_VERSION}. Upgrade rlx.")
    position, rotation, angles = _split(record, key, 7, robot)
    clip = RawClip(position, rotation, Convention("wxyz", stated=own), angles, loops=own and "loops" in record.content)
    clip.length_unit, clip.angle_unit = Convention("m", stated=own), Convention("radians", stated=own)
    return clip


def _from_mimickit(record: _Record, robot: Skeleton) -> RawClip:
    position, rotation, angles = _split(record, "frames", 6, robot)
    return RawClip(position, rotation, Convention("vector", stated=True), angles)


def _from_amp_json(record: _Record, robot: Skeleton) -> RawClip:
    """After the angles may come four toes' positions in the base's frame, and then velocities."""
    position, rotation, rest = _split(record, "Frames", 7, robot)
    joints = len(robot.joint_names)
    widths = [joints, 2 * joints + 18, 2 * joints + 30]
    if rest.shape[1] not in widths:
        expected = " or ".join(str(7 + width) for width in widths)
        raise Unreadable(
            f"is for another robot: it has {7 + rest.shape[1]} numbers in a frame, and {robot.name}'s {joints} joints "
            f"would take {expected}."
        )
    loops = str(record.content.get("LoopMode")).lower() == "wrap"
    clip = RawClip(position, rotation, Convention("xyzw"), rest[:, :joints], is_side_open=True, loops=loops)
    if rest.shape[1] > joints:
        clip.bodies = _bodies(rest[:, joints : joints + 12].reshape(-1, 4, 3), robot, None, in_base_frame=True)
    return clip


def _split(record: _Record, key: str, root_size: int, robot: Skeleton) -> list[Floats]:
    values = record.numbers(key, None)
    if values.shape[1] <= root_size:
        wanted = root_size + len(robot.joint_names)
        raise Unreadable(f"{key} has {values.shape[1]} columns, not the {wanted} of {robot.name}.")
    return np.split(values, [3, root_size], axis=1)
