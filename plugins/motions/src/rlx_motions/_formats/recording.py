"""A motion as a file holds it, before its units and orders are settled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import limits
from .._messages import Unreadable
from .._types import Floats


@dataclass(frozen=True)
class Convention:
    """A unit or an order: the one that the file states, or else the one that is usual for its format."""

    value: str
    stated: bool = False


class Bodies(NamedTuple):
    """Positions (frames, bodies, 3) that a file stores beside its angles, and which can therefore test a reading."""

    positions: Floats
    links: Sequence[int] | None
    """Their indices in the skeleton's `link_names`, if the file names them."""
    in_base_frame: bool = False


@dataclass
class Recording:
    """For a skeleton without a base, `angles` is the whole qpos, and `position` and `rotation` have no columns."""

    position: Floats
    rotation: Floats
    rotation_form: Convention
    """xyzw, wxyz, or euler (about the fixed x, y and z axes)."""
    angles: Floats
    joints: Sequence[int] | None = None
    """The index in the skeleton's `joint_names` of each column of `angles`, if the file proves it."""
    usual_order: str | None = "mujoco"
    """None for a format that is written in both orders."""
    any_quaternion: bool = False
    """Whether neither order of the quaternion is the usual one."""
    any_side_first: bool = False
    """Whether a quadruped's unnamed legs may begin on either side, as they do in published tables and AMP files."""
    length_unit: Convention = Convention("m")
    angle_unit: Convention = Convention("radians")
    euler_unit: str | None = None
    fps: float | None = None
    times: Floats | None = None
    format_fps: float | None = None
    """The rate of all files in a published format."""
    title_fps: float | None = None
    """A rate that a title or comment mentions. It may be that of something else, such as a filter."""
    bodies: Bodies | None = None
    loops: bool = False
    lines: Sequence[int] | None = None
    """The line of each frame, in a text file."""
    notices: list[str] = field(default_factory=list)
    overruled: dict[str, str] = field(default_factory=dict)
    """What the file itself shows, for each setting that says otherwise."""


def check_length(frames: int, has_base: bool) -> None:
    if frames < 2:
        raise Unreadable(f"is too short: a clip needs at least 2 frames, and it has {frames}.")
    if frames > (most := limits.CLIP_FRAMES if has_base else limits.TOTAL_FRAMES):
        raise Unreadable(f"has more than {most:,} frames, the limit for one clip. Cut it into pieces.")
