import torch
from torch import Tensor, nn
from torch.distributions import Normal

import rlx


class Networks(nn.Module):
    """A policy and a value function, both of the observation group `state`."""

    def __init__(self, env: rlx.EnvSpec, width: int) -> None:
        super().__init__()
        (inputs,), (actions,) = env.groups["state"].shape, env.action_space.shape
        self.mean, self.critic = _layers(inputs, width, actions), _layers(inputs, width, 1)
        self.log_std = nn.Parameter(torch.zeros(actions))

    def policy(self, state: Tensor) -> Normal:
        return Normal(self.mean(state), self.log_std.exp(), validate_args=False)

    def value(self, state: Tensor) -> Tensor:
        return self.critic(state).squeeze(-1)

    def tensor(self, array: rlx.Array) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.log_std.device)


def _layers(inputs: int, width: int, outputs: int) -> nn.Module:
    hidden = [nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()]
    return nn.Sequential(*hidden, nn.Linear(width, outputs))
