"""The update of FB-CPR-Aux, the agent of BFM-Zero (Li et al., 2025)."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx.agent_tools import Blueprint, Metrics
from rlx_fb import Replayed, aux_weights
from rlx_fb_cpr import FBCPR
from rlx_fb_cpr_aux.normalizer import RewardNormalizer
from rlx_fb_cpr_aux.settings import FBCPRAuxSettings


class FBCPRAux(FBCPR):
    """FB-CPR whose policy also avoids the penalties that the env reports."""

    Settings = FBCPRAuxSettings
    settings: FBCPRAuxSettings

    def __init__(self, settings: FBCPRAuxSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        self._aux_weights = torch.tensor(_aux_weights(settings, env), dtype=torch.float32, device=self.device)
        self._aux_normalizer = RewardNormalizer(settings.center_aux, settings.scale_aux, self.device, context.group)

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        batch = self.draw_replay(buffers["replay"])
        expert = cache(partial(self.draw_expert, buffers["expert"]))
        metrics = self.step_discriminator(batch, *expert()) if self.is_due("discriminator") else {}
        z = batch.stored["z"] if self.settings.practice else self.relabel(batch, expert()[1])
        next_mean = self.next_mean(batch, z)
        metrics |= self.step_representation(batch, z, next_mean)
        if self.is_due("critic"):
            metrics |= self.step_critic("critic", batch, z, next_mean, self.discriminator_reward(batch, z))
        if self.is_due("aux_critic"):
            metrics |= self.step_aux_critic(batch, z, next_mean)
        critics = [
            ("q_critic", self.settings.reg_coef, self.networks["critic"].frozen),
            ("q_aux_critic", self.settings.aux_coef, self.networks["aux_critic"].frozen),
        ]
        metrics |= self.step_actor(batch, z, critics, self.settings.scale_reg)
        self.move_targets()
        return metrics

    def step_aux_critic(self, batch: Replayed, z: Tensor, next_mean: Tensor) -> Metrics:
        terms = batch.stored["aux"].flatten(0, -2)
        reward = self._aux_normalizer.absorb_and_normalize(terms @ self._aux_weights).view(-1, len(z))
        metrics = self.step_critic("aux_critic", batch, z, next_mean, reward)
        return metrics | {f"aux/{name}": mean for name, mean in zip(self.env.aux_terms, terms.mean(0), strict=True)}

    @classmethod
    def blueprints(cls, settings: Any, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        return super().blueprints(settings, env) | {"aux_critic": cls.critic_blueprint("aux_critic", settings, env)}

    @classmethod
    def storage(cls, settings: Any, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        buffers = super().storage(settings, env, groups)
        _aux_weights(settings, env)
        return buffers | {"replay": replace(buffers["replay"], info=(*buffers["replay"].info, "aux"))}

    def tensors(self) -> dict[str, Tensor]:
        return super().tensors() | {"aux_normalizer.moments": self._aux_normalizer.moments}


def _aux_weights(settings: FBCPRAuxSettings, env: rlx.EnvSpec) -> list[float]:
    """The weight of each of the env's auxiliary terms."""
    if not env.aux_terms:
        raise rlx.InputError("agent: FB-CPR-Aux needs auxiliary terms, and the env has none; use agent.type=fb_cpr")
    return aux_weights(settings.aux_weights, env)
