"""A robot's qpos over time."""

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
    """A row for each frame: the base's position, its unit quaternion (w, x, y, z), and the robot's joint angles."""
    notices: tuple[str, ...] = ()
    """What was assumed or looks wrong. Each is a whole message that names the file."""
    loops: bool = False
    """Whether its file says that it is to be played over and over."""
    times: Floats | None = None
    """The seconds of each frame, if they may be uneven. `fps` is then the mean rate."""
