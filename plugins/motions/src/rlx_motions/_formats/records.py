"""Recognises the layouts of NPZ files, pickles and JSON by their keys."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from .. import limits
from .._messages import Unreadable, printable, quoted, some
from .._types import Floats, Skeleton
from ..settings import Conventions
from .columns import are_quaternions, qpos_columns, read_rows, read_table
from .headers import heading_of
from .joints import check_count, counted, joint_index, match_joints, squash
from .pickles import text_of
from .rates import rate_of_times, set_uneven_times
from .recording import Bodies, Convention, Recording, check_length
from .table import Table

FORMAT_KEY, FORMAT_VERSION = "rlx_motion_format", 1

_ANGLE_KEYS = ("dof_pos", "joint_pos", "dof_positions")
_POSE_KEYS = ("qpos", "pose_aa", *_ANGLE_KEYS, "frames", "Frames")
_BASE_POSITION = re.compile(r"(root|base)_(link_)?(pos|position|trans)s?(_w)?")
_BASE_ROTATION = re.compile(r"(root|base)_(link_)?(quat|rot|quaternion|rotation|orientation)s?(_w|_wxyz|_xyzw)?")
_BODY_NAME_KEYS = ("body_names", "link_body_list")
_CONVERTED = Convention("xyzw", stated=True)
"""The form of the quaternions that SciPy makes of other rotations."""


def records_in(content: Any) -> dict[str | None, Any]:
    """The clips in a file by name, or its only clip under None."""
    if not isinstance(content, dict) or any(key in content for key in _POSE_KEYS):
        return {None: content}
    if not (records := [item for item in content.values() if isinstance(item, dict)]):
        is_one_array = len(content) == 1 and isinstance(only := next(iter(content.values())), np.ndarray)
        return {None: only if is_one_array else content}
    if len(content) > limits.FILE_CLIPS:
        raise Unreadable(f"has more than {limits.FILE_CLIPS:,} clips, the limit for one file.")
    # One record or array can stand under many names, so the size of the file does not bound the work.
    poses = [record[key] for record in records for key in _POSE_KEYS if key in record]
    stored = {id(each): each.size for each in poses if isinstance(each, np.ndarray)}
    if sum(map(_size, poses)) - sum(stored.values()) > limits.COPIED_NUMBERS:
        raise Unreadable(f"has more than {limits.COPIED_NUMBERS:,} numbers in lists or repeated arrays, the limit.")
    return {printable(str(name)[:1000]): record for name, record in content.items()}


def _size(value: Any, depth: int = 64) -> int:
    """The numbers in an array or in nested lists, going by the first of each."""
    is_nested = isinstance(value, list) and value and depth
    return len(value) * _size(value[0], depth - 1) if is_nested else getattr(value, "size", 1)


class _Record:
    """Checked access to a dict from a file."""

    def __init__(self, content: dict[Any, Any], robot: Skeleton) -> None:
        self.content, self._has_base = content, bool(robot.base)
        self._frames: tuple[str, int] | None = None

    def first_of(self, *keys: str) -> str | None:
        return next((key for key in keys if self.content.get(key) is not None), None)

    def matching(self, pattern: re.Pattern[str]) -> str | None:
        """Keys that begin with `root` come first."""
        keys = [key for key in self.content if isinstance(key, str) and pattern.fullmatch(key)]
        return self.first_of(*sorted(keys, key=lambda key: (key[0] != "r", key)))

    def _value(self, key: str) -> Any:
        if key not in self.content:
            raise Unreadable(f"lacks {quoted(key)}. It has {some([str(name) for name in self.content], 12)}.")
        if isinstance(self.content[key], Unreadable):
            raise self.content[key]
        return self.content[key]

    def array(self, key: str) -> Floats:
        value = self._value(key)
        if _size(value) > (limits.COPIED_NUMBERS if isinstance(value, list) else limits.FILE_BYTES // 8):
            raise Unreadable(f"{key} has more numbers than the limit.")
        try:
            if isinstance(value, np.ndarray) and value.dtype.kind not in "iuf":
                raise TypeError
            with np.errstate(invalid="ignore", over="ignore"):
                return np.array(value, np.float64)
        except (ValueError, TypeError, OverflowError):
            raise Unreadable(f"{key} is not an array of numbers, or has rows of different lengths.") from None

    def numbers(self, key: str, *shape: int | None) -> Floats:
        """The finite array (frames, *shape) under a key. None in `shape` is any size."""
        if isinstance(value := self._value(key), np.ndarray) and value.ndim:
            check_length(max(2, *value.shape), self._has_base)
        values = self.array(key)
        if values.ndim != len(shape) + 1 or any(
            n not in (None, m) for n, m in zip(shape, values.shape[1:], strict=True)
        ):
            wanted = ", ".join(["frames", *("any" if size is None else str(size) for size in shape)])
            raise Unreadable(f"{key} has the shape {values.shape}, not ({wanted}).")
        first_key, frames = self._frames = self._frames or (key, len(values))
        if len(values) != frames:
            raise Unreadable(f"{key} has {len(values)} frames, but {first_key} has {frames}.")
        check_length(frames, self._has_base)
        for frame, *_ in np.argwhere(~(np.abs(values) < limits.MAGNITUDE))[:1]:
            raise Unreadable(f"frame {frame}: {key} is NaN, infinite or too large.")
        return values

    def scalar(self, key: str) -> float:
        if (values := self.array(key)).size != 1:
            raise Unreadable(f"{key} has the shape {values.shape}; it must be one number.")
        return float(values.item())

    def names(self, keys: Sequence[str], *counts: int) -> list[str] | None:
        if (key := self.first_of(*keys)) is None:
            return None
        if (names := _texts(self._value(key))) is None:
            raise Unreadable(f"{key} is not a list of up to {limits.NAMES:,} names.")
        if len(names) not in counts:
            raise Unreadable(f"{key} has {len(names)} names for {counts[0]} columns.")
        return names


def _texts(names: Any) -> list[str] | None:
    if isinstance(names, np.ndarray) and names.ndim == 1 and names.dtype.kind in "SU":
        names = [text_of(name.tobytes()[:800], names.dtype) for name in names[: limits.NAMES + 1, None]]
    if isinstance(names, list) and 0 < len(names) <= limits.NAMES and all(isinstance(x, str | bytes) for x in names):
        return [name[:200] if isinstance(name, str) else name[:200].decode("latin-1") for name in names]
    return None


def read_record(content: Any, options: Conventions, robot: Skeleton) -> Recording:
    if isinstance(content, Table):
        return read_table(content, options, robot)
    if isinstance(content, np.ndarray):
        record = _Record({"the array": content}, robot)
        if robot.base:
            return read_rows(record.numbers("the array", None), None, options, robot)
        return _whole_qpos(record, "the array", robot)
    if not isinstance(content, dict):
        raise Unreadable(f"is a {type(content).__name__}, not a dict of arrays.")
    record = _Record(content, robot)
    clip = _floating_robot(record, robot) if robot.base else _whole_qpos(record, "qpos", robot)
    times = record.first_of("time", "times", "timestamps")
    low, high = (limits.MIN_FPS, limits.MAX_FPS) if robot.base else (1e-9, 1e9)
    if times and not robot.base:
        set_uneven_times(clip, record.numbers(times))
    elif key := record.first_of("fps", "frame_rate", "framerate", "frequency", *(() if robot.base else ["rate"])):
        clip.fps = record.scalar(key)
        if not low <= clip.fps <= high:
            raise Unreadable(f"has {key} {clip.fps:g}; a frame rate lies from {low:g} to {high:g}.")
    elif times:
        clip.fps = rate_of_times(record.numbers(times), None, options.fps)
    elif key := record.first_of("dt", "FrameDuration"):
        if not 1 / high <= (step := record.scalar(key)) <= 1 / low:
            raise Unreadable(f"has {key} {step:g}, which cannot be the seconds between frames.")
        clip.fps = 1 / step
    return clip


def _whole_qpos(record: _Record, key: str, robot: Skeleton) -> Recording:
    is_one_column = len(robot.joint_names) == 1 and record.array(key).ndim == 1
    qpos = record.numbers(key)[:, None] if is_one_column else record.numbers(key, None)
    names = record.names(["joint_names"], qpos.shape[1])
    headings = [
        heading_of(column, name, robot.joint_names) for column, name in enumerate(names or [""] * qpos.shape[1])
    ]
    columns, factors = qpos_columns(headings, names is not None, robot)
    return Recording(qpos[:, :0], qpos[:, :0], Convention("wxyz", stated=key == "qpos"), qpos[:, columns] * factors)


def _floating_robot(record: _Record, robot: Skeleton) -> Recording:
    content, angles = record.content, record.first_of(*_ANGLE_KEYS)
    has_bodies = record.first_of("body_pos_w", "body_positions")
    if "dof_pos" in content and "root_pos" in content:
        clip = _from_base(record, "dof_pos", robot)
    elif "pose_aa" in content:
        return _from_axis_angles(record, robot)
    elif has_bodies and "joint_pos" in content:
        clip = _from_bodies(record, robot, "joint_pos", "body_pos_w", "body_quat_w", usual_order=None)
    elif has_bodies and "dof_positions" in content:
        clip = _from_bodies(record, robot, "dof_positions", "body_positions", "body_rotations", usual_order="mujoco")
    elif key := (angles if angles and _has_base(record, angles, robot) else record.first_of("qpos")):
        clip = _from_qpos(record, key, robot)
    elif angles:
        clip = _from_base(record, angles, robot)
    elif "frames" in content and "loop_mode" in content:  # MimicKit
        position, rotation, values = _split(record, "frames", 6, robot)
        clip = Recording(position, Rotation.from_rotvec(rotation).as_quat(), _CONVERTED, values)
    elif "Frames" in content:
        clip = _from_amp_json(record, robot)
    elif "trans" in content and record.first_of("poses", "pose_body"):
        raise Unreadable("is a human (SMPL) motion. Retarget it to the robot first.")
    else:
        keys = some([str(key) for key in content]) or "no keys"
        raise Unreadable(f"is in no layout that rlx knows: it has {keys}, and none of {', '.join(_POSE_KEYS)}.")

    count = clip.angles.shape[1]
    # An order may also be given as one word or as numbers, which name no joint.
    orders = [key for key in ("joint_order", "dof_order") if _texts(content.get(key))]
    # The list may begin with the free joint, or with a name for each of its numbers.
    if (names := record.names(["joint_names", "dof_names", *orders], count, count + 1, count + 7)) is None:
        check_count(count, robot, f"has {count} joints")
    elif len(names) > count and joint_index(names[0], robot) is not None:
        raise Unreadable(f"has {len(names)} names for {count} joints.")
    else:
        found = match_joints(names[len(names) - count :], robot, clip.notices)
        clip.joints, clip.angles = list(found), clip.angles[:, list(found.values())]
    return clip


def _has_base(record: _Record, key: str, robot: Skeleton) -> bool:
    """Whether an array of joint angles begins with the base's position and quaternion, as a qpos does."""
    angles = record.numbers(key, None)
    return angles.shape[1] > 7 and angles.shape[1] not in robot.counts and are_quaternions(angles[:, 3:7])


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


def _from_base(record: _Record, angles_key: str, robot: Skeleton) -> Recording:
    """GMR and UFO write `root_rot` or `root_quat` as xyzw. Isaac Lab's names end in `_w`, and its order is wxyz."""
    position = record.numbers(record.matching(_BASE_POSITION) or "root_pos", 3)
    key = record.matching(_BASE_ROTATION) or "root_rot"
    suffix = key.rpartition("_")[2]
    form = Convention(suffix, True) if suffix in ("wxyz", "xyzw") else Convention("wxyz" if suffix == "w" else "xyzw")
    clip = Recording(position, record.numbers(key, 4), form, record.numbers(angles_key, None))
    clip.any_quaternion = suffix != "w" and (angles_key != "dof_pos" or key not in ("root_rot", "root_quat"))
    clip.usual_order = None if angles_key == "joint_pos" else "mujoco"
    if record.first_of("local_body_pos"):
        positions = record.numbers("local_body_pos", None, 3)
        clip.bodies = _bodies(positions, robot, record.names(_BODY_NAME_KEYS, positions.shape[1]), in_base_frame=True)
    return clip


def _from_bodies(
    record: _Record, robot: Skeleton, angles_key: str, positions_key: str, rotations_key: str, usual_order: str | None
) -> Recording:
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
    clip = Recording(positions[:, base], rotations[:, base], Convention("wxyz"), angles, usual_order=usual_order)
    clip.bodies = _bodies(positions, robot, names)
    return clip


def _from_axis_angles(record: _Record, robot: Skeleton) -> Recording:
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
    clip = Recording(position, Rotation.from_rotvec(poses[:, 0]).as_quat(), _CONVERTED, angles, joints)
    if np.abs(poses[:, 1 + len(joints) :]).max(initial=0) > 1e-4:
        clip.notices.append(f"has rotations in pose_aa after {robot.name}'s {len(joints)} joints. They are left out.")
    if stored is not None and np.abs(stored - angles).max() > 0.01:
        clip.notices.append("has different joint angles in pose_aa and dof. Those of pose_aa are used.")
    return clip


def _from_qpos(record: _Record, key: str, robot: Skeleton) -> Recording:
    """rlx's own format, or any other file that holds MuJoCo's qpos."""
    own = FORMAT_KEY in record.content
    if own and (version := record.scalar(FORMAT_KEY)) != FORMAT_VERSION:
        raise Unreadable(f"has {FORMAT_KEY} {version:g}, but this rlx reads {FORMAT_VERSION}. Upgrade rlx.")
    position, rotation, angles = _split(record, key, 7, robot)
    clip = Recording(position, rotation, Convention("wxyz", own), angles, loops=own and "loops" in record.content)
    clip.length_unit, clip.angle_unit = Convention("m", own), Convention("radians", own)
    return clip


def _from_amp_json(record: _Record, robot: Skeleton) -> Recording:
    """A frame is a position, a rotation and the angles. Then may come four toes in the base's frame, and velocities."""
    frames, joints = record.numbers("Frames", None), len(robot.joint_names)
    width, widths = frames.shape[1], [7 + joints, 2 * joints + 13, 2 * joints + 25, 2 * joints + 37]
    if width in widths:
        clip = Recording(frames[:, :3], frames[:, 3:7], Convention("xyzw"), frames[:, 7 : 7 + joints])
        if width in widths[2:]:
            clip.bodies = _bodies(frames[:, 7 + joints :][:, :12].reshape(-1, 4, 3), robot, None, in_base_frame=True)
    elif width == 2 * joints + 12 and not are_quaternions(frames[:, 3:7]):
        # TienKung-Lab writes intrinsic XYZ Euler angles. Its files for the discriminator are as wide, and have no base.
        if _are_rates_of(frames[:, joints : 2 * joints], frames[:, :joints]):
            raise Unreadable("holds joint angles and their rates, but no base. Give the motion that it was made from.")
        rotation = Rotation.from_euler("XYZ", frames[:, 3:6]).as_quat()
        clip = Recording(frames[:, :3], rotation, _CONVERTED, frames[:, 6 : 6 + joints])
    else:
        raise Unreadable(
            f"is for another robot: it has {width} numbers in a frame, and {robot.name}'s {joints} joints would take "
            f"{' or '.join(map(str, widths))}, or {2 * joints + 12} with Euler angles."
        )
    loop_mode = record.content.get("LoopMode")
    clip.any_side_first, clip.loops = True, isinstance(loop_mode, str) and loop_mode.lower() == "wrap"
    return clip


def _are_rates_of(rates: Floats, values: Floats) -> bool:
    """Whether they vary together with the changes of `values`, in most frames."""
    first, second = (each - np.median(each, axis=0) for each in (rates[1:], np.diff(values, axis=0)))
    sizes = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return bool(np.median((first * second).sum(axis=1) - 0.8 * sizes) > 1e-9)


def _split(record: _Record, key: str, root_size: int, robot: Skeleton) -> list[Floats]:
    values = record.numbers(key, None)
    if values.shape[1] <= root_size:
        wanted = root_size + len(robot.joint_names)
        raise Unreadable(f"{key} has {values.shape[1]} columns, not the {wanted} of {robot.name}.")
    return np.split(values, [3, root_size], axis=1)
