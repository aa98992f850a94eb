"""What SAC and PPO share: flat observations and actions, and the actors."""

import math
from abc import abstractmethod
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import rlx
from rlx.agent_tools import Groups, Inputs, Layers, PolicyActor, Shortcut, TorchAgent, to_tensor
from rlx_baselines._settings import BaselineSettings

_LARGEST_INPUT = 10.0


def sizes(settings: BaselineSettings, env: rlx.EnvSpec) -> tuple[Inputs, int]:
    """What the networks read, and the numbers in an action."""
    return Inputs.of(env, settings.inputs, "agent.inputs", flattened=True), math.prod(env.action_space.shape)


def perceptron(layers: Layers, widths: list[int], outputs: int, after: list[nn.Module]) -> nn.Module:
    """From `widths[0]` inputs through hidden layers, each followed by `after`, to an output that starts at zero."""
    hidden = [layer for pair in pairwise(widths) for layer in (layers.linear(*pair), *after)]
    return nn.Sequential(*hidden, Shortcut(layers.linear(widths[-1], outputs)))


class Baseline(TorchAgent):
    """An agent whose networks see each observation, and each action, as one vector."""

    def __init__(self, settings: Any, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context, settings.normalize_obs)
        self.inputs, self.actions = sizes(settings, env)
        self.context = context
        self.updates = 0

    @abstractmethod
    def mean_action(self, x: Tensor) -> Tensor:
        """The flat action without noise, for the output of `features`."""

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

    def noise(self, rows: int) -> Tensor:
        return torch.randn(rows, self.actions, generator=self.generator, device=self.device)

    def state_dict(self) -> rlx.State:
        return super().state_dict() | {"updates": self.updates}

    def load_state_dict(self, state: rlx.State) -> None:
        super().load_state_dict(state)
        self.updates = state["updates"]


class Explorer(rlx.Actor):
    """Has a random stream of its own, and counts its transitions. A subclass says how it draws."""

    def __init__(self, env: rlx.EnvSpec, seed: int) -> None:
        self.shape = (env.num_envs, *env.action_space.shape)
        self.random = np.random.default_rng(seed)
        self.transitions = 0

    def around(self, mean: Tensor, log_std: Tensor) -> rlx.Array:
        """A Gaussian sample in the shape of the env's actions."""
        noise = self.random.standard_normal(mean.shape, np.float32)
        return (mean.cpu().numpy() + np.exp(log_std.cpu().numpy()) * noise).reshape(self.shape)

    def observe(self, step: rlx.Step) -> None:
        self.transitions += len(step.reward)

    def state_dict(self) -> rlx.State:
        return {"random": self.random.bit_generator.state, "transitions": self.transitions}

    def load_state_dict(self, state: rlx.State) -> None:
        self.random.bit_generator.state, self.transitions = state["random"], state["transitions"]
