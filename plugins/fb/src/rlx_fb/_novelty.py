"""FB on data from a policy that seeks novelty, as in ExORL (Yarats et al., 2022).

Novelty is that of random network distillation (Burda et al., 2018): a predictor's error about a fixed random network.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx_fb._agent import FB
from rlx_fb._explorer import Explorer
from rlx_fb.settings import FBRNDSettings
from rlx_protocols import SequenceSource
from rlx_toolkit import Blueprint, Inputs, Layers, Metrics, Network, Sequences, descend, detached, perturb, to_tensor

_CODE_SIZE = 32
_LARGEST_INPUT, _LARGEST_REWARD = 5.0, 10.0
_ACTION_PENALTY = 1e-4
"""Keeps the exploration policy's tanh from saturating."""


class Perceptron(Network):
    """Reads the observation, followed by `extra` more numbers."""

    def __init__(self, inputs: Inputs, extra: int, width: int, outputs: int) -> None:
        super().__init__(inputs)
        self.net = Layers().mlp(inputs.size + extra, width, 2, outputs)

    def forward(self, *parts: Tensor) -> Tensor:
        return self.net(torch.cat(parts, -1))


class FBRND(FB):
    """FB's update is unchanged. An exploration policy, the network `seeker`, learns by DDPG to find novel states."""

    Settings = FBRNDSettings
    settings: FBRNDSettings

    @classmethod
    def blueprints(cls, settings: Any, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        novelty, (actions,) = settings.novelty, env.action_space.shape
        inputs = Inputs.of(env, novelty.inputs, "agent.novelty.inputs")
        return super().blueprints(settings, env) | {
            "random": Blueprint(Perceptron(inputs, 0, novelty.width, _CODE_SIZE), 0, 0),
            "predictor": Blueprint(Perceptron(inputs, 0, novelty.width, _CODE_SIZE), novelty.predictor_lr, 0),
            "seeker": Blueprint(Perceptron(inputs, 0, novelty.width, actions), novelty.lr, 0),
            "seeker_critic": Blueprint(Perceptron(inputs, actions, novelty.width, 1), novelty.lr, 0, tau=novelty.tau),
        }

    @classmethod
    def storage(cls, settings: Any, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        replay = super().storage(settings, env, groups)["replay"]
        window = max(replay.window, settings.novelty.return_steps)
        return {"replay": replace(replay, source=SequenceSource, window=window, reads_tensors=False)}

    def __init__(self, settings: FBRNDSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        self.gather_updates = self.schedule_length(settings.novelty.gather_updates)

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return _Explorer(self)

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        metrics = self.step_exploration(buffers["replay"]) if self.exploration_share() else {}
        return metrics if self.updates < self.gather_updates else metrics | super().learn(buffers)

    def exploration_share(self) -> float:
        """The share of the environments that the exploration policy drives now."""
        return 1.0 if self.updates < self.gather_updates else self.settings.novelty.share

    def step_exploration(self, replay: SequenceSource) -> Metrics:
        """Steps the predictor of novelty, the exploration policy and its critic."""
        settings, policy, critic = self.settings.novelty, self.networks["seeker"], self.networks["seeker_critic"]
        drawn = Sequences(replay, self.settings.batch_size, settings.return_steps, self.device)
        obs = drawn.obs(self.normalizer.tensors(), drawn.states)
        if self.updates < self.gather_updates:
            self.normalizer.absorb({name: steps[0] for name, steps in obs.items()})
        x, action = policy.frozen.inputs.join(self.normalizer(obs)), drawn.read("action", drawn.states[0])
        continues = 1 - drawn.read("terminated", drawn.transitions[-1])
        discount = to_tensor(settings.discount ** drawn.exists.sum(0), self.device)

        errors = self.prediction_errors(x[1:].mean(0))
        descend(errors.mean(), self.networks["predictor"])
        reward = (errors.detach() / errors.detach().mean().clamp(min=1e-12)).clamp(max=_LARGEST_REWARD)
        next_values = critic.target(x[-1], perturb(policy.frozen(x[-1]).tanh(), self.noise_like(action))).squeeze(-1)
        target = (1 - discount) * reward + discount * continues * next_values
        critic_loss = (critic.online(x[0], action).squeeze(-1) - target).square().mean()
        descend(critic_loss, critic)

        before_tanh = policy.online(x[0])
        value = critic.frozen(x[0], perturb(before_tanh.tanh(), self.noise_like(action))).mean()
        descend(_ACTION_PENALTY * before_tanh.square().mean() - value, policy)
        critic.move_target()
        return detached({}, novelty=errors.mean(), seeker_critic_loss=critic_loss, q_seeker=value)

    def prediction_errors(self, x: Tensor) -> Tensor:
        """The novelty of each row of normalised observations."""
        x = x.clamp(-_LARGEST_INPUT, _LARGEST_INPUT)
        return (self.networks["predictor"].online(x) - self.networks["random"].frozen(x)).square().mean(-1)

    def move_targets(self) -> None:
        # The exploration critic's target moves in `step_exploration`.
        for name in ("forward", "backward"):
            self.networks[name].move_target()


class _Explorer(Explorer):
    """The exploration policy drives the first environments, and FB's own policies the rest."""

    def __init__(self, agent: FBRND) -> None:
        super().__init__(agent.settings, agent.model, agent.recent_z, agent.env, agent.explorer_seed)
        self._agent = agent

    def mean_action(self, obs: rlx.Obs) -> Tensor:
        action, policy = super().mean_action(obs), self._agent.networks["seeker"].frozen
        if driven := math.ceil(self._agent.exploration_share() * len(action)):
            x = policy.inputs.join(self._agent.normalizer(self.model.select(obs, policy.inputs.names)))
            action[:driven] = policy(x).tanh()[:driven]
        return action
