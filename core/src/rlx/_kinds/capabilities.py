"""What only some components can do. Through these, plugins meet without importing each other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from rlx._kinds.agent import Actor
from rlx._kinds.component import Array, Obs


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
        ...

    def observe_physics(self, physics: Array) -> Obs:
        """The groups that depend on the state alone, free of noise, for any number of states."""
        ...

    def pose(self, physics: Array) -> Array:
        """The coordinates in which states are compared, such as joint angles: one row per state."""
        ...


@runtime_checkable
class HasDemonstrations(HasPhysics, Protocol):
    """An env that has clips of what good behaviour looks like."""

    def demonstrations(self, source: str | None = None) -> Sequence[Demonstration]:
        """The env's own clips, or those in the files at `source`. Names are unique."""
        ...


@runtime_checkable
class HasWholeMotions(HasDemonstrations, Protocol):
    """An env whose demonstrations are clips cut from longer motions."""

    def whole_motions(self, source: str | None = None) -> Mapping[str, Array]:
        """The physics states of each motion, uncut, by name. `source` is as in `demonstrations`."""
        ...


@runtime_checkable
class HasRewardTasks(HasPhysics, Protocol):
    """An env that has rewards which depend on the state alone, and so can be computed for stored states."""

    def reward_tasks(self) -> Sequence[str]:
        """The names of the standard tasks. `rewards` may understand more. No name has a space or one of `+*():,@`."""
        ...

    def rewards(self, tasks: Sequence[str], physics: Array) -> Array:
        """Of shape (tasks, states), in [0, 1]. An unknown name raises `InputError`."""
        ...


@runtime_checkable
class TakesRewardFunctions(Protocol):
    """An env that can compute a user's reward function of (model, state, action) for stored physics states."""

    def function_rewards(self, functions: Sequence[Callable[..., Any]], physics: Array) -> Array:
        """Of shape (functions, states). A stored state has no action, so each function gets the action zero."""
        ...


@runtime_checkable
class HasGoals(HasPhysics, Protocol):
    """An env whose robot can be asked to reach a state and stay in it."""

    def goals(self, source: str | None = None) -> Mapping[str, Array]:
        """The standard goals, if any, each a physics state. `source` is as in `HasDemonstrations`."""
        ...

    def at_rest(self, physics: Array) -> Array:
        """The same states with every velocity zero. This makes a goal of a demonstration's frame."""
        ...


@runtime_checkable
class HasTaskStarts(HasPhysics, Protocol):
    """An env that says where episodes for reward tasks and goals begin."""

    def task_starts(self) -> Array:
        """A physics state for each environment, to hand to `start_from`."""
        ...


@runtime_checkable
class CanFall(Protocol):
    """An env whose robot can match a pose while it lies on the floor."""

    def upright(self, physics: Array, reference: Array) -> Array:
        """For each pair of states, whether the root's height and tilt are near the reference's."""
        ...


@runtime_checkable
class CanTravel(CanFall, Protocol):
    """An env whose robot moves over a floor. `rlx.travel_tools` then measures where it goes."""

    def heading_velocity(self, physics: Array) -> Array:
        """For each state, the root's forward and leftward speed in m/s, and its rate of turning left in rad/s."""
        ...

    def relative_height(self, physics: Array) -> Array:
        """For each state, the root's height as a share of its height when standing."""
        ...


@runtime_checkable
class HasPictures(Protocol):
    """An env that can draw itself."""

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> Array:
        """One environment as it is now, as RGB bytes of shape (height, width, 3)."""
        ...


@runtime_checkable
class DrawsPaths(HasPictures, Protocol):
    """An env whose videos show where the robot has been, and where it should go."""

    def picture_with_paths(self, travelled: Array, planned: Array, since: int, width: int, height: int) -> Array:
        """The first environment, with the paths of two series of physics states.

        `planned` may be empty. It is moved and turned so that it starts at `travelled[since]`.
        """
        ...


@runtime_checkable
class AcceptsPriorities(Protocol):
    """A buffer or env that draws named items."""

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        """Replaces the weights with which items are drawn. They are part of the component's state."""
        ...


class PromptedActor(Actor):
    """An actor that does what a prompt says."""

    prompt: Array
    """One row per environment. It may be replaced before any step."""


@runtime_checkable
class TakesPrompts(Protocol):
    """An agent that does new tasks without training. A prompt is a vector that only these weights understand."""

    def actor(self, num_envs: int) -> PromptedActor: ...

    def goal_prompts(self, goals: Obs) -> Array:
        """One prompt per row of `goals`."""
        ...

    def tracking_prompts(self, frames: Obs, window: int, decay: float = 1.0) -> Array:
        """One prompt for each step from a frame to the next, looking `window` frames ahead."""
        ...

    def reward_prompts(self, obs: Obs, rewards: Array, weighted: bool = True) -> Array:
        """One prompt per task, from the rewards, of shape (tasks, states), of the states in `obs`.

        `weighted` leans on the best states, and is made for rewards in [0, 1].
        """
        ...

    def visited_states(self) -> Array:
        """A sample of the physics states met in training, on which to compute those rewards."""
        ...


@dataclass(frozen=True, kw_only=True)
class ExportedNetworks:
    """What acting and prompting take, as PyTorch modules on the CPU. Each maps one batch of rows to another."""

    actor: Any
    """From the raw `actor_groups` and a prompt, side by side, to the action."""
    actor_groups: tuple[str, ...]
    encoder: Any
    """From the raw `encoder_groups`, side by side, to a code. A prompt is a weighted mean of codes."""
    encoder_groups: tuple[str, ...]
    prompt_size: int
    prompt_length: float | None
    """The length to which that mean is rescaled, if it is."""
    action_repeat: int = 1
    """The control steps for which the agent's actor keeps each action."""


@runtime_checkable
class Exportable(TakesPrompts, Protocol):
    """An agent whose networks can run outside rlx."""

    def networks_for_export(self) -> ExportedNetworks:
        """Copies, which training does not change."""
        ...


@runtime_checkable
class DescribesControl(Protocol):
    """An env whose observations and actions another program can reproduce."""

    def control_interface(self) -> dict[str, Any]:
        """JSON values: `joint_names`, how actions drive the robot, and `observations`.

        That maps each group to its parts in order, each with at least a `quantity` and a `size`.
        """
        ...
