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
        self._policy, self._repeat, self._steps = policy, repeat, 0

    def act(self, obs: rlx.Obs) -> rlx.Decision:
        if self._steps % self._repeat == 0:
            self._action = self._policy(obs).detach().cpu().numpy()
        self._steps += 1
        return rlx.Decision(self._action.copy())


class PromptFollower(PolicyActor, PromptedActor):
    """Takes the action `policy(obs, prompt)`, and keeps it for `repeat` steps. `prompt` has a row for each env."""

    def __init__(
        self, policy: Callable[[rlx.Obs, Tensor], Tensor], prompt: rlx.Array, device: torch.device, repeat: int = 1
    ) -> None:
        super().__init__(lambda obs: policy(obs, to_tensor(self.prompt, device)), repeat)
        self.prompt = prompt
