"""A clip as a file holds it, before its conventions are settled."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .motion import Floats


@dataclass(frozen=True)
class Convention:
    """A unit or an order: the one that the file states, or else the one that is usual for its format."""

    value: str
    stated: bool = False


@dataclass(frozen=True)
class Bodies:
    """Positions (frames, bodies, 3) that a file stores beside its angles, and which can therefore test a reading."""

    positions: Floats
    links: Sequence[int] | None
    """Their indices in the skeleton's `link_names`, if the file names them."""
    in_base_frame: bool = False


@dataclass
class RawClip:
    position: Floats
    rotation: Floats
    """(frames, 4) quaternions, or (frames, 3) as `rotation_form` says."""
    rotation_form: Convention
    """xyzw, wxyz, vector (axis times radians), or euler (about the fixed x, y and z axes)."""
    angles: Floats
    joints: Sequence[int] | None = None
    """The index in the skeleton's `joint_names` of each column of `angles`, if the file proves it."""
    usual_order: str | None = "mujoco"
    """None for a format that is written in both orders."""
    is_turn_open: bool = False
    """Whether either order of the quaternion is usual for it."""
    is_side_open: bool = False
    """Whether a quadruped's unnamed legs may begin on either side, as they do in published tables and AMP files."""
    is_y_up: bool = False
    length_unit: Convention = Convention("m")
    angle_unit: Convention = Convention("radians")
    euler_unit: str | None = None
    fps: float | None = None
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

    def place(self, frame: int) -> str:
        return place(frame, self.lines)


def place(frame: int, lines: Sequence[int] | None) -> str:
    """Where a frame is, for a message. Frames count from 0 and lines from 1."""
    return f"frame {frame}" if lines is None else f"frame {frame} (line {lines[frame]})"
