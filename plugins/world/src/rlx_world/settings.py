"""The settings of the worlds. Units are SI."""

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
from rlx_motions.settings import ReadOptions

Solver = Literal["pgs", "cg", "newton"]
Integrator = Literal["euler", "rk4", "implicit", "implicitfast"]
Quantity = Literal["joint_positions", "joint_velocities", "link_transforms", "contact_forces"]
Columns = Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]
Iterations = Annotated[int, Field(gt=0, lt=2**31)]


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound comes first")
    return bounds


Range = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ascending)]


class Randomization(rlx.Settings):
    """How worlds differ from the model. Each draws once, uniformly, when it is seeded."""

    mass: Range | None = None
    """A factor on the mass and inertia of each body."""
    friction: Range | None = None
    """One factor on all sliding friction."""
    center_of_mass: NonNegativeFloat = 0.0
    """The largest shift of each moving body's centre of mass along each axis, in metres."""
    gain: Range | None = None
    """A factor on the force of each motor and servo."""


class Pushes(rlx.Settings):
    """Random changes in the velocity of the first free body."""

    interval: Range = (1.0, 3.0)
    """Seconds between pushes."""
    linear: NonNegativeFloat = 0.5
    """The largest change along x and y, in m/s."""
    angular: NonNegativeFloat = 0.5
    """The largest change about each axis, in rad/s."""


class WorldSettings(rlx.EnvSettings):
    """What every world can be told."""

    threads: NonNegativeInt = 0
    """0 uses the run's share of the cores. Results do not depend on it."""
    timestep: Annotated[PositiveFloat | None, rlx.Fixed()] = None
    """Seconds per physics step. Null keeps the model's, as for the next four."""
    gravity: tuple[float, float, float] | None = None
    """In m/s^2."""
    solver: Solver | None = None
    """The constraint solver."""
    iterations: Iterations | None = None
    """The most iterations of the solver."""
    integrator: Integrator | None = None
    """The integrator."""
    frame_skip: Annotated[Iterations, rlx.Fixed()] = 4
    """Physics steps per action."""
    episode_steps: PositiveInt | None = 1000
    """Actions after which an episode is truncated."""
    time_limit: PositiveFloat | None = 10.0
    """Seconds after which an episode is truncated, if that comes first."""
    observe: Annotated[tuple[Quantity, ...], Field(min_length=1), rlx.Fixed()] = ("joint_positions", "joint_velocities")
    """Any of joint_positions, joint_velocities, link_transforms and contact_forces, always laid out in that order."""
    subgroups: Annotated[dict[str, Columns], rlx.Fixed()] = Field(default={})
    """Further observation groups, each made of some columns of `state`, as in `{torso: [0, 1]}`."""
    normalize_actions: Annotated[bool, rlx.Fixed()] = True
    """Clips actions to [-1, 1] and maps that to each actuator's range. If off, actions are the controls."""
    action_scale: Annotated[PositiveFloat, rlx.Fixed()] = 1.0
    """Narrows each control range about its middle. Without `normalize_actions`, it multiplies the controls."""
    terminate_on_contact: tuple[str, ...] = ()
    """Bodies whose contact with anything ends the episode."""
    terminate_at_joint_limit: bool = False
    """Ends the episode when any joint is at or past its limit."""
    terminate_below_height: float | None = None
    """Ends the episode when the first moving body is lower than this, in metres."""
    initial_noise: NonNegativeFloat = 0.0
    """The largest uniform change in each position and velocity at a reset."""
    reward: Annotated[str, rlx.Code()] | None = None
    """`module:function` of (model, state, action), giving one number per world. Replaces the task's reward."""
    termination: Annotated[str, rlx.Code()] | None = None
    """`module:function` of (model, state), giving one boolean per world. Adds to the other rules."""
    observation: Annotated[str | None, rlx.Code(), rlx.Fixed()] = None
    """`module:function` of (model, state), giving one row per state. Replaces `observe`."""
    reset: Annotated[str, rlx.Code()] | None = None
    """`module:function` of (model, qpos, qvel, random), giving the qpos and qvel in which episodes start."""
    randomization: Randomization = Field(default_factory=Randomization)
    """Per-world model parameters."""
    pushes: Pushes | None = None
    """Random pushes; `{}` turns them on."""


class MujocoSettings(WorldSettings):
    """Any MJCF or URDF model."""

    model: Annotated[str | None, rlx.Location(), rlx.Fixed()] = None
    """The MJCF or URDF file."""
    menagerie: Annotated[str | None, rlx.Fixed()] = None
    """In place of `model`: a MuJoCo Menagerie robot, as `unitree_go2`, or one of its scenes, as `unitree_g1/scene`."""
    keyframe: str | None = None
    """The keyframe in which episodes start. Null is the model's default pose."""
    floor: bool = False
    """Adds a ground plane and a light, which a URDF lacks."""
    floating_base_height: float | None = None
    """Frees the root body, which in a URDF is fixed, and starts it at this height in metres."""
    armature: NonNegativeFloat | None = None
    """Rotor inertia of each hinge that has none, in kg m^2. A URDF cannot state it, and light links diverge without.
    So null gives a URDF's joints their effort limit times 0.00025 s^2, which is typical of geared motors."""
    motors: Annotated[tuple[str, ...] | None, rlx.Fixed()] = None
    """The joints of a URDF that get a motor. Null means all that mimic no other."""
    control_ranges: Annotated[tuple[tuple[float, float], ...] | None, rlx.Fixed()] = None
    """For each actuator, the controls of the actions -1 and 1. Null takes the model's ranges or, where one has none,
    its force limit or its servo's joint range."""
    demonstrations: Annotated[str, rlx.Location(optional=True)] | None = None
    """A file, folder or glob of clips of `qpos` or, for a floating robot, in any format that env `legged` reads."""
    demonstration_fps: PositiveFloat | None = None
    """Frames per second of the clips that do not give their own rate."""
    motion_format: ReadOptions = ReadOptions()
    """What a floating robot's clips leave open, such as the order of their quaternion."""
    demonstration_starts: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The share of episodes that start on a frame of a demonstration, if there are any."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.model is None) == (self.menagerie is None):
            raise ValueError("give either `model`, an MJCF or URDF file, or `menagerie`, the name of a robot")
        return self


class _BuiltInSettings(WorldSettings):
    timestep: Annotated[PositiveFloat, rlx.Fixed()] = 0.002
    """Seconds per physics step."""
    gravity: tuple[float, float, float] = (0.0, 0.0, -9.81)
    """In m/s^2."""
    solver: Solver = "pgs"
    """The constraint solver."""
    iterations: Iterations = 100
    """The most iterations of the solver."""
    integrator: Integrator = "euler"
    """The integrator."""


class _JointedSettings(_BuiltInSettings):
    damping: NonNegativeFloat = 0.0
    """Viscous damping of each joint."""


class PendulumSettings(_JointedSettings):
    """Swing a point mass on a weightless rod up from hanging."""

    length: PositiveFloat = 1.0
    """In metres."""
    mass: PositiveFloat = 1.0
    """In kilograms."""
    max_torque: Annotated[PositiveFloat, rlx.Fixed()] = 4.0
    """In N m. The default cannot lift the mass without swinging."""
    observe_direction: Annotated[bool, rlx.Fixed()] = False
    """Observes the cosine and sine of the angle in its place, which do not jump as the pendulum passes the bottom."""


class DoublePendulumSettings(_JointedSettings):
    """Swing two point masses up from hanging, with a motor at each joint."""

    lengths: tuple[PositiveFloat, PositiveFloat] = (0.5, 0.5)
    """Of the inner and the outer rod, in metres."""
    masses: tuple[PositiveFloat, PositiveFloat] = (0.5, 0.5)
    """At the end of each rod, in kilograms."""
    max_torque: Annotated[PositiveFloat, rlx.Fixed()] = 4.0
    """Of each motor, in N m."""
    damping: NonNegativeFloat = 0.1
    """Viscous damping of each joint. Without it, full torque spins the rods faster than the timestep can follow."""


class CartPoleSettings(_JointedSettings):
    """Balance a uniform pole by pushing its cart."""

    cart_mass: PositiveFloat = 1.0
    """In kilograms."""
    pole_mass: PositiveFloat = 0.1
    """In kilograms."""
    pole_length: PositiveFloat = 1.0
    """In metres."""
    max_force: Annotated[PositiveFloat, rlx.Fixed()] = 10.0
    """In newtons."""
    max_angle_degrees: PositiveFloat = 12.0
    """The tilt beyond which the episode ends."""
    max_position: PositiveFloat = 2.4
    """The distance from the centre beyond which the episode ends, in metres."""
    initial_noise: NonNegativeFloat = 0.05
    """The largest uniform change in each position and velocity at a reset. At 0, doing nothing balances the pole."""


class MazeSettings(_BuiltInSettings):
    """Push a point mass round a block, by either of two routes."""

    timestep: Annotated[PositiveFloat, rlx.Fixed()] = 0.02
    """Seconds per physics step."""
    frame_skip: Annotated[Iterations, rlx.Fixed()] = 5
    """Physics steps per action."""
    start: Literal["anywhere", "west"] = "anywhere"
    """Episodes start at rest: uniformly over the free floor, or west of the block."""
    waves: Annotated[int, Field(ge=0, le=16), rlx.Fixed()] = 0
    """Adds the group `waves`: sines and cosines of k pi x / 2 and k pi y / 2, for k up to this."""

    @model_validator(mode="after")
    def _waves_have_positions(self) -> Self:
        if self.waves and (self.observation or "joint_positions" not in self.observe):
            raise ValueError("`waves` needs joint_positions in `observe`, and no `observation`")
        return self
