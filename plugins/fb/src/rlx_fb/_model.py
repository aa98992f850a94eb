"""The prompts of FB: a task vector z for a goal, a motion or a reward."""

import torch
from torch import Tensor, nn

import rlx
from rlx_toolkit import Groups, Network, ObsNormalizer, PromptModel
from rlx_toolkit import means_ahead as means_ahead

_CHUNK_ROWS = 65_536


def mean_weights(rewards: Tensor, weighted: bool, sharpness: float = 10) -> Tensor:
    """Weights that sum to 1 for each task, for a policy that brings B to its prompt."""
    # They must not be negative, and adding a constant to a reward keeps its task.
    weights = _reward_weights(rewards - rewards.amin(1, keepdim=True).clamp(max=0), weighted, sharpness)
    if not weights.any(dim=1).all():
        raise rlx.InputError("a reward that is equally negative in all sampled states gives no prompt")
    return weights / weights.sum(1, keepdim=True)


def _reward_weights(rewards: Tensor, weighted: bool, sharpness: float = 10) -> Tensor:
    """`weighted` favours the best states by softmax(sharpness r)."""
    return rewards * (torch.softmax(sharpness * rewards, dim=1) if weighted else 1 / rewards.shape[1])


class _Encoder(nn.Module):
    """A network behind the normaliser, whose statistics it shares."""

    def __init__(self, network: Network, normalizer: ObsNormalizer) -> None:
        super().__init__()
        self.network, self.groups = network, network.inputs.names
        statistics = [normalizer.tensors()[name] for name in self.groups if normalizer.enabled]
        self.statistics = nn.ParameterList(statistics).requires_grad_(False)

    def forward(self, obs: Groups, *further: Tensor) -> Tensor:
        pairs = zip(self.groups, self.statistics, strict=False)
        normalized = {name: (obs[name] - mean) / (variance + 1e-5).sqrt() for name, (mean, variance) in pairs}
        return self.network(normalized or obs, *further)


class _Actor(_Encoder):
    def forward(self, obs: Groups, *further: Tensor) -> Tensor:
        return super().forward(obs, *further).tanh()


class Model(PromptModel):
    """Takes raw observations, and follows the agent's weights without ever changing them.

    `matches` is for a policy that brings B to z, instead of far along z.
    """

    def __init__(
        self,
        policy: Network,
        backward: Network,
        normalizer: ObsNormalizer,
        z_dim: int,
        normalize_z: bool,
        device: torch.device,
        matches: bool = False,
    ) -> None:
        super().__init__(_Actor(policy, normalizer), _Encoder(backward, normalizer), z_dim, normalize_z, device)
        self._matches = matches

    def uniform_z(self, rows: int, generator: torch.Generator) -> Tensor:
        return self.project(torch.randn(rows, self.size, generator=generator, device=self.device))

    def reward_z(self, obs: rlx.Obs, rewards: Tensor, weighted: bool) -> Tensor:
        weights = (mean_weights if self._matches else _reward_weights)(rewards, weighted)
        chunks = (slice(start, start + _CHUNK_ROWS) for start in range(0, weights.shape[1], _CHUNK_ROWS))
        parts = [weights[:, rows] @ self.encode({name: x[rows] for name, x in obs.items()}) for rows in chunks]
        return self.project(torch.stack(parts).sum(0))
