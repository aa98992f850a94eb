"""The settings of env `g1`."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

import rlx
from rlx_humanoid.motion_files.options import ReadOptions

STARTER, STARTER_GAITS = LIBRARIES = ("starter", "starter_gaits")

Group = Literal[
    "state",
    "last_action",
    "history_actor",
    "privileged_state",
    "pose",
    "root_velocity",
    "balance",
    "clock",
    "foot_lift",
    "foot_load",
]


def _ordered(interval: tuple[float, float]) -> tuple[float, float]:
    if interval[0] > interval[1]:
        raise ValueError("the lower end must come first")
    return interval


def _distinct(groups: tuple[Group, ...]) -> tuple[Group, ...]:
    if not groups or len(set(groups)) < len(groups):
        raise ValueError("name at least one group, and none twice")
    return groups


Interval = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ordered)]
Pose = Annotated[tuple[float, ...], Field(min_length=29, max_length=29)]


class Randomization(rlx.Settings):
    """The ranges of domain randomisation. Every draw is uniform."""

    mass: Interval = (0.95, 1.05)
    """Factor on each link's mass and inertia, drawn once per environment."""
    friction: Interval = (0.5, 1.25)
    """Sliding friction of the robot's colliders, drawn once per environment."""
    torso_com: NonNegativeFloat = 0.02
    """Largest shift of the torso's centre of mass on each axis, in metres, drawn once per environment."""
    joint_offset: NonNegativeFloat = 0.02
    """Largest error of a joint's zero, in radians, drawn for each episode. It shifts the target and `state`."""
    push_speed: NonNegativeFloat = 0.5
    """Largest velocity that a push adds to the pelvis along x and along y, in m/s."""
    push_spin: NonNegativeFloat = 0.5
    """Largest angular velocity that a push adds about each axis, in rad/s."""
    push_interval: Interval = (1.0, 3.0)
    """Seconds between pushes."""
    action_delay: float = Field(default=0.0, ge=0, le=0.02)
    """Longest delay before an action reaches the drives, in seconds. Drawn for each episode, in physics steps."""


class G1Settings(rlx.EnvSettings):
    """The Unitree G1 on a flat floor, under PD control at 50 Hz. The defaults are BFM-Zero's task."""

    motions: Annotated[str | None, rlx.Location(keywords=LIBRARIES, optional=True)] = STARTER
    """A motion file, a folder or a glob; or built-in synthetic clips: `starter`, or `starter_gaits` with more walks.
    With null there are no clips, and episodes start from standing."""
    motion_format: ReadOptions = ReadOptions()
    """What the motion files leave open, such as their frame rate."""
    clip_seconds: float | None = Field(default=10.0, ge=1)
    """Motions are cut into clips of this length, and a rest under 1 s is dropped. Null keeps them whole."""
    min_clip_height: PositiveFloat | None = None
    """Leaves out of `motions` the clips in which the pelvis goes below this height, in metres."""
    model: Annotated[str | None, rlx.Location(), rlx.Fixed()] = None
    """An MJCF file of the G1 to use in place of the built-in model. Its drives and floor are replaced."""
    groups: Annotated[tuple[Group, ...], AfterValidator(_distinct), rlx.Fixed()] = (
        "state",
        "last_action",
        "history_actor",
        "privileged_state",
    )
    """The observation groups to compute. `pose`, `root_velocity` and `balance` suit small networks."""
    default_pose: Annotated[Literal["nominal", "motions_mean"] | Pose, rlx.Fixed()] = "nominal"
    """The 29 joint angles that a zero action asks for, and from which observed angles are measured."""
    action_scale: Annotated[PositiveFloat, rlx.Fixed()] = 5.0
    """An action of 1 moves a target by this many times the error at which its drive gives a quarter of its limit."""
    gains: Annotated[Literal["hard_waist", "soft_waist"], rlx.Fixed()] = "hard_waist"
    """The set of PD gains. A policy works only with the set that it was trained with."""
    stride_rate: Annotated[PositiveFloat, rlx.Fixed()] = 1.5
    """The turns a second of the group `clock`, in time with which a policy can step."""
    noise: bool = True
    """Adds sensor noise to `state`, and so to `history_actor`."""
    randomize: bool = True
    """Switches all of domain randomisation on or off, pushes included."""
    randomization: Randomization = Randomization()
    """Its ranges."""
    self_collision: bool = True
    """Whether the robot's links collide with each other."""
    lying_probability: float = Field(default=0.3, ge=0, le=1)
    """The share of episodes that start with the robot turned on its side or back and dropped from 0.5 m."""
    standing_probability: float = Field(default=0.0, ge=0, le=1)
    """The share of the other episodes that start at rest in the nominal pose, instead of in a frame of a clip."""
    episode_steps: PositiveInt = 500
    """Steps after which an episode is truncated."""
    fallen_steps: PositiveInt | None = None
    """Also truncates an episode once the robot has been on the floor for this many steps in a row."""
    fallen_height: PositiveFloat = 0.35
    """For `fallen_steps`: the robot is on the floor while its pelvis is below this height, in metres."""
    legacy_angular_velocity: Annotated[bool, rlx.Fixed()] = False
    """Puts the world-frame, unscaled angular velocity in the `state` of clips, as the published weights expect."""
    threads: NonNegativeInt = 0
    """Threads for physics; 0 uses the run's share of the cores. Results do not depend on it."""

    @model_validator(mode="after")
    def _mean_has_motions(self) -> Self:
        if self.default_pose == "motions_mean" and self.motions is None:
            raise ValueError("`default_pose: motions_mean` needs `motions`")
        return self
