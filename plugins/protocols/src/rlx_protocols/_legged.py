"""What an agent may know of a legged robot."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import rlx


@dataclass(frozen=True)
class Mirror:
    """Swaps left and right in a row x, as `x[order] * signs`."""

    order: tuple[int, ...]
    signs: tuple[float, ...]

    @classmethod
    def joined(cls, *parts: "Mirror") -> "Mirror":
        """Of a row that holds the rows of these side by side."""
        order: list[int] = []
        for part in parts:
            order += [len(order) + index for index in part.order]
        return cls(tuple(order), tuple(sign for part in parts for sign in part.signs))


@dataclass(frozen=True, kw_only=True)
class LeggedSpec:
    """A robot with a floating base, and one action for the target angle of each joint.

    Eight observation groups have a fixed layout, if the env computes them. `pose` is the joint angles from the default
    pose, the direction of gravity in the base's frame, and the base's height. `root_velocity` is the base's linear and
    then its angular velocity, in the heading frame. `state` begins with the measured joint angles.
    `clock` is the cosine and sine of a phase that turns once in each stride. The feet step in two sets. `foot_lift`
    is the height of the first set's lowest foot less the second's, and `foot_load` the share of the weight on each set.
    `gait` is the forward and sideways speed, the rate of turning, `foot_lift`, how far the first set is ahead and to
    the left of the second, the speed, the forward part of gravity's direction, and the height. `pd_targets` is the
    joint angles plus what the limbs need to hold them against gravity.
    """

    legs: tuple[int, ...]
    """The joints that carry the robot."""
    limbs: tuple[tuple[int, ...], ...] = ()
    """Sets of joints, such as an arm's, whose pose does not depend on the gait."""
    stride_rate: float
    """The turns a second of the group `clock`."""
    reach: tuple[float, ...]
    """For each joint, the radians by which an action of 1 moves its target from the default pose."""
    joints: Mapping[str, tuple[int | None, ...]]
    """For each observation group, the joint that each of its numbers is about, if any."""
    action_mirror: Mirror
    mirrors: Mapping[str, Mirror]
    """Of the observation groups that have one, by name. If the robot is not symmetric, all mirrors change nothing."""
    physics_mirror: Mirror | None = None
    """Of a physics state, if it has one."""
    rise: rlx.Obs | None = field(default=None, compare=False, repr=False)
    """A motion of getting up, if it has one: the group `state` and the base's `height` at each control step."""
