"""A clip in the one form that the rest of the plugin sees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Motion:
    """One clip at its own frame rate, in metres and radians, with z up."""

    name: str
    """Unique among the clips read together."""
    fps: float
    """Frames per second."""
    qpos: Floats
    """(frames, 36): pelvis position, unit quaternion (w, x, y, z), and the 29 joint angles in the robot's order."""
    notices: tuple[str, ...] = ()
    """What was assumed or looks wrong. Each is a whole message that names the file."""
