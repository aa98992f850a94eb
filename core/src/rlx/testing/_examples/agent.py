"""An agent: a linear policy that imitates its own best-rewarded actions. It looks only one step ahead."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

import rlx


class ExampleAgentSettings(rlx.Settings):
    """A linear policy of all the observation groups."""

    batch_size: PositiveInt = 128
    """Transitions in an update. Learning starts when the replay holds this many."""
    elite_share: float = Field(0.25, gt=0, le=1)
    """The share of a batch, best rewards first, that the policy imitates."""
    step_size: float = Field(0.1, gt=0, le=1)
    """How far an update moves the weights towards the best fit."""
    noise: PositiveFloat = 0.5
    """Standard deviation of the noise on the actions in training."""


class ExampleAgent(rlx.Agent):
    """Owns the weights. Its actors only read them."""

    Settings = ExampleAgentSettings

    @classmethod
    def plan(cls, settings: ExampleAgentSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        if len(env.action_space.shape) != 1:
            raise rlx.InputError(f"this agent needs actions that are vectors, not of shape {env.action_space.shape}")
        replay = rlx.Storage(source=rlx.TransitionSource, groups=tuple(env.groups))
        return rlx.AgentSpec(buffers={"replay": replay}, parameters={"policy": math.prod(_weights_shape(env))})

    def __init__(self, settings: ExampleAgentSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        self.settings = settings
        self.context = context
        self.weights = np.zeros(_weights_shape(env))

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return LinearActor(self, self.settings.noise)

    def actor(self, num_envs: int) -> rlx.Actor:
        return LinearActor(self, noise=0)

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        return int(transitions >= self.settings.batch_size)

    def update(self, buffers: Mapping[str, Any]) -> Mapping[str, float]:
        batch = buffers["replay"].sample(self.settings.batch_size)
        elite = batch.reward >= np.quantile(batch.reward, 1 - self.settings.elite_share)
        fit = np.ascontiguousarray(np.linalg.lstsq(_features(batch.obs)[elite], batch.action[elite])[0])
        self.context.group.average(fit)  # under torchrun, every rank then takes the same step
        self.weights += self.settings.step_size * (fit - self.weights)
        return {"reward": float(batch.reward.mean())}

    def state_dict(self) -> rlx.State:
        return {"weights": self.weights}

    def load_state_dict(self, state: rlx.State) -> None:
        self.weights = state["weights"].reshape(self.weights.shape).copy()


class LinearActor(rlx.Actor):
    """Owns its random stream, so that an evaluation cannot disturb training."""

    def __init__(self, agent: ExampleAgent, noise: float) -> None:
        self.agent = agent
        self.noise = noise
        self.rng = np.random.default_rng(agent.context.seed)

    def act(self, obs: rlx.Obs) -> rlx.Decision:
        action = self.rng.normal(_features(obs) @ self.agent.weights, self.noise)
        return rlx.Decision(action.clip(-1, 1).astype(np.float32))

    def state_dict(self) -> rlx.State:
        return {"rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        self.rng.bit_generator.state = state["rng"]


def _weights_shape(env: rlx.EnvSpec) -> tuple[int, int]:
    return 1 + sum(math.prod(column.shape) for column in env.groups.values()), env.action_space.shape[0]


def _features(obs: rlx.Obs) -> rlx.Array:
    """A constant 1 and all the groups, side by side."""
    groups = [obs[name].reshape(len(obs[name]), -1) for name in sorted(obs)]
    return np.hstack([np.ones((len(groups[0]), 1)), *groups])
