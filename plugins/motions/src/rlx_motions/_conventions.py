"""Settles the units and orders of a clip, and gives its qpos.

What the file states or its stored bodies prove comes first, then the user's settings, then what is usual for the
format. The usual reading gives way only to one that is far more plausible. If another is merely as plausible, the file
is refused, and the message names the setting.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ._evidence import Implausibility, beyond_range, body_error, is_upright, sample_frames, with_y_up
from ._formats.recording import Convention, Recording
from ._messages import Unreadable, place, setting, some
from ._types import Floats, Skeleton
from .settings import Conventions

_PER_METRE = {"m": 1.0, "cm": 100.0, "mm": 1000.0}
_PER_RADIAN = {"radians": 1.0, "degrees": 180 / np.pi}
_SUBJECTS = {"quaternion": "quaternion order", "joint_order": "joint order", "joints_23": "set of 23 joints"}

# By how much another reading must score better than the usual one. docs/results.md gives the resulting rates.
_TIE, _ASK, _SWITCH = 0.03, 1.0, 2.2
_CLEAR_OF_RUNNER_UP = 0.3


@dataclass(frozen=True)
class _Reading:
    """One answer to each question that units do not settle, named as in `ReadOptions`."""

    quaternion: str
    joint_order: str
    joints_23: str
    euler_unit: str

    def differences(self, other: "_Reading") -> list[str]:
        return [name for name, value in vars(self).items() if value != getattr(other, name)]

    def joints(self, clip: Recording, robot: Skeleton) -> Sequence[int]:
        if clip.joints is not None:
            return clip.joints
        order = robot.orders[self.joint_order]
        present = order if clip.angles.shape[1] == len(order) else robot.subsets[self.joints_23]
        return [joint for joint in order if joint in present]


_Samples = dict[_Reading, Floats]
"""Some frames of the qpos that each reading gives."""


def settle(clip: Recording, fps: float, options: Conventions, robot: Skeleton) -> Floats:
    """The clip's qpos. What had to be detected or filled in is added to its notices."""
    _check_quaternions(clip, robot)
    length_unit = _given_unit(clip, clip.length_unit, "lengths", options) or _guess_length_unit(clip, options)
    angle_unit = _given_unit(clip, clip.angle_unit, "angles", options) or _guess_angle_unit(clip)
    metre = _PER_METRE[length_unit]
    scaled = replace(clip, position=clip.position / metre, angles=clip.angles / _PER_RADIAN[angle_unit])
    frames = sample_frames(len(clip.position))
    readings = _readings(clip, angle_unit, options, robot)
    samples = {reading: _qpos(scaled, reading, frames, options, robot) for reading in readings}
    if clip.bodies is not None:
        samples = _agreeing_with_bodies(clip, samples, clip.bodies.positions[frames] / metre, robot)
    reading = _choose(clip, readings[0], samples, fps, options, robot)

    fit = Implausibility.of(samples[reading], fps, robot)
    if length_unit != clip.length_unit.value and options.lengths == "auto" and not fit.is_grounded:
        raise Unreadable(
            f"has the {robot.base} at a height of about {np.median(clip.position[:, 2]):.4g}, which puts the robot "
            f"on the ground in no unit. Check that z is up, and give the unit in {setting('lengths')}."
        )
    _check_ranges(clip, samples[reading], options, robot)
    if missing := [name for joint, name in enumerate(robot.joint_names) if joint not in reading.joints(clip, robot)]:
        doubt = f" If it lacks others, set {setting('joints_23')}." if clip.joints is None else ""
        filling = "keep their nominal angles" if robot.rest.any() else "are filled in with 0"
        others = f"The other {len(missing)} {filling}: {some(missing)}."
        clip.notices.append(f"has {clip.angles.shape[1]} joints. {others}{doubt}")
    # With y up, a robot that stands near the origin passes for one that lies on the ground.
    turned = Implausibility.of(with_y_up(samples[reading]), fps, robot)
    if options.up == "auto" and turned.ground_gap < 0.05 and fit.score - turned.score > _ASK:
        raise Unreadable(f"has the robot on its feet if y is up, not z. Say which is in {setting('up')}.", up="z")
    return _qpos(scaled, reading, slice(None), options, robot)


def _check_quaternions(clip: Recording, robot: Skeleton) -> None:
    if clip.rotation.shape[1] == 4:
        lengths = np.linalg.norm(clip.rotation, axis=1)
        # A mean of two rotations is shorter than 1, by at most this, unless their signs differ.
        bad = (lengths < 0.7) | (lengths > 1.05)
        cause = " Its columns are not in the expected places, or it is for another robot." if bad.mean() > 0.2 else ""
        for frame in np.flatnonzero(bad)[:1]:
            where = place(frame, clip.lines)
            raise Unreadable(f"{where}: the {robot.base} quaternion has length {lengths[frame]:.3g}, not 1.{cause}")
        if lengths.min() < 0.95:
            clip.notices.append(f"has quaternions as short as {lengths.min():.3g}. They are scaled to length 1.")


def _given_unit(clip: Recording, own: Convention, name: str, options: Conventions) -> str | None:
    """The unit that the file states, or else the one in the setting `name`."""
    given = getattr(options, name)
    if own.stated and given not in ("auto", own.value):
        clip.overruled[name] = own.value
    return own.value if own.stated else None if given == "auto" else given


def _guess_length_unit(clip: Recording, options: Conventions) -> str:
    # A robot's base is from 0.05 m up, when it lies, to little over 1 m.
    height = np.median(np.abs(clip.position[:, 1 if options.up == "y" else 2]))
    unit = "m" if height < 3 else "cm" if height < 250 else "mm"
    if unit != clip.length_unit.value:
        clip.notices.append(f"has lengths in {unit}, judging by the height. If not, set {setting('lengths')}.")
    return unit


def _guess_angle_unit(clip: Recording) -> str:
    # Few joints reach 3.5 rad. The quantile ignores spikes.
    sizes = np.quantile(np.abs(clip.angles), 0.9, axis=0, method="lower")
    if (sizes > 7).sum() >= 2:
        if clip.angle_unit.value != "degrees":
            clip.notices.append(f"has angles in degrees, judging by their size. If not, set {setting('angles')}.")
        return "degrees"
    if clip.angle_unit.value == "radians":
        is_clear = sizes.max() <= 7 and (sizes > 3.5).sum() < 2
    else:
        is_clear = sizes.max() > 7 or not sizes.any()
    if not is_clear:
        raise Unreadable(f"has angles up to {sizes.max():.3g}: radians or degrees? Say which in {setting('angles')}.")
    return clip.angle_unit.value


def _readings(clip: Recording, angle_unit: str, options: Conventions, robot: Skeleton) -> list[_Reading]:
    """Every reading that the file leaves open. The first is the one that the settings, or else the format, expect."""

    def choices(is_open: bool, given: str, usual: str, *values: str) -> list[str]:
        expected = given if is_open and given != "auto" else usual
        return [expected, *(value for value in values if is_open and value != expected)]

    unnamed, lacks_joints = clip.joints is None, clip.angles.shape[1] != len(robot.joint_names)
    is_euler = clip.rotation_form.value == "euler"
    answers = itertools.product(
        choices(not clip.rotation_form.stated, options.quaternion, clip.rotation_form.value, "xyzw", "wxyz"),
        choices(unnamed, options.joint_order, clip.usual_order or "mujoco", *robot.orders),
        choices(unnamed and lacks_joints, options.joints_23, next(iter(robot.subsets), ""), *robot.subsets),
        choices(is_euler and clip.euler_unit is None, "auto", clip.euler_unit or angle_unit, *_PER_RADIAN),
    )
    return [_Reading(*answer) for answer in answers]


def _qpos(clip: Recording, reading: _Reading, frames: Any, options: Conventions, robot: Skeleton) -> Floats:
    rotation = clip.rotation[frames]
    if reading.quaternion == "euler":
        rotation = Rotation.from_euler("xyz", rotation / _PER_RADIAN[reading.euler_unit]).as_quat()
    if reading.quaternion != "wxyz":
        rotation = np.roll(rotation, 1, axis=1)
    qpos = np.tile(np.r_[np.zeros(7), robot.rest], (len(rotation), 1))
    qpos[:, :3] = clip.position[frames]
    qpos[:, 3:7] = rotation / np.linalg.norm(rotation, axis=1, keepdims=True)
    if options.up == "y":
        qpos[:, :7] = with_y_up(qpos)[:, :7]
    qpos[:, 7 + np.array(reading.joints(clip, robot))] = clip.angles[frames]
    return qpos


def _agreeing_with_bodies(clip: Recording, samples: _Samples, stored: Floats, robot: Skeleton) -> _Samples:
    assert clip.bodies is not None
    errors = {reading: body_error(qpos, clip.bodies, stored, robot) for reading, qpos in samples.items()}
    least = min(errors.values())
    # Bodies recorded from a simulator lag behind the angles. Unnamed ones always find some link nearby.
    if least > (0.04 if clip.bodies.links is None else 0.12 if clip.joints is not None else 0.06):
        raise Unreadable(
            f"is for another robot, or has its joints in an unknown order: its bodies are {100 * least:.0f} cm from "
            f"where its angles put {robot.name}'s, in the order that fits best."
        )
    if least > 0.015:
        clip.notices.append(
            f"has bodies {100 * least:.1f} cm on average from where its angles put {robot.name}'s. The angles are "
            "used; check that it was made for this robot."
        )
    return {reading: qpos for reading, qpos in samples.items() if errors[reading] <= 1.5 * least + 0.002}


def _choose(
    clip: Recording, expected: _Reading, samples: _Samples, fps: float, options: Conventions, robot: Skeleton
) -> _Reading:
    """Picks one of the readings in `samples`, which are in the order of `_readings`."""
    usual = next(iter(samples))
    given = {name for name in _SUBJECTS if getattr(options, name) != "auto"}
    clip.overruled |= {name: getattr(usual, name) for name in usual.differences(expected) if name in given}
    if not (rivals := [other for other in samples if not np.allclose(samples[other], samples[usual])]):
        return usual
    fits = {reading: Implausibility.of(samples[reading], fps, robot) for reading in (usual, *rivals)}
    ranked = sorted(fits, key=lambda reading: fits[reading].score)
    free = [reading for reading in ranked if given.isdisjoint(reading.differences(usual))]
    best = free[0]
    lead = fits[usual].score - fits[best].score

    other_order = next((reading for reading in free if reading.joint_order != best.joint_order), None)
    has_no_usual = clip.usual_order is None or (clip.any_side_first and "swapped_sides" in robot.orders)
    if has_no_usual and other_order and fits[other_order].score - fits[best].score < _SWITCH:
        raise Unreadable(
            f"does not show the order of its joints. Set {setting('joint_order')} to {' or '.join(robot.orders)}.",
            joint_order=(best if lead > _SWITCH else usual).joint_order,
        )
    other_turn = next((reading for reading in free if reading.quaternion != best.quaternion), None)
    if clip.any_quaternion and other_turn and fits[other_turn].score - fits[best].score < _ASK:
        raise Unreadable(
            f"does not show the order of its quaternion. Set {setting('quaternion')} to wxyz or xyzw.",
            quaternion=usual.quaternion,
        )
    # The feet of a lying robot are weak evidence, and two changes at once can fit by chance.
    needed = _ASK if len(best.differences(usual)) > 1 or not is_upright(samples[best]) else 0.0
    margin = fits[free[1]].score - fits[best].score if free[1:] else np.inf
    is_switched = lead > (_ASK if clip.any_quaternion else _SWITCH) and fits[best].is_grounded
    if is_switched and margin > max(needed, _CLEAR_OF_RUNNER_UP):
        clip.notices.append(
            f"is not read in the usual way: {_describe(best, usual)}. If that is wrong, say so {_remedy(best, usual)}."
        )
        return best
    if lead > _TIE or margin < needed:
        if not is_switched:
            _check_ranges(clip, samples[usual], options, robot)
        better, worse = (best, usual) if lead > 0 else free[:2]
        chosen = best if is_switched else usual
        raise Unreadable(
            f"is ambiguous: {_describe(better, worse)}. Say which is right {_remedy(better, worse)}.",
            **{name: getattr(chosen, name) for name in better.differences(worse) if name in _SUBJECTS},
        )
    if fits[usual].score - fits[ranked[0]].score > _ASK:
        clip.notices.append(f"is read as the settings say, though {_describe(ranked[0], usual)}.")
    return usual


def _describe(better: _Reading, usual: _Reading) -> str:
    names = better.differences(usual)
    changes = " and ".join(f"the {_SUBJECTS.get(name, 'Euler unit')} {getattr(better, name)}" for name in names)
    instead = " and ".join(getattr(usual, name) for name in names)
    return f"the feet and the joint ranges fit {changes} better than {instead}"


def _remedy(better: _Reading, usual: _Reading) -> str:
    return "in " + " and ".join(
        setting(name) if name in _SUBJECTS else "the header, as in root_yaw (deg)" for name in better.differences(usual)
    )


def _check_ranges(clip: Recording, qpos: Floats, options: Conventions, robot: Skeleton) -> None:
    far_out = np.flatnonzero(np.median(beyond_range(qpos[:, 7:], robot), axis=0) > 0.3)
    is_guessed = clip.joints is None and options.joint_order == "auto"
    if is_guessed and len(far_out) >= min(5, max(2, len(robot.joint_names) // 3)):
        names = some([robot.joint_names[joint] for joint in far_out], 3)
        raise Unreadable(
            f"is for another robot, or has its joints in an unknown order: {names} are far out of range most of the "
            f"time. Name the joints in the file, or insist with {setting('joint_order')}."
        )


def settle_whole_qpos(clip: Recording, options: Conventions, robot: Skeleton) -> Floats:
    """For a skeleton without a base nothing is guessed, since nothing tells what is plausible for any model."""
    qpos, (low, high) = clip.angles, robot.joint_ranges.T
    if 3 in robot.quaternions and not clip.rotation_form.stated:
        if options.quaternion == "auto":
            raise Unreadable(f"does not name its columns, so set {setting('quaternion')} to wxyz or xyzw.")
        qpos[:, 3:7] = np.roll(qpos[:, 3:7], int(options.quaternion == "xyzw"), axis=1)

    def refuse(wrong: Any, columns: Sequence[int], fault: str) -> None:
        for frame, index in np.argwhere(wrong)[:1]:
            name, value = robot.joint_names[columns[index]], qpos[frame, columns[index]]
            raise Unreadable(f"{place(frame, clip.lines)}: {name} is {value:g}, {fault}.")

    for start in robot.quaternions:
        lengths = np.linalg.norm(qpos[:, start : start + 4], axis=1, keepdims=True)
        refuse(np.abs(lengths - 1) > 0.1, [start], "and starts a quaternion whose length is not 1")
        qpos[:, start : start + 4] /= lengths
    # Limits in MuJoCo are soft, and measurements are noisy, so a joint may overshoot.
    is_out = np.abs(qpos - qpos.clip(low, high)) > 0.25 * (high - low)
    refuse(is_out | (np.abs(qpos) > 1e6), range(len(low)), "far outside its range. The units are radians and metres")
    for hinge in robot.endless:
        if np.abs(qpos[:, hinge]).max() < 2.01 * np.pi:
            qpos[:, hinge] = np.unwrap(qpos[:, hinge])
        jumps = np.abs(np.diff(qpos[:, hinge], prepend=qpos[0, hinge])) > np.pi
        refuse(jumps[:, None], [hinge], "over half a turn from the frame before. Angles are in radians")
    return qpos
