"""Agents that take prompts."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from rlx import Actor, Array, Obs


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

    def tracking_prompts(self, frames: Obs, window: int, decay: float = 1.0) -> Array:
        """One prompt for each step from a frame to the next, looking `window` frames ahead."""

    def reward_prompts(self, obs: Obs, rewards: Array, weighted: bool = True) -> Array:
        """One prompt per task, from the rewards, of shape (tasks, states), of the states in `obs`.

        `weighted` leans on the best states, and is made for rewards in [0, 1]. No row is all zero.
        """

    def visited_states(self) -> Array:
        """A sample of the physics states met in training, on which to compute those rewards."""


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


@runtime_checkable
class ProjectsPrompts(Protocol):
    """An agent whose prompts lie on a surface, such as a sphere."""

    def project_prompts(self, prompts: Array) -> Array:
        """For each row, such as a mixture of prompts, the nearest prompt that the policy understands."""
