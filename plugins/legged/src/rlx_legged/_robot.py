"""A legged robot as data. The task's code knows a robot only through this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import rlx
from rlx_motions import Skeleton
from rlx_protocols import Mirror

CONTROL_PERIOD = 0.02
_PUBLISHED_HEIGHT = 0.8


@dataclass(frozen=True)
class Gains:
    """One tuning of the PD drives. A policy works only with the set that it was trained with."""

    kp: rlx.Array
    kd: rlx.Array
    torque_limit: rlx.Array
    largest_scale: rlx.Array | float = np.inf

    @property
    def target_scale(self) -> rlx.Array:
        """Radians of target per unit of scaled action: the error at which a drive gives a quarter of its limit."""
        return np.minimum(0.25 * self.torque_limit / self.kp, self.largest_scale)


@dataclass(frozen=True)
class Sole:
    """Metres from the origin of a sole's body: along its x axis to three points, and down. Zeros for a round foot."""

    heel: float = 0.0
    middle: float = 0.0
    toe: float = 0.0
    depth: float = 0.0


@dataclass(frozen=True)
class Symmetry:
    """How a robot looks with left and right exchanged."""

    joints: Mirror
    feet: tuple[int, ...]
    bodies: tuple[int, ...] | None
    """None unless the frames of opposite bodies are mirror images."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Robot:
    """Its base has x forward and z up. A physics state is its model's qpos and then its qvel, each led by the base.

    Joints are the driven ones, in the order of the skeleton.
    """

    skeleton: Skeleton
    gains: Gains
    armature: rlx.Array
    speed_limits: rlx.Array | None = None
    action_scale: float = 5.0
    substeps: int = 4
    closes_loops: bool = False
    """Whether passive joints are solved for, so that equality constraints hold in every pose."""
    crouch: float = 0.05
    """The share of its height by which the base sinks in a synthetic walk, so that a straight leg can reach."""
    standing_qpos: rlx.Array
    """In the nominal pose, on the floor."""
    qvel_size: int
    angles: slice | rlx.Array
    rates: slice | rlx.Array
    """The joints' columns in a physics state."""
    links: tuple[str, ...]
    """The base, and then the links that the joints move."""
    torso: str
    """The link whose velocity and tilt the reward tasks judge, together with what it carries."""
    heaviest: str
    """The link of the trunk whose centre of mass is randomised, and which carries a payload by default."""
    torso_up: tuple[float, float, float] = (0, 0, 1)
    head_height: float | None = None
    """Up the torso, of a point that is observed as one more body."""
    feet: tuple[str, ...]
    """The links that bear the weight."""
    soles: tuple[str, ...]
    """For each foot, a body that is level and faces forward when the robot stands."""
    sole: Sole
    first_feet: tuple[int, ...]
    """Those that step together in the first half of a stride."""
    no_touch: tuple[str, ...]
    legs: tuple[int, ...]
    limbs: tuple[tuple[int, ...], ...]
    ankle_rolls: tuple[int, ...]
    symmetry: Symmetry | None
    view: float = 1.0
    """Multiplies the camera's distance."""
    clips_have_world_spin: bool = False
    """Whether the `state` of clips has the angular velocity in the world's frame, unscaled."""

    @property
    def joints(self) -> int:
        return len(self.skeleton.joint_names)

    @property
    def bodies(self) -> int:
        return len(self.links) + (self.head_height is not None)

    @property
    def qpos_size(self) -> int:
        return len(self.standing_qpos)

    @property
    def physics_size(self) -> int:
        return self.qpos_size + self.qvel_size

    @property
    def velocity(self) -> slice:
        """The base's columns in a physics state. This is in the world's frame, whereas `spin` is in its own."""
        return slice(self.qpos_size, self.qpos_size + 3)

    @property
    def spin(self) -> slice:
        return slice(self.qpos_size + 3, self.qpos_size + 6)

    @property
    def reach(self) -> rlx.Array:
        """For each joint, the radians by which an action of 1 moves its target."""
        return self.gains.target_scale * self.action_scale

    @property
    def timestep(self) -> float:
        return CONTROL_PERIOD / self.substeps

    @property
    def height(self) -> float:
        return float(self.standing_qpos[2])

    @property
    def size(self) -> float:
        """Multiplies the lengths in the task, which was published for the G1."""
        return self.height / _PUBLISHED_HEIGHT

    @cached_property
    def foot_sets(self) -> rlx.Array:
        """Of shape (feet, 2): 1 where a foot steps in that half of a stride."""
        is_first = np.isin(range(len(self.feet)), self.first_feet)
        return np.column_stack([is_first, ~is_first]).astype(np.float32)
