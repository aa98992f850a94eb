"""What a user can say about motion files where their content does not."""

from typing import Literal

from pydantic import Field

import rlx

from . import limits


class ReadOptions(rlx.Settings):
    """How to read what a motion file leaves open. What a file states, by a name or a stored value, always wins."""

    fps: float | None = Field(default=None, ge=limits.MIN_FPS, le=limits.MAX_FPS)
    """Frames per second of files that store no rate. By default 30, or 120 for a BONES-SEED CSV."""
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
