"""Finds the base, the joints and the time among the columns of a table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .._messages import Unreadable, quoted, setting, some
from .._types import Floats, Skeleton
from ..settings import Conventions
from .headers import FEWEST_NAMES, Heading, find_header
from .joints import check_count, joint_index, match_joints, names_body_part, squash
from .rates import check_even, is_rate, rate_in_words, rate_of_times, set_uneven_times
from .recording import Convention, Recording
from .table import Table

_ROOT = "(?:root|base|pelvis|floatingbase)?(?:link|joint)?"
_ROLES = {
    "position": re.compile(rf"{_ROOT}(?:position|pos|translate|translation|trans|p|t)?([xyz012])"),
    "quaternion": re.compile(rf"{_ROOT}(?:quaternion|quat|rotation|rot|orientation|ori|q|r)([xyzw])"),
    "numbered quaternion": re.compile(rf"{_ROOT}(?:quaternion|quat|rotation|rot|orientation)([0-3])"),
    "euler": re.compile(rf"{_ROOT}(?:(?:rotate|euler)([xyz])|(roll|pitch|yaw))"),
    "time": re.compile(r"(?:t|time|times|timestamp|seconds)()"),
    "fps": re.compile(r"(?:fps|framerate)()"),
    "frame": re.compile(r"(?:frame|frameid|frameidx|frameindex|framenumber)()"),
}
_AXIS_OF = {"0": "x", "1": "y", "2": "z", "roll": "x", "pitch": "y", "yaw": "z"}
_NUMBERED_JOINT = re.compile(r"((?:dof|joint|j|q|angle|motor)(?:pos|position|positions|angle|angles)?|qpos)(\d{1,3})")
_INDEX_NAMES = ("", "index", "unnamed0")
_WIDEST_ROBOT = 64
_TIME = re.compile(r"(?:time|t|timestamp|seconds)(?:[ _-]([un]s))?$", re.I)
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_SI = {"radians": 1.0, "degrees": np.pi / 180, "m": 1.0, "cm": 1e-2, "mm": 1e-3}


@dataclass
class _Layout:
    """Which columns hold what."""

    position: list[Heading]
    rotation: list[Heading]
    rotation_form: Convention
    angles: list[Heading]
    joints: list[int] | None = None
    clocks: dict[str, Heading] = field(default_factory=dict)


def read_table(table: Table, options: Conventions, robot: Skeleton) -> Recording:
    def is_known(name: str) -> bool:
        return joint_index(name, robot) is not None or bool(_role(name) if robot.base else _TIME.fullmatch(name))

    notices: list[str] = []
    headings = find_header(table, robot.joint_names, is_known)
    if not robot.base:
        clip = _whole_qpos(table, headings or [Heading(column, "") for column in table.filled], robot)
    elif headings and (layout := _layout(headings, robot, notices)):
        if not layout.clocks and table.starts_with_number and squash(headings[0].name) in _INDEX_NAMES:
            layout.clocks["index"] = headings[0]
        clip = _by_name(table, layout, options)
    else:
        clip = read_rows(*table.read(table.filled), options, robot)
        if headings:
            _use_generic_header(clip, headings, robot, options)
    clip.title_fps = next(filter(None, (rate_in_words(line) for _, line in table.titles)), None)
    orders = {order.lower() for _, line in table.titles for order in re.findall("(?i)wxyz|xyzw", line)}
    if len(orders) == 1 and not clip.rotation_form.stated:
        clip.rotation_form = Convention(orders.pop())
    if table.empty_rows and clip.fps is None and options.empty_rows == "refuse":
        raise Unreadable(
            f"has rows without values between its frames, from line {table.empty_rows[0]} on. Fill in the lost "
            f"frames or, if none is lost, set {setting('empty_rows')} to skip.",
            empty_rows="skip",
        )
    clip.notices += notices
    return clip


def _whole_qpos(table: Table, headings: list[Heading], robot: Skeleton) -> Recording:
    clocks = [each for each in headings if each.name not in robot.joint_names and _TIME.fullmatch(each.name)][:1]
    # Spreadsheets leave empty columns.
    others = [each for each in headings if each not in clocks and (each.name or each.column in table.filled)]
    is_named = any(joint_index(each.name, robot) is not None for each in others)
    columns, factors = qpos_columns(others, is_named, robot)
    values, lines = table.read(columns + [each.column for each in clocks], len(headings))
    none = values[:, :0]
    clip = Recording(none, none, Convention("wxyz", is_named), values[:, : len(columns)] * factors, lines=lines)
    for clock in clocks:
        unit = clock.unit or re.sub(_TIME, r"\1", clock.name).lower() or None
        set_uneven_times(clip, values[:, -1] * _factor(clock._replace(unit=unit), _SECONDS))
    return clip


def qpos_columns(headings: list[Heading], is_named: bool, robot: Skeleton) -> tuple[list[int], list[float]]:
    """For a skeleton without a base: where each number of its qpos is, and the factor that gives it SI units."""
    if is_named:
        found = match_joints([each.name for each in headings], robot, [])
        headings = [headings[found[joint]] for joint in sorted(found)]
    elif len(headings) != len(robot.joint_names):
        raise Unreadable(
            f"has {len(headings)} columns of positions, but the model's qpos has {len(robot.joint_names)}: "
            f"{some(robot.joint_names, 12)}. Name the columns, and any of times `time`."
        )
    return [each.column for each in headings], [_factor(each, _SI) for each in headings]


def _factor(heading: Heading, factors: dict[str, float]) -> float:
    return factors[unit] if (unit := _unit_of([heading], *factors)) else 1.0


def read_rows(values: Floats, lines: Sequence[int] | None, options: Conventions, robot: Skeleton) -> Recording:
    """Reads unnamed columns as Unitree writes them, after any columns of frame numbers or times."""
    width, joints = values.shape[1], len(robot.joint_names)
    if width > max(_WIDEST_ROBOT, 9 + joints):
        raise Unreadable(
            f"has {width} unnamed columns, not {7 + joints}. Name them in a header or, if each is a frame, transpose."
        )
    clocks = next((extra for extra in (1, 2) if width - 7 - extra in robot.counts), 0)
    if clocks and are_quaternions(values[:, 3:7]) and not are_quaternions(values[:, 3 + clocks : 7 + clocks]):
        clocks = 0
    expected = f"{7 + joints} ({robot.base} position, quaternion, {joints} joints)"
    check_count(width - clocks - 7, robot, f"has {width} columns with values, not {expected}")
    position, rotation, angles = np.split(values[:, clocks:], [3, 7], axis=1)
    clip = Recording(position, rotation, Convention("xyzw"), angles, any_side_first=True, lines=lines)
    for column in values[:, :clocks].T:
        clip.fps = _rate_of_index(column, lines, options) or clip.fps
    return clip


def _rate_of_index(column: Floats, lines: Sequence[int] | None, options: Conventions) -> float | None:
    """An unnamed first column counts frames, and then gives no rate, or it holds times."""
    if np.median(np.diff(column)) != 1:
        return rate_of_times(column, lines, options.fps)
    check_even(column, "the frame number", lines)
    return None


def are_quaternions(values: Floats) -> bool:
    return bool(np.median(np.abs(np.linalg.norm(values, axis=1) - 1)) < 0.01)


def _by_name(table: Table, layout: _Layout, options: Conventions) -> Recording:
    groups = [layout.position, layout.rotation, layout.angles, list(layout.clocks.values())]
    values, lines = table.read([heading.column for group in groups for heading in group])
    position, rotation, angles, clocks = np.split(values, np.cumsum([len(group) for group in groups[:-1]]), axis=1)
    clip = Recording(position, rotation, layout.rotation_form, angles, layout.joints, lines=lines)
    if layout.rotation_form.value == "euler":
        clip.euler_unit = _unit_of(layout.rotation, "radians", "degrees")
        if "rotate" in squash(layout.rotation[0].name):  # BONES-SEED
            clip.length_unit, clip.angle_unit, clip.format_fps = Convention("cm"), Convention("degrees"), 120.0
    _set_units(clip, layout.position, layout.angles)
    for (role, heading), column in zip(layout.clocks.items(), clocks.T, strict=True):
        if role == "time":
            clip.fps = rate_of_times(column / round(1 / _factor(heading, _SECONDS)), lines, options.fps)
        elif role == "fps":
            if np.ptp(column) or not is_rate(column[0]):
                raise Unreadable(f"has a column {quoted(heading.name)} that is not one frame rate throughout.")
            clip.fps = float(column[0])
        elif len(layout.clocks) > 1:
            check_even(column, "the frame number", lines)
        else:
            clip.fps = _rate_of_index(column, lines, options)
    return clip


def _set_units(clip: Recording, position: list[Heading], angles: list[Heading]) -> None:
    if unit := _unit_of(position, "m", "cm", "mm"):
        clip.length_unit = Convention(unit, stated=True)
    if unit := _unit_of(angles, "radians", "degrees"):
        clip.angle_unit = Convention(unit, stated=True)


def _unit_of(headings: list[Heading], *accepted: str) -> str | None:
    labelled = [heading for heading in headings if heading.unit]
    for heading in labelled:
        if heading.unit not in accepted or heading.unit != labelled[0].unit:
            raise Unreadable(
                f"gives column {quoted(heading.name)} the unit {quoted(str(heading.unit))}. "
                f"It and the columns of its kind need one unit: {' or '.join(accepted)}."
            )
    return labelled[0].unit if labelled else None


def _role(name: str) -> tuple[str, str] | None:
    """What a column is a part of, and which part."""
    squashed = squash(name)
    if numbered := _NUMBERED_JOINT.fullmatch(squashed):
        return f"joints {numbered[1]}", str(int(numbered[2]))
    for role, pattern in _ROLES.items():
        if (found := pattern.fullmatch(squashed)) and not re.fullmatch(r"[pt]?\d", squashed):
            part = found[found.lastindex or 0]
            return role, part if role == "numbered quaternion" else _AXIS_OF.get(part, part)
    return None


def _layout(headings: list[Heading], robot: Skeleton, notices: list[str]) -> _Layout | None:
    """None if the names say nothing about the columns, as `V1, V2, ...` or `qpos_0, qpos_1, ...` do."""
    roles: dict[str, dict[str, Heading]] = defaultdict(dict)
    others = []
    for heading in headings:
        role = None if heading.name in robot.joint_names else _role(heading.name)
        if role is None:
            others.append(heading)
        elif roles[role[0]].setdefault(role[1], heading) is not heading:
            first = roles[role[0]][role[1]]
            raise Unreadable(f"has two columns for one value: {quoted(first.name)} and {quoted(heading.name)}.")
    clocks = {role: roles[role][""] for role in ("frame", "fps", "time") if roles.get(role)}
    named = sum(names_body_part(each.name) or joint_index(each.name, robot) is not None for each in others)
    named_joints, fewest = named >= min(FEWEST_NAMES, *robot.counts), min(8, *robot.counts)
    series = [parts for role, parts in roles.items() if role.startswith("joints") and len(parts) >= fewest]
    if len(series) > 1 and not named_joints:
        examples = some([next(iter(parts.values())).name for parts in series])
        raise Unreadable(f"has several series of columns that may be the joint angles ({examples}). Keep one.")
    numbered = series[0] if series else None
    if not named_joints and not any(len(roles.get(role, ())) > 2 for role in _ROLES):
        if numbered is None or len(numbered) - 7 not in robot.counts:
            return None
        # A whole qpos, in MuJoCo's convention.
        columns = _in_sequence(numbered)
        return _Layout(columns[:3], columns[3:7], Convention("wxyz"), columns[7:], clocks=clocks)

    joints = None
    if named_joints:
        found = match_joints([heading.name for heading in others], robot, notices)
        joints, angles = list(found), [others[position] for position in found.values()]
    elif numbered:
        angles = _in_sequence(numbered)
        check_count(len(angles), robot, f"has {len(angles)} joint columns, {angles[0].name} to {angles[-1].name}")
    else:
        unknown = f" Unknown names: {some([heading.name for heading in others])}." if others else ""
        raise Unreadable(f"has no columns named like {robot.joint_names[0]} or dof_0.{unknown}")

    def parts(role: str, keys: str) -> list[Heading]:
        return [roles[role][key] for key in keys] if roles[role].keys() >= set(keys) else []

    position = parts("position", "xyz")
    if not position:
        raise Unreadable(f"lacks a column of the {robot.base} position: root_pos_x, root_pos_y and root_pos_z.")
    for rotation, form in (
        (parts("quaternion", "wxyz"), Convention("wxyz", stated=True)),
        (parts("numbered quaternion", "0123"), Convention("xyzw")),
        (parts("euler", "xyz"), Convention("euler", stated=True)),
    ):
        if rotation:
            return _Layout(position, rotation, form, angles, joints, clocks)
    raise Unreadable(
        f"lacks a column of the {robot.base} rotation: root_quat_x, root_quat_y, root_quat_z and root_quat_w, "
        "or the Euler angles root_roll, root_pitch and root_yaw."
    )


def _in_sequence(numbered: dict[str, Heading]) -> list[Heading]:
    numbers = sorted(map(int, numbered))
    headings = [numbered[str(number)] for number in numbers]
    if numbers[0] > 1 or numbers[-1] - numbers[0] + 1 != len(numbers):
        missing = next(number for number in range(1, numbers[-1]) if number not in numbers)
        raise Unreadable(f"has the columns {headings[0].name} to {headings[-1].name}, but lacks number {missing}.")
    return headings


def _use_generic_header(clip: Recording, headings: list[Heading], robot: Skeleton, options: Conventions) -> None:
    """Names that only count columns tell nothing, but other unknown names may mean another order. Units still hold."""
    named = [heading for heading in headings if heading.name]
    if len({re.sub(r"\d+", "", heading.name) for heading in named[2:]}) > 1 and options.joint_order == "auto":
        raise Unreadable(
            f"has column names that rlx does not know ({some([heading.name for heading in named], 4)}). Rename them "
            f"or, if they are the {robot.base} position, quaternion and joint angles, set {setting('joint_order')}.",
            joint_order="mujoco",
        )
    joints = clip.angles.shape[1]
    _set_units(clip, named[-joints - 7 : -joints - 4], named[-joints:])
