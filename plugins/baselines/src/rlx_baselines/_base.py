"""What SAC and PPO share: flat observations and actions, and the actors."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

import rlx
from rlx_baselines.settings import BaselineSettings
from rlx_toolkit import Checkpointed, Groups, Inputs, PolicyActor, TorchAgent, to_tensor

_LARGEST_INPUT = 10.0


def sizes(settings: BaselineSettings, env: rlx.EnvSpec) -> tuple[Inputs, int]:
    """What the networks read, and the numbers in an action."""
    return Inputs.of(env, settings.inputs, "agent.inputs", flattened=True), math.prod(env.action_space.shape)


class Baseline(TorchAgent):
    """An agent whose networks see each observation, and each action, as one vector."""

    checkpointed = (*TorchAgent.checkpointed, "updates")

    def __init__(self, settings: Any, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context, settings.normalize_obs)
        self.inputs, self.actions = sizes(settings, env)
        self.updates = 0

    @abstractmethod
    def mean_action(self, x: Tensor) -> Tensor:
        """The flat action without noise, for the output of `features`."""

    @abstractmethod
    def explore(self, obs: rlx.Obs, explorer: "Explorer") -> rlx.Decision:
        """The explorer's decision."""

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return Explorer(self)

    def flat(self, obs: rlx.Obs) -> Groups:
        """The groups that are read, on the device. All leading axes become one."""
        sized = {name: math.prod(self.env.observation_space[name].shape or ()) for name in self.inputs.names}
        return {name: to_tensor(obs[name].reshape(-1, size), self.device) for name, size in sized.items()}

    def features(self, flat: Groups) -> Tensor:
        x = self.inputs.join(self.normalizer(flat))
        return x.clamp(-_LARGEST_INPUT, _LARGEST_INPUT) if self.settings.normalize_obs else x

    def actor(self, num_envs: int) -> rlx.Actor:
        def policy(obs: rlx.Obs) -> Tensor:
            return self.mean_action(self.features(self.flat(obs))).view(-1, *self.env.action_space.shape)

        return PolicyActor(policy)


class Explorer(Checkpointed, rlx.Actor):
    """Has a random stream of its own, and counts its transitions."""

    checkpointed = ("random", "transitions")

    def __init__(self, agent: Baseline) -> None:
        self._agent, self.shape = agent, (agent.env.num_envs, *agent.env.action_space.shape)
        self.random, self.transitions = np.random.default_rng(agent.context.seed), 0

    def sample(self, mean: Tensor, log_std: Tensor) -> rlx.Array:
        """A Gaussian sample in the shape of the env's actions."""
        noise = self.random.standard_normal(mean.shape, np.float32)
        return (mean.cpu().numpy() + np.exp(log_std.cpu().numpy()) * noise).reshape(self.shape)

    def act(self, obs: rlx.Obs) -> rlx.Decision:
        return self._agent.explore(obs, self)

    def observe(self, step: rlx.Step) -> None:
        self.transitions += len(step.reward)
