"""Robots that walk as they are commanded, and know nothing of each other."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

import rlx
from rlx_robot_team._walker import Walker, heading_of


@dataclass(frozen=True)
class Track:
    """Where the robots were at evenly spaced moments of one step, from its start to its end: (moments, robots)."""

    position: rlx.Array
    """On the floor, as complex numbers."""
    heading: rlx.Array
    height: rlx.Array
    """Of the base, as a share of its height when standing."""
    physics: rlx.Array | None = None


class Robots(ABC):
    """`position` and `heading` say where each is now."""

    position: rlx.Array
    heading: rlx.Array

    @abstractmethod
    def place(self, position: rlx.Array, heading: rlx.Array) -> None:
        """Stands every robot there, at rest."""

    @abstractmethod
    def walk(self, commands: rlx.Array) -> Track:
        """Follows the commands for one step of the team."""

    @abstractmethod
    def physics(self) -> rlx.Array:
        """The states in which to draw the robots now."""

    @abstractmethod
    def state_dict(self) -> rlx.State: ...

    @abstractmethod
    def load_state_dict(self, state: rlx.State) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class Simulated(Robots):
    """Each robot is in a world of the run's own env, under the run's policy."""

    def __init__(self, walker: Walker, count: int, control_steps: int, seed: int) -> None:
        self._walker, self._control_steps = walker, control_steps
        self._env = walker.make_env(seed, count)

    def place(self, position: rlx.Array, heading: rlx.Array) -> None:
        physics = self._walker.standing_at(position, heading)
        self._obs = self._env.start_from(physics)
        self._actor = self._walker.agent.actor(len(physics))
        self._is_lost = np.zeros(len(physics), bool)
        self._arrive(physics)

    def walk(self, commands: rlx.Array) -> Track:
        self._actor.prompt = self._walker.prompts(commands)
        states = [self._physics]
        for _ in range(self._control_steps):
            step = self._env.step(self._actor.act(self._obs).action)
            self._actor.observe(step)
            self._obs = step.obs
            # A world that diverged starts anew somewhere else. For the team, its robot stays where it was, as fallen.
            self._is_lost = self._is_lost | step.ended
            states.append(np.where(self._is_lost[:, None], states[-1], step.info["physics"]))
        physics = np.stack(states)
        self._arrive(physics[-1])
        height = self._env.relative_height(np.concatenate(states)).reshape(len(states), -1)
        return Track(_position_of(physics), heading_of(physics), np.where(self._is_lost, 0, height), physics)

    def physics(self) -> rlx.Array:
        return self._physics

    def state_dict(self) -> rlx.State:
        return {
            "env": self._env.state_dict(),
            "actor": self._actor.state_dict(),
            "obs": dict(self._obs),
            "physics": self._physics,
            "is_lost": self._is_lost,
        }

    def load_state_dict(self, state: rlx.State) -> None:
        self._env.load_state_dict(state["env"])
        self._actor = self._walker.agent.actor(len(state["physics"]))
        self._actor.load_state_dict(state["actor"])
        self._obs = {name: group.copy() for name, group in state["obs"].items()}
        self._is_lost = state["is_lost"].copy()
        self._arrive(state["physics"].copy())

    def close(self) -> None:
        self._env.close()

    def _arrive(self, physics: rlx.Array) -> None:
        self._physics, self.position, self.heading = physics, _position_of(physics), heading_of(physics)


def _position_of(physics: rlx.Array) -> rlx.Array:
    return physics[..., 0].astype(np.float64) + 1j * physics[..., 1]
