"""The Agent kind and its actors."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rlx._kinds.buffer import Storage
from rlx._kinds.component import Component, Context, Obs, State, Stateful
from rlx._kinds.env import Decision, EnvSpec, Step


class Actor(Stateful, ABC):
    """Acts for N environments that have just been reset, and owns whatever changes during their episodes."""

    @abstractmethod
    def act(self, obs: Obs) -> Decision:
        """Chooses an action for every environment."""

    def observe(self, step: Step) -> None:
        """Sees the outcome of the last decision, such as which episodes ended."""

    def hold_actions(self, steps: int) -> None:
        """From now on it decides once in `steps` calls of `act`, and repeats that decision in between."""
        calls, held = itertools.count(), list[Decision]()

        def act(obs: Obs) -> Decision:
            if next(calls) % steps == 0:
                held[:] = [type(self).act(self, obs)]
            return Decision(held[0].action.copy(), held[0].extras)

        self.act = act  # type: ignore[method-assign]


@dataclass(frozen=True, kw_only=True)
class AgentSpec:
    """What is known of an agent before it is built."""

    buffers: Mapping[str, Storage]
    """What it needs, by the buffer's key in the recipe."""
    parameters: Mapping[str, int] = field(default_factory=dict)
    """Learned parameters of each network, without target copies."""
    memory_bytes: int = 0
    """A rough figure for networks, gradients and optimisers."""


class Agent(Component, ABC):
    """Hands out actors and learns from buffers. It never steps an env, logs or writes files."""

    @classmethod
    @abstractmethod
    def plan(cls, settings: Any, env: EnvSpec) -> AgentSpec:
        """Refuses an env that cannot work with `InputError`, and allocates no networks."""

    @abstractmethod
    def __init__(self, settings: Any, env: EnvSpec, context: Context) -> None: ...

    @abstractmethod
    def explorer(self, buffers: Mapping[str, Any]) -> Actor:
        """The actor that collects training data in the run's env. Its state is saved with the run."""

    @abstractmethod
    def actor(self, num_envs: int) -> Actor:
        """A new deterministic actor. Using it changes nothing in the agent."""

    @abstractmethod
    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        """How many updates to run now; asked once after each step, and never offline.

        `transitions` counts this rank's, each of `train.action_repeat` env steps. All ranks must give one answer.
        """

    @abstractmethod
    def update(self, buffers: Mapping[str, Any]) -> Mapping[str, float]:
        """Learns once. The metrics are averaged over updates and logged under `train/`."""

    def load_weights(self, state: State) -> None:
        """Takes from a `state_dict` only what was learned: no optimisers, counters or random streams.

        Used to open a stored run and for `train.init_from`.
        """
        self.load_state_dict(state)


def hold_actions(agent: Any, steps: int) -> None:
    """Makes an agent's actors hold their actions as it did in training."""

    def actor(*arguments: Any, **options: Any) -> Actor:
        made = type(agent).actor(agent, *arguments, **options)
        made.hold_actions(steps)
        return made

    if steps > 1:
        agent.actor = actor
