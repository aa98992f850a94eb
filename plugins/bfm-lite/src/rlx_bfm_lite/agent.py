"""The update of `bfm_lite`: TD3 with returns over several steps, on rewards of which none is a task's."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rlx.agent_tools import Metrics, descend, to_tensor
from rlx_bfm_lite.base import Base
from rlx_bfm_lite.estimator import Estimator
from rlx_bfm_lite.networks import CORRECTION_UNIT, REWARDS
from rlx_bfm_lite.replayed import Replayed, discounted
from rlx_bfm_lite.settings import BFMLiteSettings
from rlx_bfm_lite.style import least_squares_loss, style_reward

_VALUE_UNIT, _LARGEST_REWARD, _LARGEST_PENALTY = 0.2, 2.0, 0.5
_ACTOR_EVERY, _DISCRIMINATOR_EVERY, _HOLDING_EVERY, _STATISTICS_EVERY = 2, 8, 8, 16


class BFMLite(Base):
    """One policy that brings the robot near any prompt, in the gait of the demonstrations."""

    Settings = BFMLiteSettings

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        settings, metrics = self.settings, Metrics()
        is_actors_turn = self.updates % _ACTOR_EVERY == 0
        batch = self.sampler(buffers["replay"], settings.batch_size, settings.return_steps, is_actors_turn)
        if self.updates % _STATISTICS_EVERY == 0:
            for reader in self.readers.values():
                reader.absorb(batch.obs, batch.z[0], self.group)
        # The small networks take the updates that the actor skips.
        if settings.reg_coef and self.updates % _DISCRIMINATOR_EVERY == 1:
            metrics |= self.step_discriminator(batch, buffers)
        if self.updates % _HOLDING_EVERY == 3:
            metrics |= self.step_holding(batch)
        rewards = self.rewards(batch)
        actor_input, critic_input = self.read(batch.obs, batch.z[0])
        metrics |= self.step_critic(batch, critic_input, rewards)
        if is_actors_turn:
            if self.estimator:
                actor_input, metrics["estimator_loss"] = self.step_estimator(self.estimator, batch, actor_input)
            metrics |= self.step_actor(batch, actor_input, critic_input)
            metrics |= {f"reward_{name}": mean for name, mean in zip(REWARDS, rewards[0].mean(0), strict=True)}
            metrics |= {f"aux/{name}": x for name, x in zip(self.env.aux_terms, batch.aux[0].mean(0), strict=True)}
        return metrics

    def rewards(self, batch: Replayed) -> Tensor:
        """Of shape (steps, rows, 3), each times its weight. Style counts only while the robot takes its own steps."""
        settings = self.settings
        nearness = self.code.nearness(batch.b[1:], batch.z, batch.loads)
        style = torch.zeros_like(nearness)
        if settings.reg_coef:
            strides = self.strides(batch.b[:-1], batch.b[1:], batch.z)
            scores = self.networks["discriminator"].frozen(strides, self.bfloat16)[..., 0]
            style = settings.reg_coef * batch.z[..., -1] * style_reward(scores)
        aux = (settings.aux_coef * batch.aux @ self.aux_weights).clamp(min=-_LARGEST_PENALTY)
        return torch.stack([nearness, style, aux], -1)

    def step_critic(self, batch: Replayed, critic_input: Tensor, rewards: Tensor) -> Metrics:
        """A fall ends the return. Nearness is positive, so that is what makes a fall costly."""
        settings, critic = self.settings, self.networks["critic"]
        has_fallen = self.code.has_fallen(batch.b[1:], batch.z)
        earned, weight = discounted(rewards, batch.exists, has_fallen | batch.terminated, settings.discount)
        final_actor_input, final_critic_input = self.read(batch.final_obs, batch.final_z)
        noise = to_tensor(self.rng.standard_normal(batch.correction.shape, "float32"), self.device)
        correction = self.networks["actor"].frozen(final_actor_input, self.bfloat16)
        correction += settings.actor.std / CORRECTION_UNIT / 3 * noise
        most = _VALUE_UNIT * _LARGEST_REWARD / (1 - settings.discount)
        later = self.criticize(critic.target, final_critic_input, correction)[0].clamp(-most, most)
        later[:, 0].clamp_(min=0)
        values, foreseen = self.criticize(critic.online, critic_input, batch.correction)
        value_loss = (values - (_VALUE_UNIT * earned + weight * later)).square().sum(1).mean()
        foresight_loss = self.foresight_loss(batch, foreseen)
        descend(value_loss + settings.critic.foresight_coef * foresight_loss, critic)
        critic.move_target()
        falls = (has_fallen[0] & ~self.code.has_fallen(batch.b[0], batch.z[0])).float().mean()
        return {"critic_loss": value_loss, "foresight_loss": foresight_loss, "falls": falls}

    def foresight_loss(self, batch: Replayed, foreseen: Tensor) -> Tensor:
        """Of predicting how the code changes by the next state and by the last, which shows what an action does."""
        changes = torch.cat([batch.b[1] - batch.b[0], batch.b[-1] - batch.b[0]], 1)
        changes = changes * (changes.square().mean(0) + 1e-8).rsqrt()
        is_read = 1 - torch.nn.functional.pad(self.code.is_limb, (0, self.code.size - len(self.code.is_limb)))
        return ((foreseen - changes).square() * is_read.repeat(2)).mean()

    def step_actor(self, batch: Replayed, actor_input: Tensor, critic_input: Tensor) -> Metrics:
        settings, actor = self.settings.actor, self.networks["actor"]
        correction = actor.online(actor_input, self.bfloat16)
        values = self.criticize(self.networks["critic"].frozen, critic_input, correction)[0].mean(0)
        size = (CORRECTION_UNIT * correction).square().mean()
        change = (CORRECTION_UNIT * (correction - batch.last_correction)).square().mean()
        loss = settings.action_penalty * size + settings.change_penalty * change - values.sum()
        descend(loss, actor)
        named = {f"q_{name}": value for name, value in zip(REWARDS, values, strict=True)}
        return named | {"actor_loss": loss, "correction_size": size.sqrt(), "correction_change": change.sqrt()}

    def step_estimator(self, estimator: Estimator, batch: Replayed, actor_input: Tensor) -> tuple[Tensor, Tensor]:
        """Gives the actor's input with estimates in it, so that the actor learns how far to trust them, and the loss.

        The critic's targets keep the true input, which saves a pass.
        """
        network = self.networks["estimator"]
        estimates = network.online(estimator.reader(batch.obs, batch.z[0]), self.bfloat16)
        loss = (estimates - estimator.truth(actor_input)).square().mean()
        descend(loss, network)
        return estimator.filled(actor_input, estimates.detach()), loss

    def step_discriminator(self, batch: Replayed, buffers: Mapping[str, Any]) -> Metrics:
        discriminator, z = self.networks["discriminator"], batch.z[0]
        own = self.strides(batch.b[0], batch.b[1], z)
        shown = self.strides.shown_for(z, self.demonstrations(buffers), self.sampler.code_mirror, self.rng)
        weights = z[:, -1] / z[:, -1].sum().clamp(min=1)
        shown_scores = discriminator.online(shown.requires_grad_(), self.bfloat16)[:, 0]
        loss = least_squares_loss(shown_scores, discriminator.online(own, self.bfloat16)[:, 0], weights)
        (slope,) = torch.autograd.grad(shown_scores.sum(), shown, create_graph=True)
        penalty = weights @ slope.square().sum(1)
        descend(loss + 0.5 * self.settings.discriminator.gp_coef * penalty, discriminator)
        return {"discriminator_loss": loss, "gradient_penalty": penalty}

    def step_holding(self, batch: Replayed) -> Metrics:
        """In hindsight, the action that was taken is the one that holds the pose which followed."""
        holding, reached = self.networks["holding"], batch.b[1]
        needed = (batch.action - self.code.action(reached)) / CORRECTION_UNIT * self.code.is_limb
        # The absolute error, as a limb on its way to a new pose gives an outlier.
        loss = (holding.online(reached[:, self.code.pose]) - needed).abs().mean()
        descend(loss, holding)
        return {"holding_loss": loss}

    def criticize(self, critic: torch.nn.Module, critic_input: Tensor, correction: Tensor) -> tuple[Tensor, Tensor]:
        """The value of each reward, and the foreseen changes of the code."""
        outputs = critic(torch.cat([critic_input, correction], 1), self.bfloat16)
        return outputs[:, : len(REWARDS)], outputs[:, len(REWARDS) :]
