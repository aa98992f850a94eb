"""The update of FB-CPR-Aux, the agent of BFM-Zero (Li et al., 2025)."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx_fb import Replayed, aux_weights
from rlx_fb_cpr import FBCPR
from rlx_fb_cpr_aux.settings import FBCPRAuxSettings
from rlx_toolkit import Blueprint, Metrics

_DECAY = 0.99


class FBCPRAux(FBCPR):
    """FB-CPR whose policy also avoids the penalties that the env reports."""

    Settings = FBCPRAuxSettings
    settings: FBCPRAuxSettings

    def __init__(self, settings: FBCPRAuxSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        self._aux_weights = torch.tensor(aux_weights(settings.aux_weights, env)).float().to(self.device)
        self._moments = torch.zeros(3, dtype=torch.float64, device=self.device)
        """Exponential averages of 1, r and r^2. Dividing by the first corrects for their start at zero."""

    def step_critics(self, batch: Replayed, z: Tensor, next_mean: Tensor) -> Metrics:
        metrics = super().step_critics(batch, z, next_mean)
        if self.is_due("aux_critic"):
            terms = batch.stored["aux"].flatten(0, -2)
            metrics |= self.step_critic("aux_critic", batch, z, next_mean, self.aux_reward(terms).view(-1, len(z)))
            metrics |= {f"aux/{name}": mean for name, mean in zip(self.env.aux_terms, terms.mean(0), strict=True)}
        return metrics

    def critic_weights(self) -> dict[str, float]:
        return super().critic_weights() | {"aux_critic": self.settings.aux_coef}

    def aux_reward(self, terms: Tensor) -> Tensor:
        """The weighted sum of each row of terms, normalised by running statistics that this call updates."""
        reward = (terms @ self._aux_weights).double()
        moments = torch.stack([torch.ones_like(reward), reward, reward.square()]).mean(1)
        self.context.group.average(moments)
        self._moments.lerp_(moments, 1 - _DECAY)
        mean, mean_square = self._moments[1:] / self._moments[0]
        if self.settings.center_aux:
            reward = reward - mean
        if self.settings.scale_aux:
            reward = reward / (mean_square - mean.square()).clamp(min=1e-8).sqrt()
        return reward.float()

    @classmethod
    def blueprints(cls, settings: Any, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        return super().blueprints(settings, env) | {"aux_critic": cls.critic_blueprint("aux_critic", settings, env)}

    @classmethod
    def storage(cls, settings: Any, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        buffers = super().storage(settings, env, groups)
        if not env.aux_terms:
            raise rlx.InputError("agent: FB-CPR-Aux needs auxiliary terms, and the env has none; use agent.type=fb_cpr")
        aux_weights(settings.aux_weights, env)
        return buffers | {"replay": replace(buffers["replay"], info=(*buffers["replay"].info, "aux"))}

    def tensors(self) -> dict[str, Tensor]:
        return super().tensors() | {"aux_normalizer.moments": self._moments}
