"""The update of FB-CPR (Tirinzoni et al., 2025)."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

import rlx
from rlx_fb import FB, Replayed, compiled, losses
from rlx_fb_cpr._discriminator import Discriminator
from rlx_fb_cpr._explorer import TrackingExplorer
from rlx_fb_cpr.settings import CriticSettings, FBCPRSettings
from rlx_protocols import WindowSource
from rlx_toolkit import Blueprint, Groups, Inputs, Metrics, descend, detached, perturb, to_sphere, to_tensors

_LARGEST_LOGIT = math.log((1 - 1e-7) / 1e-7)


class FBCPR(FB):
    """FB whose policy is also rewarded for looking like the demonstrations of its task.

    `learn` calls one method for each step of the update, and a variant overrides those that it changes.
    """

    Settings = FBCPRSettings
    settings: FBCPRSettings

    def __init__(self, settings: FBCPRSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        self._masks = {name: mask.to(self.device) for name, mask in _masks(settings, env).items()}

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        batch = self.draw_replay(buffers["replay"])
        expert = cache(partial(self.draw_expert, buffers["expert"]))
        metrics = self.step_discriminator(batch, *expert()) if self.is_due("discriminator") else {}
        z = batch.stored["z"] if self.settings.practice else self.relabel(batch, expert()[1])
        next_mean = self.next_mean(batch, z)
        metrics |= self.step_representation(batch, z, next_mean)
        metrics |= self.step_critics(batch, z, next_mean)
        critics = [(f"q_{name}", weight, self.networks[name].frozen) for name, weight in self.critic_weights().items()]
        metrics |= self.step_actor(batch, z, critics, self.settings.scale_reg)
        self.move_targets()
        return metrics

    def draw_expert(self, expert: WindowSource) -> tuple[Groups, Tensor]:
        """Expert frames, each with the code of its window: the mean of B over the window's next frames."""
        length = self.settings.expert_window
        frames = to_tensors(expert.sample_windows(self.settings.batch_size // length, length), self.device)
        frames = self.model.actor.normalized(frames) if self.settings.practice else self.normalizer(frames)
        with self.products():
            codes = self.networks["backward"].frozen({name: x[:, 1:] for name, x in frames.items()})
        z = to_sphere(codes.mean(1)) if self.settings.normalize_z else codes.mean(1)
        return {name: x[:, :-1].flatten(0, 1) for name, x in frames.items()}, z.repeat_interleave(length, dim=0)

    def pair(self, obs: Groups, z: Tensor) -> Tensor:
        """The discriminator's input: z and the observation, with zeros for what the demonstrations do not record."""
        masked = {name: obs[name] * mask for name, mask in self._masks.items()}
        return torch.cat([z, self.networks["discriminator"].frozen.inputs.join({**obs, **masked})], dim=-1)

    def step_discriminator(self, batch: Replayed, expert_obs: Groups, expert_z: Tensor) -> Metrics:
        """One gradient step on `discriminator_loss`."""
        share = torch.rand(len(expert_z), 1, generator=self.generator, device=self.device)
        loss, metrics = self.discriminator_loss(batch, expert_obs, expert_z, share)
        descend(loss, self.networks["discriminator"])
        return metrics

    @compiled
    def discriminator_loss(
        self, batch: Replayed, expert_obs: Groups, expert_z: Tensor, share: Tensor
    ) -> tuple[Tensor, Metrics]:
        """Cross-entropy, and a gradient penalty (Gulrajani et al., 2017) `share` of the way from replay to expert.

        The replayed rows carry the task that they were collected with, not a relabelled one.
        """
        discriminator: Any = self.networks["discriminator"].online
        gp_coef = self.settings.discriminator.gp_coef
        real, replayed = self.pair(expert_obs, expert_z), self.pair(batch.obs, batch.stored["z"])
        with self.products():
            expert_logits, replay_logits = discriminator(torch.cat([real, replayed])).chunk(2)
            loss = softplus(-expert_logits).mean() + softplus(replay_logits).mean()
            metrics = {"discriminator_loss": loss}
            if gp_coef:
                slope = discriminator.input_gradient(replayed.lerp(real, share))
                metrics["gradient_penalty"] = (slope.norm(dim=-1) - 1).square().mean()
                loss = loss + gp_coef * metrics["gradient_penalty"]
        return loss, detached(metrics)

    def relabel(self, batch: Replayed, expert_z: Tensor) -> Tensor:
        """The task that each row is trained on: a newly mixed one, or the one that it was collected with."""
        mixed = self.mix_tasks(batch, [(self.settings.p_expert, expert_z)])
        return self.relabelled(batch, mixed, self.settings.p_relabel)

    @compiled
    def discriminator_reward(self, batch: Replayed, z: Tensor) -> Tensor:
        """log D - log(1 - D) for each row, with D kept 1e-7 away from 0 and 1."""
        with self.products():
            return self.networks["discriminator"].frozen(self.pair(batch.obs, z)).clamp(-_LARGEST_LOGIT, _LARGEST_LOGIT)

    def step_critics(self, batch: Replayed, z: Tensor, next_mean: Tensor) -> Metrics:
        """Steps each critic that is due, on its own reward."""
        if not self.is_due("critic"):
            return {}
        return self.step_critic("critic", batch, z, next_mean, self.discriminator_reward(batch, z))

    def critic_weights(self) -> dict[str, float]:
        """The weight of each critic's value in the actor's objective, by the name of its network."""
        return {"critic": self.settings.reg_coef}

    def step_critic(self, name: str, batch: Replayed, z: Tensor, next_mean: Tensor, reward: Tensor) -> Metrics:
        """One temporal-difference step of the critic whose network and settings are called `name`.

        `reward` is of each step of the batch, or else of its first, which then stands for all.
        """
        loss, metrics = self.critic_loss(name, batch, z, next_mean, self.draw_noise(batch), reward)
        descend(loss, self.networks[name])
        return {f"{name}_{key}": value for key, value in metrics.items()}

    @compiled
    def critic_loss(
        self, name: str, batch: Replayed, z: Tensor, next_mean: Tensor, noise: Tensor, reward: Tensor
    ) -> tuple[Tensor, Metrics]:
        critic, settings = self.networks[name], getattr(self.settings, name)
        with self.products():
            values = critic.online(batch.obs, batch.action, z).squeeze(-1)
            target_values = critic.target(batch.next_obs, perturb(next_mean, noise), batch.next_z(z)).squeeze(-1)
        weights, discount = batch.steps.weights(_discount(name, self.settings))
        loss = losses.td_loss(values, (weights * reward).sum(0), discount, target_values, settings.pessimism)
        return loss, detached({}, loss=loss, reward=reward.mean(), uncertainty=losses.uncertainty(target_values).mean())

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        tracks = self.settings.expert_rollout_share > 0
        return TrackingExplorer(self, buffers["expert"]) if tracks else super().explorer(buffers)

    @classmethod
    def critic_blueprint(cls, name: str, settings: FBCPRSettings, env: rlx.EnvSpec) -> Blueprint:
        """A critic whose `CriticSettings` are called `name`."""
        critic: CriticSettings = getattr(settings, name)
        network = cls.forward_map(name, settings, env, 1, _discount(name, settings))
        return Blueprint(network, critic.lr, settings.weight_decay, tau=critic.tau)

    @classmethod
    def blueprints(cls, settings: FBCPRSettings, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        own = settings.discriminator
        discriminator = Discriminator(own, cls.network_inputs("discriminator", settings, env), settings.z_dim)
        return super().blueprints(settings, env) | {
            "discriminator": Blueprint(discriminator, own.lr, own.weight_decay),
            "critic": cls.critic_blueprint("critic", settings, env),
        }

    @classmethod
    def storage(cls, settings: FBCPRSettings, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        buffers, expert_groups = super().storage(settings, env, groups), _expert_groups(settings, env)
        if settings.practice:
            expert = buffers["expert"]
            expert_groups = tuple(dict.fromkeys([*expert.groups, *expert_groups]))
            return buffers | {"expert": replace(expert, groups=expert_groups, window=settings.expert_window)}
        window = max(settings.expert_window, settings.expert_rollout_steps if settings.expert_rollout_share else 1)
        return {
            "replay": replace(buffers["replay"], extras={"z": rlx.Column((settings.z_dim,))}),
            "expert": rlx.Storage(source=WindowSource, groups=expert_groups, window=window, reads_tensors=True),
        }


def _masks(settings: FBCPRSettings, env: rlx.EnvSpec) -> dict[str, Tensor]:
    own, masks = settings.discriminator, {}
    read = Inputs.of(env, own.inputs, "agent.discriminator.inputs").names
    for name, columns in (env.unrecorded if own.ignored is None else own.ignored).items():
        if name in read:
            masks[name] = torch.ones(env.groups[name].shape)
            if settings.practice or max(columns, default=0) >= len(masks[name]):
                raise rlx.InputError(f"agent.discriminator.ignored.{name}: it does not read these columns")
            masks[name][list(columns)] = 0
    return masks


def _discount(critic: str, settings: FBCPRSettings) -> float:
    own: float | None = getattr(settings, critic).discount
    return settings.discount if own is None else own


def _expert_groups(settings: FBCPRSettings, env: rlx.EnvSpec) -> tuple[str, ...]:
    """The groups that B and D read, which the demonstrations must hold."""
    if not env.demonstration_groups:
        raise rlx.InputError("agent: FB-CPR learns from demonstrations, and the env has none; agent.type=fb needs none")
    groups: tuple[str, ...] = ()
    for key in ("backward", "discriminator"):
        groups += Inputs.of(env, getattr(settings, key).inputs, f"agent.{key}.inputs").names
        if missing := [name for name in groups if name not in env.demonstration_groups]:
            known = ", ".join(env.demonstration_groups)
            raise rlx.InputError(f"agent.{key}.inputs: the demonstrations have no group {missing[0]!r}, only {known}")
    return tuple(dict.fromkeys(groups))
