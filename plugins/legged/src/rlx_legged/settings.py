"""The settings of env `legged`, and those that its presets share."""

from typing import Annotated, Literal, Self, TypeAlias, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

import rlx
from rlx_motions import ReadOptions
from rlx_world.settings import Pushes, Range

STARTER, STARTER_RISE = "starter", "starter_rise"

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
    "gait",
    "pd_targets",
]


def _distinct(groups: tuple[Group, ...]) -> tuple[Group, ...]:
    if not groups or len(set(groups)) < len(groups):
        raise ValueError("name at least one group, and none twice")
    return groups


_Number = TypeVar("_Number")
PerJoint: TypeAlias = _Number | dict[str, _Number]
Axis: TypeAlias = Literal["x", "y", "z", "-x", "-y", "-z"]
DefaultPose: TypeAlias = Literal["nominal", "motions_mean"]


class Randomization(rlx.Settings):
    """The ranges of domain randomisation. Every draw is uniform."""

    mass: Range = (0.95, 1.05)
    """Factor on each link's mass and inertia, drawn once per environment."""
    friction: Range = (0.5, 1.25)
    """Factor on the sliding friction, which is 1, drawn once per environment."""
    center_of_mass: NonNegativeFloat = 0.02
    """Largest shift of the torso's centre of mass on each axis, in metres, drawn once per environment."""
    joint_offset: NonNegativeFloat = 0.02
    """Largest error of a joint's zero, in radians, drawn for each episode. It shifts the target and `state`."""
    action_delay: float = Field(default=0.0, ge=0, le=0.02)
    """Longest delay before an action reaches the drives, in seconds. Drawn for each episode, in physics steps."""


class Payload(rlx.Settings):
    """A mass that is fixed to a link. It collides with nothing."""

    mass: PositiveFloat
    """In kilograms."""
    link: str | None = None
    """The link that carries it. Null is the torso."""
    position: tuple[float, float, float] | None = None
    """In the link's frame, in metres. Null is the link's centre of mass."""


class Terrain(rlx.Settings):
    """The shape of the ground."""

    kind: Literal["flat", "slope", "steps", "rough"] = "flat"
    """A slope rises along x. Steps are 0.5 m deep, and go up and down along x in fours. Bumps are 0.2 m apart."""
    size: Annotated[float, Field(gt=0, le=1)] | None = None
    """In metres: a slope's rise per metre, a step's height or the bumps' height. Null gives 0.1, 0.04 or 0.03."""

    @property
    def amount(self) -> float:
        return 0.0 if self.kind == "flat" else self.size or {"slope": 0.1, "steps": 0.04, "rough": 0.03}[self.kind]

    @model_validator(mode="after")
    def _flat_has_no_size(self) -> Self:
        if self.kind == "flat" and self.size:
            raise ValueError("flat ground has no size; set `kind` to slope, steps or rough")
        return self


def _short_for(key: str) -> BeforeValidator:
    """Lets a single value stand for a mapping with this one key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str | int | float) else value)


class Description(rlx.Settings):
    """What a model's file does not say. All that is left out is guessed, and `rlx check` prints the guesses.

    A name may be a pattern, such as `*_calf_joint`. Numbers go by joint, where later names win, or one serves all.
    """

    axes: tuple[Axis, Axis] | None = None
    """The base's axes that point forward and up, as in `[z, y]`. The guess comes from the symmetry and the limbs."""
    locked: tuple[str, ...] = ()
    """Joints that are fixed at the file's zero, such as wheels or fingers."""
    joints: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The driven joints. The guess is those that have an actuator or, if none has, all that follow no other joint."""
    pose: PerJoint[float] = Field(default_factory=dict)
    """The nominal pose, in radians. The guess is a keyframe, or the model's own pose in range, with level soles."""
    torque_limit: PerJoint[PositiveFloat] = Field(default_factory=dict)
    """In N m. The guess is the model's. Where that has none, one is made up, with a notice."""
    kp: PerJoint[PositiveFloat] = Field(default_factory=dict)
    """The drives' stiffness. The guess is that of the model's servos, or the torque limit per radian."""
    kd: PerJoint[NonNegativeFloat] = Field(default_factory=dict)
    """The drives' damping. The guess is that of the model's servos, or kp times 0.032 s."""
    armature: PerJoint[NonNegativeFloat] = Field(default_factory=dict)
    """Rotor inertia in kg m^2. The guess is the model's, or kp times 0.00025 s^2, and enough to be stable with kd."""
    feet: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The links that bear the weight. The guess is the end of each limb that reaches the floor in the nominal pose."""
    first_feet: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """Those that step together in the first half of a stride. The guess makes a walk, a trot or a tripod gait."""
    no_touch: tuple[str, ...] | None = None
    """The links that should touch nothing. The guess is the base, and the legs without their last moving links."""
    pairs: tuple[tuple[str, str], ...] | None = None
    """Left and right joints, as in `[[FL_*, FR_*], [RL_*, RR_*]]`, or `[]` for a robot that is not symmetric."""

    @model_validator(mode="after")
    def _axes_differ(self) -> Self:
        if self.axes and self.axes[0][-1] == self.axes[1][-1]:
            raise ValueError("`axes` must name two different axes")
        return self


class TaskSettings(rlx.EnvSettings):
    """A legged robot under PD control at 50 Hz. The defaults are BFM-Zero's task."""

    motions: Annotated[str | None, rlx.Location(keywords=(STARTER,), optional=True)] = STARTER
    """A motion file, a folder or a glob; or `starter`, for synthetic walks made from the robot's description.
    With null there are no clips, and episodes start from standing."""
    with_starter: bool = False
    """Adds the clips of `starter` to your motions, as `starter_...`, for the speeds and directions that they lack."""
    motion_format: ReadOptions = ReadOptions()
    """What the motion files leave open, such as their frame rate."""
    clip_seconds: float | None = Field(default=10.0, ge=1)
    """Motions are cut into clips of this length, and a rest under 1 s is dropped. Null keeps them whole.
    A motion that loops is repeated to this length."""
    min_clip_height: PositiveFloat | None = None
    """Leaves out of `motions` the clips in which the base goes below this height, in metres."""
    groups: Annotated[tuple[Group, ...], AfterValidator(_distinct), rlx.Fixed()] = (
        "state",
        "last_action",
        "history_actor",
        "privileged_state",
    )
    """The observation groups to compute. `pose`, `gait` and `balance` suit small networks."""
    default_pose: Annotated[DefaultPose | tuple[float, ...], rlx.Fixed()] = "nominal"
    """The joint angles that a zero action asks for, and from which observed angles are measured."""
    stride_rate: Annotated[PositiveFloat, rlx.Fixed()] = 1.5
    """The turns a second of the group `clock`, in time with which a policy can step."""
    noise: bool = True
    """Adds sensor noise to `state`, and so to `history_actor`."""
    randomize: bool = True
    """Switches all of domain randomisation on or off, pushes included."""
    randomization: Randomization = Randomization()
    """Its ranges."""
    pushes: Pushes | None = Pushes()
    """Random changes in the base's velocity. Null turns them off."""
    payload: Annotated[Payload | None, _short_for("mass"), rlx.Fixed()] = None
    """A mass that the robot carries, as in `{link: torso_link, mass: 4}`. A number alone is the mass."""
    terrain: Annotated[Terrain, _short_for("kind"), rlx.Fixed()] = Terrain()
    """The ground, as in `{kind: rough, size: 0.05}`. A word alone is the kind."""
    self_collision: bool = True
    """Whether the robot's links collide with each other."""
    lying_probability: float = Field(default=0.3, ge=0, le=1)
    """The share of episodes that start with the robot turned on its side or back and dropped."""
    floor_share: float = Field(default=0.0, ge=0, le=1)
    """The share of the environments that start on the floor: dropped, in a low frame of a clip, or in `rise`. Above 0
    the others start upright, and `fallen_steps` counts only once the robot has been up."""
    rise: Annotated[str | None, rlx.Location(keywords=(STARTER_RISE,), optional=True), rlx.Fixed()] = None
    """A file with one motion of getting up, for `floor_share` and `agent.rise`. The G1 has `starter_rise`."""
    standing_probability: float = Field(default=0.0, ge=0, le=1)
    """The share of the other episodes that start at rest in the nominal pose, instead of in a frame of a clip."""
    episode_steps: PositiveInt = 500
    """Steps after which an episode is truncated."""
    fallen_steps: PositiveInt | None = None
    """Also truncates an episode once the robot has been on the floor for this many steps in a row."""
    fallen_height: PositiveFloat | None = None
    """For `fallen_steps`: the robot is on the floor while its base is below this height, in metres. Null is half of
    its height when standing."""
    threads: NonNegativeInt = 0
    """Threads for physics; 0 uses the run's share of the cores. Results do not depend on it."""

    @model_validator(mode="after")
    def _mean_has_motions(self) -> Self:
        if self.default_pose == "motions_mean" and self.motions is None:
            raise ValueError("`default_pose: motions_mean` needs `motions`")
        return self


class LeggedSettings(TaskSettings):
    """Any robot with a floating base, under PD control at 50 Hz. The defaults are BFM-Zero's task."""

    model: Annotated[str, rlx.Location(), rlx.Fixed()]
    """The robot's MJCF or URDF file. Its drives and floor are replaced."""
    robot: Annotated[Description, rlx.Fixed()] = Description()
    """What that file does not say."""
    repair: Annotated[bool, rlx.Fixed()] = True
    """Mends what makers' files often have, such as a placeholder for a root, and refuses a robot that fails a check.
    False takes the file as it is."""
    action_scale: Annotated[PositiveFloat | None, rlx.Fixed()] = None
    """An action of 1 moves a target by this many times the error at which its drive gives a quarter of its limit.
    With `repair`, it is at most 1.25 times the joint's range. Null is 5, or more if a walk needs it."""
    substeps: Annotated[Annotated[int, Field(ge=1, le=100)] | None, rlx.Fixed()] = None
    """Physics steps in each control step of 20 ms. Null is 4, or more if the physics diverges in a trial."""
