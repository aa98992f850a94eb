"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

import rlx
from rlx_baselines import losses
from rlx_baselines._base import Baseline, Explorer, sizes
from rlx_baselines.settings import SACSettings
from rlx_protocols import SequenceSource
from rlx_toolkit import Blueprint, Inputs, Layers, Metrics, Network, descend, to_tensor

_LOG_STD_RANGE = (-20.0, 2.0)


class Policy(Network):
    """The mean and the log deviation of the action before tanh. It also holds the temperature."""

    def __init__(self, settings: SACSettings, inputs: Inputs, actions: int) -> None:
        super().__init__(inputs)
        widths = [inputs.size, *[settings.width] * settings.layers]
        self.net = Layers().perceptron(widths, 2 * actions, nn.ReLU(inplace=True))
        self.temperature_change = nn.Parameter(torch.zeros(()))
        self._first_log_temperature = math.log(settings.initial_temperature)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.net(x).chunk(2, -1)
        return mean, log_std.clamp(*_LOG_STD_RANGE)

    def log_temperature(self) -> Tensor:
        return self._first_log_temperature + self.temperature_change


class Critics(Network):
    """Two action values, of shape (2, rows)."""

    def __init__(self, settings: SACSettings, inputs: Inputs, actions: int) -> None:
        super().__init__(inputs)
        widths = [inputs.size + actions, *[settings.width] * settings.layers]
        norm = [nn.LayerNorm(settings.width, elementwise_affine=False)] if settings.layer_norm else []
        self.net = Layers(members=2).perceptron(widths, 1, *norm, nn.ReLU(inplace=True))

    def forward(self, x: Tensor, action: Tensor) -> Tensor:
        return self.net(torch.cat([x, action], -1)).squeeze(-1)


@dataclass(frozen=True)
class Replayed:
    """A batch on the agent's device, with normalised observations."""

    x: Tensor
    action: Tensor
    reward: Tensor
    next_x: Tensor
    discount: Tensor
    """The weight of the value at `next_x`: 0 after a termination, but not after a time-out."""


class SAC(Baseline):
    """Maximises the return plus the policy's entropy, at a temperature that keeps that entropy at its target."""

    Settings = SACSettings
    settings: SACSettings

    @classmethod
    def blueprints(cls, settings: SACSettings, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        inputs, actions = sizes(settings, env)
        return {
            "actor": Blueprint(Policy(settings, inputs, actions), settings.lr, weight_decay=0),
            "critics": Blueprint(Critics(settings, inputs, actions), settings.lr, weight_decay=0, tau=settings.tau),
        }

    @classmethod
    def storage(cls, settings: SACSettings, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        source = SequenceSource if settings.return_steps > 1 else rlx.TransitionSource
        return {"replay": rlx.Storage(source=source, groups=groups, window=settings.return_steps)}

    def explore(self, obs: rlx.Obs, explorer: Explorer) -> rlx.Decision:
        if explorer.transitions < self.settings.warmup_steps:
            return rlx.Decision(2 * explorer.random.random(explorer.shape, np.float32) - 1)
        return rlx.Decision(np.tanh(explorer.sample(*self.networks["actor"].frozen(self.features(self.flat(obs))))))

    def mean_action(self, x: Tensor) -> Tensor:
        return self.networks["actor"].frozen(x)[0].tanh()

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        if transitions < self.settings.warmup_steps:
            return 0
        rate = self.settings.updates_per_step
        return int(rate * transitions) - int(rate * (transitions - self.env.num_envs))

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        batch = self.draw(buffers["replay"])
        metrics = self.step_critics(batch)
        if self.updates % self.settings.actor_every == 0:
            metrics |= self.step_actor(batch.x)
        self.move_targets()
        self.updates += 1
        return metrics

    def draw(self, replay: Any) -> Replayed:
        settings, names = self.settings, self.inputs.names
        if settings.return_steps == 1:
            batch = replay.sample(settings.batch_size)
            obs, action, next_obs = batch.obs, batch.action, batch.next_obs
            reward, discount = batch.reward, settings.discount * ~batch.terminated
        else:
            rows = replay.sample_sequences(settings.batch_size, settings.return_steps)
            obs, next_obs = ({name: replay.read(f"obs.{name}", rows[end]) for name in names} for end in (0, -1))
            action = replay.read("action", rows[0])
            rewards, terminated = replay.read("reward", rows[:-1]), replay.read("terminated", rows[:-1])
            reward, discount = losses.multistep_return(rewards, terminated, rows[1:] != rows[:-1], settings.discount)
        flat = self.flat(obs)
        self.normalizer.absorb(flat)
        return Replayed(
            x=self.features(flat),
            action=to_tensor(action.reshape(-1, self.actions), self.device),
            reward=to_tensor(reward, self.device),
            next_x=self.features(self.flat(next_obs)),
            discount=to_tensor(discount, self.device),
        )

    def sample(self, policy: Policy, x: Tensor) -> tuple[Tensor, Tensor]:
        """An action for each row, and its log density."""
        mean, log_std = policy(x)
        return losses.squashed_sample(mean, log_std, mean.new_empty(mean.shape).normal_(generator=self.generator))

    def step_critics(self, batch: Replayed) -> Metrics:
        policy, critics = cast(Policy, self.networks["actor"].frozen), self.networks["critics"]
        next_action, log_prob = self.sample(policy, batch.next_x)
        temperature = policy.log_temperature().exp()
        next_values = critics.target(batch.next_x, next_action)
        target = losses.soft_target(batch.reward, batch.discount, next_values, log_prob, temperature)
        loss = (critics.online(batch.x, batch.action) - target).square().mean()
        descend(loss, critics)
        return {"critic_loss": loss, "value": target.mean(), "temperature": temperature}

    def step_actor(self, x: Tensor) -> Metrics:
        policy = cast(Policy, self.networks["actor"].online)
        action, log_prob = self.sample(policy, x)
        values, target_entropy = self.networks["critics"].frozen(x, action), self.settings.target_entropy * self.actions
        loss = losses.soft_policy_loss(values, log_prob, policy.log_temperature(), target_entropy)
        descend(loss, self.networks["actor"])
        return {"entropy": -log_prob.detach().mean()}
