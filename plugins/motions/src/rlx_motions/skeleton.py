"""What the readers know of a robot with a floating base."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .motion import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Skeleton:
    """A motion's qpos is the base's position and wxyz quaternion, and then one number for each of `joint_names`."""

    name: str = "the model"
    base: str = "base"
    """What messages call the robot and its base."""
    joint_names: tuple[str, ...]
    joint_axes: Floats
    joint_ranges: Floats
    rest: Floats
    """The angles of the joints that a file lacks."""
    orders: Mapping[str, tuple[int, ...]]
    """The orders in which files list unnamed joints, by their names in `ReadOptions`."""
    subsets: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """Sets of fewer joints that files may hold, also unnamed."""
    needed: frozenset[int] | None = None
    """A file that names its joints may lack any but these. With None it has all of them, or one of `subsets`."""
    lookalikes: Mapping[int, str] = field(default_factory=dict)
    """Other robots whose files may be taken for this one's, by their number of joints."""
    link_names: tuple[str, ...]
    body_poses: Callable[[Floats], tuple[Floats, Floats]]
    """From rows of qpos to the positions and rotation matrices of `link_names`, and then of any further points."""
    feet: tuple[int, ...]
    sole_depth: float = 0.0
    has_flat_feet: bool = False
    whole_states: Callable[[Floats], Floats] = lambda states: states
    """Adds the model's other joints to rows of qpos and qvel."""

    @property
    def counts(self) -> list[int]:
        """The numbers of unnamed joints that a file may have."""
        return list(dict.fromkeys([len(self.joint_names), *map(len, self.subsets.values())]))
