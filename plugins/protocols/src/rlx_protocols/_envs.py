"""What only some envs can do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from rlx import Array, Obs


@dataclass(frozen=True, kw_only=True)
class Demonstration:
    """A clip without actions, one row per control step."""

    name: str
    obs: Obs
    physics: Array


@runtime_checkable
class HasPhysics(Protocol):
    """An env whose state is a row of `EnvSpec.physics_size` numbers."""

    def start_from(self, physics: Array) -> Obs:
        """Puts each environment in a state. Until the next `reset`, an episode ends only if it diverges."""

    def observe_physics(self, physics: Array) -> Obs:
        """The groups that depend on the state alone, free of noise, for any number of states."""

    def pose(self, physics: Array) -> Array:
        """The coordinates in which states are compared, such as joint angles: one row per state."""


@runtime_checkable
class HasDemonstrations(HasPhysics, Protocol):
    """An env that has clips of what good behaviour looks like."""

    def demonstrations(self, source: str | None = None) -> Sequence[Demonstration]:
        """The env's own clips, or those in the files at `source`. Names are unique."""


@runtime_checkable
class HasWholeMotions(HasDemonstrations, Protocol):
    """An env whose demonstrations are clips cut from longer motions."""

    def whole_motions(self, source: str | None = None) -> Mapping[str, Array]:
        """The physics states of each motion, uncut, by name. `source` is as in `demonstrations`."""


@runtime_checkable
class HasRewardTasks(HasPhysics, Protocol):
    """An env that has rewards which depend on the state alone, and so can be computed for stored states."""

    def reward_tasks(self) -> Sequence[str]:
        """The names of the standard tasks. `rewards` may understand more. No name has a space or one of `+*():,@`."""

    def rewards(self, tasks: Sequence[str], physics: Array) -> Array:
        """Of shape (tasks, states), in [0, 1]. An unknown name raises `InputError`."""


@runtime_checkable
class TakesRewardFunctions(Protocol):
    """An env that can compute a user's reward function of (model, state, action) for stored physics states."""

    def function_rewards(self, functions: Sequence[Callable[..., Any]], physics: Array) -> Array:
        """Of shape (functions, states). A stored state has no action, so each function gets the action zero."""


@runtime_checkable
class HasGoals(HasPhysics, Protocol):
    """An env whose robot can be asked to reach a state and stay in it."""

    def goals(self, source: str | None = None) -> Mapping[str, Array]:
        """The standard goals, if any, each a physics state. `source` is as in `HasDemonstrations`."""

    def at_rest(self, physics: Array) -> Array:
        """The same states with every velocity zero. This makes a goal of a demonstration's frame."""


@runtime_checkable
class HasTaskStarts(HasPhysics, Protocol):
    """An env that says where episodes for reward tasks and goals begin."""

    def task_starts(self) -> Array:
        """A physics state for each environment, to hand to `start_from`."""


@runtime_checkable
class CanFall(Protocol):
    """An env whose robot can match a pose while it lies on the floor."""

    def upright(self, physics: Array, reference: Array) -> Array:
        """For each pair of states, whether the root's height and tilt are near the reference's."""


@runtime_checkable
class CanTravel(CanFall, Protocol):
    """An env whose robot moves over a floor. `travel_tools` then measures where it goes."""

    def heading_velocity(self, physics: Array) -> Array:
        """For each state, the root's forward and leftward speed in m/s, and its rate of turning left in rad/s."""

    def relative_height(self, physics: Array) -> Array:
        """For each state, the root's height as a share of its height when standing."""


@runtime_checkable
class HasPictures(Protocol):
    """An env that can draw itself."""

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> Array:
        """One environment as it is now, as RGB bytes of shape (height, width, 3)."""


@runtime_checkable
class DrawsPaths(HasPictures, Protocol):
    """An env whose videos show where the robot has been, and where it should go."""

    def picture_with_paths(self, travelled: Array, planned: Array, since: int, width: int, height: int) -> Array:
        """The first environment, with the paths of two series of physics states.

        `planned` may be empty. It is moved and turned so that it starts at `travelled[since]`.
        """


@runtime_checkable
class DescribesControl(Protocol):
    """An env whose observations and actions another program can reproduce."""

    def control_interface(self) -> dict[str, Any]:
        """JSON values: `joint_names`, how actions drive the robot, and `observations`.

        That maps each group to its parts in order, each with at least a `quantity` and a `size`.
        """


@runtime_checkable
class HasLinks(CanTravel, Protocol):
    """An env that can say where its robot and the robot's links are."""

    def base_pose(self, physics: Array) -> Array:
        """For each state, the base's x, y, height above the ground and heading."""

    def link_positions(self, physics: Array, links: Sequence[str] | None = None) -> Array:
        """Of shape (states, links, 3), in metres. None gives every link, the base first."""


@runtime_checkable
class HasFloorStarts(CanTravel, HasTaskStarts, Protocol):
    """An env whose robot can be laid on the floor."""

    def floor_starts(self) -> Mapping[str, Array]:
        """A physics state for each way of lying, such as `back`."""


@runtime_checkable
class HasTaskTargets(Protocol):
    """An env that can say what its reward tasks ask for."""

    def task_targets(self, task: str) -> Mapping[str, float]:
        """Whichever of `forward_speed`, `sideways_speed`, `turn_rate` and `height` the task fixes."""


@runtime_checkable
class FiltersClips(Protocol):
    """An env that leaves some clips of its motions out of its demonstrations."""

    def left_out_clips(self) -> int:
        """How many it left out."""
