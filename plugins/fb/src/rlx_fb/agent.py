"""The update of FB (Touati and Ollivier, 2021; Touati, Rapin and Ollivier, 2023)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx.agent_tools import Groups, Metrics, Network, descend, detached, perturb
from rlx_fb import losses
from rlx_fb.base import FBBase
from rlx_fb.compiling import compiled
from rlx_fb.settings import FBSettings

Loss = tuple[Tensor, Metrics]
Critics = Sequence[tuple[str, float, Network]]
"""For each critic, the name of its metric, its weight and its network."""


@dataclass(frozen=True)
class Replayed:
    """A batch on the agent's device, with normalised observations."""

    obs: Groups
    action: Tensor
    next_obs: Groups
    continues: Tensor
    """0 after a termination, and otherwise 1, even after a time-out."""
    b: Tensor
    """B(s'), with its gradient. Goal tasks and the FB loss share this pass."""
    raw_b_inputs: Tensor
    """What B read, before it was normalised."""
    stored: Groups
    """What else the agent asked the buffer to keep."""


class FB(FBBase):
    """One policy for every task z, whose action value is F(s, a, z) . z."""

    Settings = FBSettings

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        batch = self.draw_replay(buffers["replay"])
        z = self.mix_tasks(batch)
        metrics = self.step_representation(batch, z, self.next_mean(batch, z))
        metrics |= self.step_actor(batch, z)
        self.move_targets()
        return metrics

    def draw_replay(self, replay: rlx.TransitionSource) -> Replayed:
        """Draws transitions, lets the normaliser absorb them, and only then normalises."""
        raw = replay.sample(self.settings.batch_size)
        obs, next_obs = self.model.tensors(raw.obs), self.model.tensors(raw.next_obs)
        self.normalizer.absorb(obs)
        self.normalizer.absorb(next_obs)
        raw_b_inputs = self.model.backward.inputs.join(next_obs)
        obs, next_obs = self.normalizer(obs), self.normalizer(next_obs)
        stored = {**raw.info, **raw.extras}
        if "physics" in stored:
            self.recent_states.push(self.model.tensor(stored.pop("physics")))
        continues = 1 - self.model.tensor(raw.terminated)
        with self.products():
            b = self.networks["backward"].online(next_obs)
        action = self.model.tensor(raw.action)
        return Replayed(obs, action, next_obs, continues, b, raw_b_inputs, self.model.tensors(stored))

    def mix_tasks(self, batch: Replayed, others: Sequence[tuple[float, Tensor]] = ()) -> Tensor:
        """A task for each row: a goal from the batch, one of `others` (share, candidates), or else uniform."""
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
            return self.networks["actor"].frozen(batch.next_obs, z).tanh()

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
        pessimism, discount = settings.forward.pessimism, settings.discount * batch.continues
        with self.products():
            f = forward.online(batch.obs, batch.action, z)
            target_f = forward.target(batch.next_obs, perturb(next_mean, noise), z)
            target_b = backward.target(batch.next_obs)
        off_diagonal, diagonal = losses.measure_loss(f, batch.b, target_f, target_b, discount, pessimism)
        ortho = losses.orthonormality_loss(batch.b)
        loss = off_diagonal + diagonal + settings.ortho_coef * ortho
        metrics = {"fb_off_diagonal": off_diagonal, "fb_diagonal": diagonal, "ortho_loss": ortho}
        if settings.q_coef > 0:
            reward = losses.implied_reward(batch.b.detach(), z)
            values, target_values = (f * z).sum(-1), (target_f * z).sum(-1)
            metrics["q_loss"] = losses.td_loss(values, reward, discount, target_values, pessimism)
            loss = loss + settings.q_coef * metrics["q_loss"]
        return loss, detached(metrics, fb_loss=loss, b_norm=batch.b.norm(dim=-1).mean(), z_norm=z.norm(dim=-1).mean())

    def step_actor(self, batch: Replayed, z: Tensor, critics: Critics = (), scale_critics: bool = True) -> Metrics:
        """Climbs F . z and the value of each of `critics`, with one sampled action."""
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
        task_values = self.objective.values(f, z, batch.b.detach(), batch.raw_b_inputs)
        q_fb = losses.pessimistic(task_values, settings.pessimism)
        scale = q_fb.detach().abs().mean()
        metrics = {"q_fb": q_fb.mean(), "action_size": action.abs().mean()}
        loss = -metrics["q_fb"]
        for (name, weight, _), members in zip(critics, values, strict=True):
            metrics[name] = losses.pessimistic(members, settings.pessimism).mean()
            loss = loss - weight * (scale if scale_critics else 1) * metrics[name]
        loss = self.objective.regularized(loss, scale, before_tanh)
        return loss, detached(metrics, actor_loss=loss)
