"""What a user can say about motion files where their content does not."""

from pathlib import Path
from typing import Literal

from pydantic import Field

import rlx

from . import limits


class Conventions(rlx.Settings):
    fps: float | None = Field(default=None, ge=limits.MIN_FPS, le=limits.MAX_FPS)
    """Frames per second of files that store no rate. Without it, such a file is refused, unless its name has one."""
    quaternion: Literal["auto", "xyzw", "wxyz"] = "auto"
    """Order of the base's quaternion in files that do not label its parts."""
    angles: Literal["auto", "radians", "degrees"] = "auto"
    """Unit of the joint angles and of Euler angles."""
    lengths: Literal["auto", "m", "cm", "mm"] = "auto"
    """Unit of the base's position."""
    joint_order: Literal["auto", "mujoco", "isaac", "swapped_sides"] = "auto"
    """Order of the joints in files that do not name them: limb by limb (mujoco), breadth first (isaac), or, for
    a robot with four or more feet, limb by limb with left and right exchanged (swapped_sides)."""
    joints_23: Literal["auto", "no_wrists", "unitree"] = "auto"
    """Which joints 23 unnamed columns are: all but the wrists, as in ASAP, or those of Unitree's 23-joint G1."""
    up: Literal["auto", "z", "y"] = "auto"
    """The axis that points up. With auto it is z, and a file that fits y far better is refused."""
    empty_rows: Literal["refuse", "skip"] = "refuse"
    """Rows without values in a table without times may be lost frames. Skip them if they are not."""


class FileOptions(Conventions):
    """The conventions of some files, in place of the general ones."""

    name: str = Field(min_length=1)
    """A pattern for the end of their paths, such as `walk*.csv` or `day2/*`."""
    skip: bool = False
    """Leaves these files out."""


class ReadOptions(Conventions):
    """How to read what motion files leave open. A setting that all the files contradict is refused."""

    files: tuple[FileOptions, ...] = ()
    """Other conventions for some files, as in `[{name: "run*.csv", fps: 60}]`. The first match counts."""

    def of(self, file: Path) -> Conventions:
        return next((each for each in self.files if file.absolute().match(each.name)), self)
