"""A motion, and what the readers and the commands know of a robot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Skeleton:
    """A motion's qpos is the base's position and wxyz quaternion, and then one number for each of `joint_names`."""

    name: str = "the model"
    base: str | None = "base"
    """What messages call the robot and its base. With None, `joint_names` name all of the qpos."""
    joint_names: tuple[str, ...]
    joint_axes: Floats
    joint_ranges: Floats
    rest: Floats
    """The angles of the joints that a file lacks."""
    orders: Mapping[str, tuple[int, ...]]
    """The orders in which files list unnamed joints, by their names in `ReadOptions`."""
    subsets: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """Sets of fewer joints that files may hold, also unnamed. The first is the usual one."""
    needed: frozenset[int] | None = None
    """A file that names its joints may lack any but these. With None it has all of them, or one of `subsets`."""
    lookalikes: Mapping[int, str] = field(default_factory=dict)
    """Other robots whose files may be taken for this one's, by their number of joints."""
    link_names: tuple[str, ...] = ()
    body_poses: Callable[[Floats], tuple[Floats, Floats]] = lambda qpos: (qpos[:, :0], qpos[:, :0])
    """From rows of qpos to the positions and rotation matrices of `link_names`, and then of any further points."""
    feet: tuple[int, ...] = ()
    sole_depth: float = 0.0
    has_flat_feet: bool = False
    whole_states: Callable[[Floats], Floats] = lambda states: states
    """Adds the model's other joints to rows of qpos and qvel."""
    quaternions: tuple[int, ...] = (3,)
    """The column of the qpos at which each quaternion starts."""
    endless: tuple[int, ...] = ()
    """Without a `base`, the hinges that have no limits."""
    floating: "Skeleton | None" = None
    """Without a `base`, the same robot with one, for the files that do not hold its whole qpos."""

    @property
    def counts(self) -> list[int]:
        """The numbers of unnamed joints that a file may have."""
        return list(dict.fromkeys([len(self.joint_names), *map(len, self.subsets.values())]))


@dataclass(frozen=True)
class Download:
    """A set of CSV files in one folder of a Hugging Face data set, with its terms of use."""

    repository: str
    folder: str
    terms: str


@dataclass(frozen=True)
class DefaultRobot:
    """The robot of `rlx motions` if no model is given, with its built-in motions and those that can be fetched."""

    skeleton: Skeleton
    libraries: Mapping[str, Callable[[str], list[Motion]]]
    downloads: Mapping[str, Download]
