"""Deterministic actors for policies that have no memory."""

from collections.abc import Callable

import torch
from torch import Tensor

import rlx
from rlx_protocols import PromptedActor
from rlx_toolkit._networks import to_tensor


class PolicyActor(rlx.Actor):
    """Takes the action `policy(obs)`, which is given the raw observations, and keeps it for `repeat` steps."""

    def __init__(self, policy: Callable[[rlx.Obs], Tensor], repeat: int = 1) -> None:
        self._policy = policy
        if repeat > 1:
            self.hold_actions(repeat)

    def act(self, obs: rlx.Obs) -> rlx.Decision:
        return rlx.Decision(self._policy(obs).detach().cpu().numpy())


class PromptFollower(PromptedActor):
    """Takes the action `policy(obs, prompt)`. It starts with `prompt`, which has a row for each environment."""

    def __init__(self, policy: Callable[[rlx.Obs, Tensor], Tensor], prompt: rlx.Array, device: torch.device) -> None:
        self._policy, self.prompt, self._device = policy, prompt, device

    def act(self, obs: rlx.Obs) -> rlx.Decision:
        return rlx.Decision(self._policy(obs, to_tensor(self.prompt, self._device)).detach().cpu().numpy())
