"""The update of `bfm_lite`: TD3 with returns over several steps, on rewards of which none is a task's."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rlx_bfm_lite._base import Base
from rlx_bfm_lite._batches import Replayed
from rlx_bfm_lite._networks import CORRECTION_UNIT, REWARDS, Estimator
from rlx_bfm_lite.settings import BFMLiteSettings
from rlx_fb.reference import Clips
from rlx_toolkit import Groups, Metrics, Network, descend, return_weights, to_tensor

_VALUE_UNIT, _LARGEST_REWARD, _LARGEST_PENALTY = 0.2, 2.0, 0.5
_ACTOR_EVERY, _DISCRIMINATOR_EVERY, _GRAVITY_EVERY, _STATISTICS_EVERY = 2, 8, 8, 16


class BFMLite(Base):
    """One policy that brings the robot near any prompt, in the gait of the demonstrations."""

    Settings = BFMLiteSettings

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        settings, metrics = self.settings, Metrics()
        is_actors_turn = self.updates % _ACTOR_EVERY == 0
        sensed = self.model.actor.groups if is_actors_turn else ()
        batch = Replayed(self, buffers["replay"], tuple(name for name in sensed if name not in self.groups))
        if self.updates % _STATISTICS_EVERY == 0:
            for reader in self.readers.values():
                reader.absorb(batch.first_obs, batch.z[0], self.context.group)
        # The small networks take the updates that the actor skips.
        if settings.reg_coef and self.updates % _DISCRIMINATOR_EVERY == 1:
            metrics |= self.step_discriminator(batch, self.clips(buffers))
        if self.updates % _GRAVITY_EVERY == 3:
            metrics |= self.step_gravity(batch)
        rewards = self.rewards(batch)
        actor_input, critic_input = self.read(batch.first_obs, batch.z[0])
        metrics |= self.step_critic(batch, critic_input, rewards)
        if is_actors_turn:
            if self.estimator:
                actor_input, metrics["estimator_loss"] = self.step_estimator(self.estimator, batch, actor_input)
            metrics |= self.step_actor(batch, actor_input, critic_input)
            metrics |= {f"reward_{name}": mean for name, mean in zip(REWARDS, rewards[0].mean(0), strict=True)}
            metrics |= {f"aux/{name}": x for name, x in zip(self.env.aux_terms, batch.aux[0].mean(0), strict=True)}
        return metrics

    def run(self, network: Network, x: Tensor) -> Tensor:
        with self.products():
            return network(x)

    def read(self, obs: Groups, z: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs of the actor and of the critic, which are computed once if they are the same."""
        inputs = [self.readers[name](obs, z) for name in ("actor", "critic") if name in self.readers]
        return inputs[0], inputs[-1]

    def rewards(self, batch: Replayed) -> Tensor:
        """Of shape (steps, rows, 3), each times its weight. Style counts only while the robot takes its own steps."""
        settings = self.settings
        tracking = self.code.tracking_reward(batch.b[1:], batch.z, batch.loads)
        style = torch.zeros_like(tracking)
        if settings.reg_coef:
            scores = self.run(self.networks["discriminator"].frozen, self.style(batch.b[:-1], batch.b[1:], batch.z))
            style = settings.reg_coef * batch.z[..., -1] * (1 - 0.25 * (scores[..., 0] - 1).square()).clamp(min=0)
        aux = (settings.aux_coef * batch.aux @ self.aux_weights).clamp(min=-_LARGEST_PENALTY)
        return torch.stack([tracking, style, aux], -1)

    def step_critic(self, batch: Replayed, critic_input: Tensor, rewards: Tensor) -> Metrics:
        """A fall ends the return. That makes it costly, as the tracking reward is positive."""
        settings, critic = self.settings, self.networks["critic"]
        has_fallen = self.code.has_fallen(batch.b[1:], batch.z)
        weights, final_weight = return_weights(batch.mask, settings.discount * (1 - batch.terminated) * ~has_fallen)
        earned = (weights[..., None] * rewards).sum(0)
        final_actor_input, final_critic_input = self.read(batch.final_obs, batch.final_z)
        noise = to_tensor(self.rng.standard_normal(batch.correction.shape, "float32"), self.device)
        correction = self.run(self.networks["actor"].frozen, final_actor_input)
        correction += settings.actor.std / CORRECTION_UNIT / 3 * noise
        most = _VALUE_UNIT * _LARGEST_REWARD / (1 - settings.discount)
        later = self.critic_outputs(critic.target, final_critic_input, correction)[0].clamp(-most, most)
        later[:, 0].clamp_(min=0)
        values, predicted = self.critic_outputs(critic.online, critic_input, batch.correction)
        value_loss = (values - (_VALUE_UNIT * earned + final_weight[:, None] * later)).square().sum(1).mean()
        dynamics_loss = self.dynamics_loss(batch, predicted)
        descend(value_loss + settings.critic.foresight_coef * dynamics_loss, critic)
        critic.move_target()
        falls = (has_fallen[0] & ~self.code.has_fallen(batch.b[0], batch.z[0])).float().mean()
        return {"critic_loss": value_loss, "foresight_loss": dynamics_loss, "falls": falls}

    def dynamics_loss(self, batch: Replayed, predicted: Tensor) -> Tensor:
        """Of predicting how the code changes by the next state and by the last, which shows what an action does."""
        changes = torch.cat([batch.b[1] - batch.b[0], batch.b[-1] - batch.b[0]], 1)
        changes = changes * (changes.square().mean(0) + 1e-8).rsqrt()
        is_read = 1 - torch.nn.functional.pad(self.code.is_limb, (0, self.code.size - len(self.code.is_limb)))
        return ((predicted - changes).square() * is_read.repeat(2)).mean()

    def step_actor(self, batch: Replayed, actor_input: Tensor, critic_input: Tensor) -> Metrics:
        settings, actor = self.settings.actor, self.networks["actor"]
        correction = self.run(actor.online, actor_input)
        values = self.critic_outputs(self.networks["critic"].frozen, critic_input, correction)[0].mean(0)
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
        estimates = self.run(network.online, estimator.reader(batch.first_obs, batch.z[0]))
        loss = (estimates - actor_input @ estimator.placement.T).square().mean()
        descend(loss, network)
        return estimator.filled(actor_input, estimates.detach()), loss

    def step_discriminator(self, batch: Replayed, clips: Clips) -> Metrics:
        """The least-squares loss takes the expert's scores to 1 and the robot's to -1, under steady prompts."""
        discriminator, z = self.networks["discriminator"], batch.z[0]
        expert = self.style.of_expert(z, clips, self.mirrors["extras.z"], self.rng).requires_grad_()
        expert_scores = self.run(discriminator.online, expert)[:, 0]
        own_scores = self.run(discriminator.online, self.style(batch.b[0], batch.b[1], z))[:, 0]
        weights = z[:, -1] / z[:, -1].sum().clamp(min=1)
        loss = 0.5 * (weights * ((expert_scores - 1).square() + (own_scores + 1).square())).sum()
        (slope,) = torch.autograd.grad(expert_scores.sum(), expert, create_graph=True)
        penalty = weights @ slope.square().sum(1)
        descend(loss + 0.5 * self.settings.discriminator.gp_coef * penalty, discriminator)
        return {"discriminator_loss": loss, "gradient_penalty": penalty}

    def step_gravity(self, batch: Replayed) -> Metrics:
        """Fits gravity compensation. The action that was taken counts as the one that holds the pose reached."""
        network, reached = self.networks["holding"], batch.b[1]
        needed = (batch.action - self.code.action(reached)) / CORRECTION_UNIT * self.code.is_limb
        # The absolute error, as a limb on its way to a new pose gives an outlier.
        loss = (network.online(reached[:, self.code.pose]) - needed).abs().mean()
        descend(loss, network)
        return {"holding_loss": loss}

    def critic_outputs(self, critic: Network, critic_input: Tensor, correction: Tensor) -> tuple[Tensor, Tensor]:
        """The value of each reward, and the predicted changes of the code."""
        outputs = self.run(critic, torch.cat([critic_input, correction], 1))
        return outputs[:, : len(REWARDS)], outputs[:, len(REWARDS) :]
