"""From observations to prompts, and from prompts to actions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx_toolkit._networks import Groups, to_sphere, to_tensor


def means_ahead(codes: Tensor, window: int, decay: float) -> Tensor:
    """For each step from one frame to the next, the weighted mean of the codes in the window from the next on."""
    codes = codes[..., 1:, :]
    sums, weights = codes.clone(), torch.ones_like(codes[..., :1])
    for ahead in range(1, min(window, codes.shape[-2])):
        sums[..., :-ahead, :] += decay**ahead * codes[..., ahead:, :]
        weights[..., :-ahead, :] += decay**ahead
    return sums / weights


@dataclass
class PromptModel(ABC):
    """An agent's policy and state encoder, on raw observations. A prompt is a weighted mean of the encoder's codes.

    Both are modules that share the agent's weights, and name the observations that they read in `groups`.
    """

    actor: Any
    """From observations and prompts to mean actions."""
    encoder: Any
    """From observations to codes."""
    size: int
    """Of a prompt."""
    on_sphere: bool
    """Whether prompts are rescaled to length sqrt(size)."""
    device: torch.device

    @abstractmethod
    def reward_z(self, obs: rlx.Obs, rewards: Tensor, weighted: bool) -> Tensor:
        """A prompt for each row of `rewards`, which has a column for each observation."""

    def default_prompt(self) -> Tensor:
        """What an actor follows until it is given a prompt."""
        return torch.ones(self.size)

    def project(self, z: Tensor) -> Tensor:
        """The nearest prompts that the policy understands."""
        return to_sphere(z) if self.on_sphere else z

    def mean_action(self, obs: rlx.Obs, z: Tensor) -> Tensor:
        return self.actor(self.select(obs, self.actor.groups), z)

    def encode(self, obs: rlx.Obs) -> Tensor:
        return self.encoder(self.select(obs, self.encoder.groups))

    def tracking_z(self, frames: rlx.Obs, window: int, decay: float = 1.0) -> Tensor:
        """A prompt for each step from a frame to the next. Time is the second last axis."""
        return self.project(means_ahead(self.encode(frames), window, decay))

    def select(self, obs: rlx.Obs, names: Sequence[str]) -> Groups:
        """These groups, on the device."""
        if missing := ", ".join(name for name in names if name not in obs):
            raise rlx.InputError(f"the agent reads {missing}, but these observations have only {', '.join(obs)}")
        return {name: to_tensor(obs[name], self.device) for name in names}
