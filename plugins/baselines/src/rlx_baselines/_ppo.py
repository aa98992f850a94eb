"""Proximal policy optimisation (Schulman et al., 2017)."""

import math
from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import Tensor, nn

import rlx
from rlx_baselines import losses
from rlx_baselines._base import Baseline, Explorer, sizes
from rlx_baselines.settings import PPOSettings
from rlx_toolkit import Blueprint, Inputs, Layers, Metrics, Network, ObsNormalizer, clipped_loss, descend, to_tensor

_LEAST_SHARE = 0.02
"""Of the newest rollout in the running statistics."""


class ActorCritic(Network):
    """A Gaussian policy whose deviation is the same in every state, and a value. They share no weights."""

    def __init__(self, settings: PPOSettings, inputs: Inputs, actions: int) -> None:
        super().__init__(inputs)
        widths = [inputs.size, *[settings.width] * settings.layers]
        self.mean = Layers().perceptron(widths, actions, nn.Tanh())
        self.value = Layers().perceptron(widths, 1, nn.Tanh())
        self.std_change = nn.Parameter(torch.zeros(actions))
        self._first_log_std = math.log(settings.initial_std)

    def log_std(self) -> Tensor:
        return self._first_log_std + self.std_change

    def log_prob(self, x: Tensor, action: Tensor) -> Tensor:
        log_std = self.log_std()
        return losses.gaussian_log_prob((action - self.mean(x)) / log_std.exp(), log_std)


class PPO(Baseline):
    """One update is all the epochs on one rollout. The value is learned standardized, so rewards may have any scale."""

    Settings = PPOSettings
    settings: PPOSettings

    @classmethod
    def blueprints(cls, settings: PPOSettings, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        network = ActorCritic(settings, *sizes(settings, env))
        return {"actor_critic": Blueprint(network, settings.lr, weight_decay=0, max_grad_norm=settings.max_grad_norm)}

    @classmethod
    def storage(cls, settings: PPOSettings, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        extras = {"unclipped": rlx.Column(env.action_space.shape)}
        rollout = rlx.Storage(source=rlx.EpisodeSource, groups=groups, extras=extras, window=settings.rollout_steps)
        return {"rollout": rollout}

    def __init__(self, settings: PPOSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        self.trained = self.networks["actor_critic"]
        self.online, self.frozen = cast(ActorCritic, self.trained.online), cast(ActorCritic, self.trained.frozen)
        self.returns = ObsNormalizer({"return": 1}, True, self.device, context.group)
        self.rollouts = torch.zeros((), dtype=torch.int64)
        """How many are in the statistics. It is saved with the weights, for `train.init_from`."""

    def tensors(self) -> dict[str, Tensor]:
        return super().tensors() | {"returns": self.returns.tensors()["return"], "rollouts": self.rollouts}

    def explore(self, obs: rlx.Obs, explorer: Explorer) -> rlx.Decision:
        """The env gets the policy's sample clipped, and the update gets it whole."""
        action = explorer.sample(self.frozen.mean(self.features(self.flat(obs))), self.frozen.log_std())
        return rlx.Decision(action.clip(-1, 1), {"unclipped": action})

    def mean_action(self, x: Tensor) -> Tensor:
        return self.frozen.mean(x).clamp(-1, 1)

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        return int(buffers["rollout"].is_full())

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        rollout = buffers["rollout"].take()
        columns, rows = self.prepare(rollout), rollout.reward.size
        steps = []
        for _ in range(self.settings.epochs):
            order = torch.randperm(rows, generator=self.generator, device=self.device)
            parts = [column[order].tensor_split(math.ceil(rows / self.settings.batch_size)) for column in columns]
            steps += [self.step(*batch) for batch in zip(*parts, strict=True)]
        metrics = {name: torch.stack([step[name] for step in steps]).mean() for name in steps[0]}
        reward = to_tensor(rollout.reward, self.device).mean()
        return metrics | {"reward": reward, "std": self.frozen.log_std().exp().mean()}

    def prepare(self, rollout: rlx.Batch) -> tuple[Tensor, ...]:
        """The arguments of `step`, for every transition. Also moves the statistics."""
        flat = self.flat(rollout.obs)
        action = to_tensor(rollout.extras["unclipped"].reshape(-1, self.actions), self.device)
        # The rollout was collected with the old statistics, so they give its probabilities and values.
        x = self.features(flat)
        log_prob = self.frozen.log_prob(x, action)
        both = torch.stack([self.value(x), self.value(self.features(self.flat(rollout.next_obs)))])
        values, next_values = both.cpu().numpy().reshape(2, *rollout.reward.shape)
        estimates = losses.advantages(rollout, values, next_values, self.settings.discount, self.settings.trace_decay)
        advantage = to_tensor(estimates.ravel(), self.device)
        returns = {"return": to_tensor((estimates + values).reshape(-1, 1), self.device)}
        share = max(1 / int(self.rollouts.add_(1)), _LEAST_SHARE)
        self.normalizer.pool(flat, share)
        self.returns.pool(returns, share)
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        return self.features(flat), action, log_prob, advantage, self.returns(returns)["return"]

    def value(self, x: Tensor) -> Tensor:
        """In the units of the rewards, of shape (rows, 1)."""
        return self.returns.restore({"return": self.frozen.value(x)})["return"]

    def step(self, x: Tensor, action: Tensor, old_log_prob: Tensor, advantage: Tensor, target: Tensor) -> Metrics:
        settings = self.settings
        log_ratio = self.online.log_prob(x, action) - old_log_prob
        ratio = log_ratio.exp()
        policy_loss = clipped_loss(ratio, advantage, settings.clip)
        value_loss = nn.functional.mse_loss(self.online.value(x), target)
        loss = policy_loss + settings.value_coef * value_loss
        if settings.entropy_coef:
            # The entropy of a Gaussian is the sum of its log deviations, and a constant.
            loss = loss - settings.entropy_coef * self.online.log_std().sum()
        descend(loss, self.trained)
        kl = (ratio.detach() - 1 - log_ratio.detach()).mean()
        return {"policy_loss": policy_loss.detach(), "value_loss": value_loss.detach(), "kl": kl}
