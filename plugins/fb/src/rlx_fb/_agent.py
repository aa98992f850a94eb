"""The update of FB (Touati and Ollivier, 2021; Touati, Rapin and Ollivier, 2023)."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx_fb import losses
from rlx_fb._base import FBBase
from rlx_fb._batches import Replayed
from rlx_fb._compiling import compiled, require_compiler
from rlx_fb.settings import FBSettings
from rlx_toolkit import Metrics, Network, descend, detached, perturb

Loss = tuple[Tensor, Metrics]
Critics = Sequence[tuple[str, float, Network]]
"""For each critic, the name of its metric, its weight and its network."""


class FB(FBBase):
    """One policy for every task z, whose action value is F(s, a, z) . z."""

    Settings = FBSettings

    def __init__(self, settings: FBSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        # A stored run that is only opened has no budget, and needs no compiler.
        if settings.compile and context.budget != rlx.Budget():
            require_compiler(self.device)

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        batch = self.draw_replay(buffers["replay"])
        z = self.mix_tasks(batch)
        metrics = self.step_representation(batch, z, self.next_mean(batch, z))
        metrics |= self.step_actor(batch, z)
        self.move_targets()
        return metrics

    def is_due(self, name: str) -> bool:
        """Whether the network whose settings are called `name` learns in this update."""
        return self.updates % getattr(self.settings, name).every == 0

    def mix_tasks(self, batch: Replayed, others: Sequence[tuple[float, Tensor]] = ()) -> Tensor:
        """A task for each row: a goal from the batch, one of `others` (share, candidates), or else uniform."""
        if self.settings.practice:
            return batch.stored["z"]
        rows = len(batch.action)
        z = self.model.uniform_z(rows, self.generator)
        choice = torch.rand(rows, 1, generator=self.generator, device=self.device)
        for share, candidates in [(self.settings.p_goal, self.model.project(batch.b.detach())), *others]:
            shuffled = candidates[torch.randperm(rows, generator=self.generator, device=self.device)]
            z = torch.where((choice >= 0) & (choice < share), shuffled, z)
            choice = choice - share
        self.recent_z.push(z)
        return z

    def relabelled(self, batch: Replayed, z: Tensor, share: float) -> Tensor:
        """`z` for this share of the rows, and for the rest the task that they were collected with."""
        draws = torch.rand(len(z), 1, generator=self.generator, device=self.device)
        return torch.where(draws < share, z, batch.stored["z"])

    @compiled
    def next_mean(self, batch: Replayed, z: Tensor) -> Tensor:
        """The mean action at s'. All targets share it, and each adds noise of its own."""
        with self.products():
            return self.networks["actor"].frozen(batch.next_obs, batch.next_z(z)).tanh()

    def draw_noise(self, batch: Replayed) -> Tensor:
        """Clipped noise for one action a row."""
        return self.noise_like(batch.action)

    def noise_like(self, action: Tensor) -> Tensor:
        actor = self.settings.actor
        noise = torch.empty_like(action).normal_(std=actor.std, generator=self.generator)
        return noise.clamp_(-actor.noise_clip, actor.noise_clip)

    def step_representation(self, batch: Replayed, z: Tensor, next_mean: Tensor) -> Metrics:
        """Steps F and B together."""
        loss, metrics = self.representation_loss(batch, z, next_mean, self.draw_noise(batch))
        descend(loss, self.networks["forward"], self.networks["backward"])
        return metrics

    @compiled
    def representation_loss(self, batch: Replayed, z: Tensor, next_mean: Tensor, noise: Tensor) -> Loss:
        settings, forward, backward = self.settings, self.networks["forward"], self.networks["backward"]
        pessimism, steps, next_z = settings.forward.pessimism, batch.steps, batch.next_z(z)
        weights, discount = steps.weights(settings.discount, ends_at_fall=True)
        with self.products():
            f = forward.online(batch.obs, batch.action, z)
            target_f = forward.target(batch.next_obs, perturb(next_mean, noise), next_z)
            target_b = backward.target(batch.b_obs)
        later_b = (weights[1:, :, None] * steps.b[1:]).sum(0) if len(weights) > 1 else None
        off_diagonal, diagonal = losses.measure_loss(f, batch.b, target_f, target_b, discount, pessimism, later_b)
        ortho = losses.orthonormality_loss(batch.b)
        loss = off_diagonal + diagonal + settings.ortho_coef * ortho
        metrics = {"fb_off_diagonal": off_diagonal, "fb_diagonal": diagonal, "ortho_loss": ortho}
        if settings.q_coef > 0:
            reward = (weights * self.task_rewards(batch, z)).sum(0)
            values, target_values = (f * z).sum(-1), (target_f * next_z).sum(-1)
            metrics["q_loss"] = losses.td_loss(values, reward, discount, target_values, pessimism)
            loss = loss + settings.q_coef * metrics["q_loss"]
        return loss, detached(metrics, fb_loss=loss, b_norm=batch.b.norm(dim=-1).mean(), z_norm=z.norm(dim=-1).mean())

    def task_rewards(self, batch: Replayed, z: Tensor) -> Tensor:
        """Of shape (steps, rows): the reward that each row's task stands for."""
        b = batch.steps.b.detach()
        tasks = z.expand_as(b) if batch.steps.z is None else batch.steps.z[:-1]
        if self.settings.forward.value_head:
            return (b * tasks).sum(-1)
        return losses.implied_reward(b.flatten(0, 1), tasks.flatten(0, 1)).view(len(b), -1)

    def step_actor(self, batch: Replayed, z: Tensor, critics: Critics = (), scale_critics: bool = True) -> Metrics:
        """Maximises F . z and the value of each of `critics`, with one sampled action."""
        if not self.is_due("actor"):
            return {}
        loss, metrics = self.actor_loss(batch, z, self.draw_noise(batch), critics, scale_critics)
        descend(loss, self.networks["actor"])
        return metrics

    @compiled
    def actor_loss(self, batch: Replayed, z: Tensor, noise: Tensor, critics: Critics, scale_critics: bool) -> Loss:
        settings = self.settings.actor
        with self.products():
            before_tanh = self.networks["actor"].online(batch.obs, z)
            action = perturb(before_tanh.tanh(), noise)
            f = self.networks["forward"].frozen(batch.obs, action, z)
            values = [critic(batch.obs, action, z).squeeze(-1) for _, _, critic in critics]
        if settings.compare_decoded:
            decoder = losses.decoder(batch.b.detach(), batch.raw_b_inputs)
            f, z = f @ decoder, z @ decoder
        task_values = losses.task_values(f, z, settings.overshoot_penalty, self.settings.discount)
        q_fb = losses.pessimistic(task_values, settings.pessimism)
        scale = q_fb.detach().abs().mean()
        metrics = {"q_fb": q_fb.mean(), "action_size": action.abs().mean()}
        loss = -metrics["q_fb"]
        for (name, weight, _), members in zip(critics, values, strict=True):
            metrics[name] = losses.pessimistic(members, settings.pessimism).mean()
            loss = loss - weight * (scale if scale_critics else 1) * metrics[name]
        if settings.action_penalty:
            loss = loss + settings.action_penalty * scale * before_tanh.square().mean()
        return loss, detached(metrics, actor_loss=loss)
