"""Simulated robots that walk as they are commanded, and know nothing of each other."""

from typing import Any, NamedTuple

import numpy as np

import rlx
from rlx_robot_team._walker import Walker, heading_of

FALLEN_HEIGHT = 0.5
"""As a share of the standing height."""


class Trajectory(NamedTuple):
    """Where the robots were at evenly spaced moments of one step, from its start to its end: (moments, robots)."""

    position: rlx.Array
    """On the floor, as complex numbers."""
    heading: rlx.Array
    height: rlx.Array
    """Of the base, as a share of its height when standing."""
    physics: rlx.Array | None = None


class Robots:
    """Each is in one world of `env`, under the walker's policy. `position`, `heading` and `physics` are the present."""

    def __init__(self, walker: Walker, env: Any, control_steps: int) -> None:
        self._walker, self._env, self._control_steps = walker, env, control_steps

    def place(self, position: rlx.Array, heading: rlx.Array) -> None:
        """Stands every robot there, at rest."""
        self._set_physics(self._walker.standing_at(position, heading))
        self._obs, self._actor = self._env.start_from(self.physics), self._walker.agent.actor(len(position))
        self._diverged = np.zeros(len(position), bool)

    def walk(self, commands: rlx.Array) -> Trajectory:
        """Follows the commands for one step of the team."""
        self._actor.prompt, states = self._walker.prompts(commands), [self.physics]
        for _ in range(self._control_steps):
            step = self._env.step(self._actor.act(self._obs).action)
            self._actor.observe(step)
            # A world that diverged starts anew somewhere else. For the team, its robot stays where it was, as fallen.
            self._obs, self._diverged = step.obs, self._diverged | step.ended
            states.append(np.where(self._diverged[:, None], states[-1], step.info["physics"]))
        physics = np.stack(states)
        self._set_physics(physics[-1])
        height = self._env.relative_height(np.concatenate(states)).reshape(len(states), -1)
        return Trajectory(physics[..., :2] @ (1, 1j), heading_of(physics), np.where(self._diverged, 0, height), physics)

    def state_dict(self) -> rlx.State:
        arrays = {"obs": dict(self._obs), "physics": self.physics, "is_lost": self._diverged}
        return {"env": self._env.state_dict(), "actor": self._actor.state_dict(), **arrays}

    def load_state_dict(self, state: rlx.State) -> None:
        self._env.load_state_dict(state["env"])
        self._actor = self._walker.agent.actor(len(state["physics"]))
        self._actor.load_state_dict(state["actor"])
        self._obs = {name: group.copy() for name, group in state["obs"].items()}
        self._diverged = state["is_lost"].copy()
        self._set_physics(state["physics"].copy())

    def _set_physics(self, physics: rlx.Array) -> None:
        self.physics, self.position, self.heading = physics, physics[:, :2] @ (1, 1j), heading_of(physics)
