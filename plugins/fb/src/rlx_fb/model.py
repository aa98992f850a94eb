"""What acting and prompting need of an FB agent: the policy, B and the normaliser."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

import rlx
from rlx.agent_tools import Groups, Network, ObsNormalizer, to_sphere, to_tensor, to_tensors
from rlx_fb.exported import Actor, Encoder
from rlx_fb.objectives import Objective

_CHUNK_ROWS = 65_536


def window_sums(codes: Tensor, window: int, decay: float = 1.0) -> Tensor:
    """Row t becomes sum_j decay^j codes[t + j] for j < window, cut short at the end. Time is the second last axis."""
    sums = codes.clone()
    for ahead in range(1, min(window, codes.shape[-2])):
        sums[..., :-ahead, :] += decay**ahead * codes[..., ahead:, :]
    return sums


def means_ahead(codes: Tensor, window: int, decay: float) -> Tensor:
    """For each step from one frame to the next, the weighted mean of the codes in the window from the next on."""
    codes = codes[..., 1:, :]
    return window_sums(codes, window, decay) / window_sums(torch.ones_like(codes[..., :1]), window, decay)


@dataclass
class Model:
    """Takes raw observations, and follows the agent's weights without ever changing them."""

    policy: Network
    backward: Network
    normalizer: ObsNormalizer
    z_dim: int
    normalize_z: bool
    device: torch.device
    objective: Objective = field(default_factory=Objective)

    def tensor(self, array: rlx.Array) -> Tensor:
        return to_tensor(array, self.device)

    def tensors(self, obs: rlx.Obs) -> Groups:
        return to_tensors(obs, self.device)

    def project(self, z: Tensor) -> Tensor:
        return to_sphere(z) if self.normalize_z else z

    def uniform_z(self, rows: int, generator: torch.Generator) -> Tensor:
        return self.project(torch.randn(rows, self.z_dim, generator=generator, device=self.device))

    def default_prompt(self) -> Tensor:
        """What an actor follows until it is given a prompt."""
        return torch.ones(self.z_dim)

    def normalized(self, obs: Groups) -> Groups:
        """As the networks read them."""
        return self.normalizer(obs)

    def mean_action(self, obs: rlx.Obs, z: Tensor) -> Tensor:
        return self.policy(self._read(self.policy, obs), z).tanh()

    def encode(self, obs: rlx.Obs) -> Tensor:
        """B of each observation."""
        return self.backward(self._read(self.backward, obs))

    def goal_z(self, goals: rlx.Obs) -> Tensor:
        return self.project(self.encode(goals))

    def tracking_z(self, frames: rlx.Obs, window: int, decay: float = 1.0) -> Tensor:
        """The mean of B over the window ahead of each step, projected. Time is the second last axis."""
        return self.project(means_ahead(self.encode(frames), window, decay))

    def reward_z(self, obs: rlx.Obs, rewards: rlx.Array, weighted: bool) -> Tensor:
        """A weighted sum of B(s_i) for each task, projected."""
        weights = self.objective.reward_weights(self.tensor(rewards), weighted)
        z = torch.zeros(len(weights), self.z_dim, device=self.device)
        for start in range(0, weights.shape[1], _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            z += weights[:, rows] @ self.encode({name: x[rows] for name, x in obs.items()})
        return self.project(z)

    def exported(self, action_repeat: int) -> rlx.ExportedNetworks:
        """Copies of the policy and B that stand alone."""
        return rlx.ExportedNetworks(
            actor=Actor(self.policy, self.normalizer).cpu().eval(),
            actor_groups=self.policy.inputs.names,
            encoder=Encoder(self.backward, self.normalizer).cpu().eval(),
            encoder_groups=self.backward.inputs.names,
            prompt_size=self.z_dim,
            prompt_length=math.sqrt(self.z_dim) if self.normalize_z else None,
            action_repeat=action_repeat,
        )

    def select(self, obs: rlx.Obs, names: Sequence[str]) -> Groups:
        """These groups, on the device."""
        if missing := [name for name in names if name not in obs]:
            raise rlx.InputError(
                f"the agent reads {', '.join(missing)}, but these observations have only {', '.join(obs)}"
            )
        return {name: self.tensor(obs[name]) for name in names}

    def _read(self, network: Network, obs: rlx.Obs) -> Groups:
        return self.normalizer(self.select(obs, network.inputs.names))
