"""The update of `bfm_lite`: TD3 with returns over several steps, on three rewards of which none is a task's."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rlx_bfm_lite.base import Base
from rlx_bfm_lite.networks import CORRECTION_UNIT
from rlx_bfm_lite.replayed import Replayed, discounted
from rlx_bfm_lite.settings import BFMLiteSettings
from rlx_bfm_lite.style import least_squares_loss, style_reward
from rlx_fb.base import Metrics
from rlx_fb.trained import descend

__all__ = ["BFMLite"]

_REWARDS = ("nearness", "style", "aux")
_VALUE_UNIT = 0.2
_ACTOR_EVERY, _DISCRIMINATOR_EVERY, _HOLDING_EVERY, _STATISTICS_EVERY = 2, 8, 8, 16


class BFMLite(Base):
    """One policy that brings the robot near any prompt, in the gait of the demonstrations."""

    Settings = BFMLiteSettings

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        settings, metrics = self.settings, {}
        batch = self.sampler(buffers["replay"], settings.batch_size, settings.return_steps)
        if self.updates % _STATISTICS_EVERY == 0:
            for reader in self.readers.values():
                reader.absorb(batch.obs, batch.z[0], self.group)
        freedom, strides = batch.z[..., -1], self.strides(batch.b[:-1], batch.b[1:], batch.z)
        if settings.reg_coef and self.updates % _DISCRIMINATOR_EVERY == 1:
            metrics |= self.step_discriminator(buffers, batch.z[0], strides[0], freedom[0])
        if self.updates % _HOLDING_EVERY == 3:
            metrics |= self.step_holding(batch)
        rewards = self.rewards(batch, strides, freedom)
        actor_input, critic_input = self.read(batch.obs, batch.z[0])
        metrics |= self.step_critic(batch, critic_input, rewards)
        if self.updates % _ACTOR_EVERY == 0:
            metrics |= self.step_actor(actor_input, critic_input, batch.last_correction)
            metrics |= {f"reward_{name}": mean for name, mean in zip(_REWARDS, rewards[0].mean(0), strict=True)}
            metrics |= {f"aux/{name}": x for name, x in zip(self.env.aux_terms, batch.aux[0].mean(0), strict=True)}
        return metrics

    def rewards(self, batch: Replayed, strides: Tensor, freedom: Tensor) -> Tensor:
        """Of shape (steps, rows, 3). Style counts only where a prompt leaves the legs free."""
        scores = (
            self.networks["discriminator"].frozen(strides, self.bfloat16)[..., 0]
            if self.settings.reg_coef
            else 0 * freedom
        )
        # Centred near its usual value, so that a free prompt is worth about as much as any other.
        style = freedom * (style_reward(scores) - 0.3)
        aux = (self.settings.aux_coef * batch.aux @ self.aux_weights).clamp(min=-0.5)
        return torch.stack([self.code.nearness(batch.b[1:], batch.z, batch.loads), style, aux], -1)

    def step_discriminator(self, buffers: Mapping[str, Any], z: Tensor, own: Tensor, freedom: Tensor) -> Metrics:
        discriminator = self.networks["discriminator"]
        shown = self.strides.shown_for(z, self.demonstrations(buffers), self.sampler.code_mirror, self.rng)
        weights = freedom / freedom.sum().clamp(min=1)
        shown_scores = discriminator.online(shown.requires_grad_(), self.bfloat16)[:, 0]
        loss = least_squares_loss(shown_scores, discriminator.online(own, self.bfloat16)[:, 0], weights)
        (slope,) = torch.autograd.grad(shown_scores.sum(), shown, create_graph=True)
        penalty = weights @ slope.square().sum(1)
        descend(loss + 0.5 * self.settings.discriminator.gp_coef * penalty, discriminator)
        return {"discriminator_loss": loss, "gradient_penalty": penalty}

    def step_critic(self, batch: Replayed, critic_input: Tensor, rewards: Tensor) -> Metrics:
        """A fall ends the return. Nearness is mostly positive, so that is what makes a fall costly."""
        settings, critic = self.settings, self.networks["critic"]
        has_fallen = self.code.has_fallen(batch.b[1:], batch.z)
        earned, weight = discounted(rewards, batch.exists, has_fallen | batch.terminated, settings.discount)
        final_actor_input, final_critic_input = self.read(batch.final_obs, batch.final_z)
        noise = torch.from_numpy(self.rng.standard_normal(batch.correction.shape, "float32")).to(self.device)
        correction = self.networks["actor"].frozen(final_actor_input, self.bfloat16)
        correction += settings.actor.std / CORRECTION_UNIT / 3 * noise
        later = critic.target(torch.cat([final_critic_input, correction], 1), self.bfloat16)[:, :3]
        most = 2 * _VALUE_UNIT / (1 - settings.discount)
        later = later.clamp(-most, most)
        later[:, 0].clamp_(min=0)
        values = critic.online(torch.cat([critic_input, batch.correction], 1), self.bfloat16)
        values, foreseen = values[:, :3], values[:, 3:]
        changes = torch.cat([batch.b[1] - batch.b[0], batch.b[-1] - batch.b[0]], 1)
        changes = changes * (changes.square().mean(0) + 1e-8).rsqrt()
        mask = torch.cat([1 - self.code.is_limb, torch.ones(9)]).repeat(2)
        foresight = ((foreseen - changes).square() * mask).mean()
        loss = (values - (_VALUE_UNIT * earned + weight * later)).square().sum(1).mean()
        descend(loss + settings.critic.foresight * foresight, critic)
        critic.move_target()
        return {
            "critic_loss": loss,
            "foresight": foresight,
            "falls": (has_fallen[0] & ~self.code.has_fallen(batch.b[0], batch.z[0])).float().mean(),
        }

    def step_actor(self, actor_input: Tensor, critic_input: Tensor, last_correction: Tensor) -> Metrics:
        settings, actor = self.settings, self.networks["actor"]
        correction = actor.online(actor_input, self.bfloat16)
        values = self.networks["critic"].frozen(torch.cat([critic_input, correction], 1), self.bfloat16)[:, :3].mean(0)
        size = (CORRECTION_UNIT * correction).square().mean()
        change = (CORRECTION_UNIT * (correction - last_correction)).square().mean()
        loss = settings.actor.action_penalty * size + settings.actor.change_penalty * change
        loss = loss - values[0] - settings.reg_coef * values[1] - values[2]
        descend(loss, actor)
        named = {f"q_{name}": value for name, value in zip(_REWARDS, values, strict=True)}
        return named | {"actor_loss": loss, "correction_size": size.sqrt(), "action_change": change.sqrt()}

    def step_holding(self, batch: Replayed) -> Metrics:
        """In hindsight, the action that was taken is the one that holds the pose which followed."""
        holding, reached = self.networks["holding"], batch.b[1]
        needed = ((batch.action - self.code.action(reached)) / CORRECTION_UNIT) * self.code.is_limb
        # The absolute error, as a limb on its way to a new pose gives an outlier.
        loss = (holding.online(reached[:, self.code.pose]) - needed).abs().mean()
        descend(loss, holding)
        return {"holding_loss": loss}
