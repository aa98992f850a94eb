"""An agent that acts at random, to compare others with."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import rlx


class Random(rlx.Agent):
    """Takes uniform actions, and learns nothing."""

    @classmethod
    def plan(cls, settings: rlx.Settings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        return rlx.AgentSpec(buffers={})

    def __init__(self, settings: rlx.Settings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        self._env, self._seed = env, context.seed

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return _Uniform((self._env.num_envs, *self._env.action_space.shape), self._seed)

    def actor(self, num_envs: int) -> rlx.Actor:
        """Every new one draws the same actions, so that a score can be repeated."""
        return _Uniform((num_envs, *self._env.action_space.shape), seed=0)

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        return 1

    def update(self, buffers: Mapping[str, Any]) -> dict[str, float]:
        return {}


class _Uniform(rlx.Actor):
    def __init__(self, shape: tuple[int, ...], seed: int) -> None:
        self._shape, self._rng = shape, np.random.default_rng(seed)

    def act(self, obs: rlx.Obs) -> rlx.Decision:
        return rlx.Decision(2 * self._rng.random(self._shape, np.float32) - 1)

    def state_dict(self) -> rlx.State:
        return {"rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        self._rng.bit_generator.state = state["rng"]
