"""FB on data from a policy that seeks novelty, as in ExORL (Yarats et al., 2022).

Novelty is that of random network distillation (Burda et al., 2018): a predictor's error about a fixed random network.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx.agent_tools import Blueprint, Groups, Inputs, Layers, Metrics, Network, descend, detached, perturb
from rlx_fb.actors import Explorer
from rlx_fb.agent import FB
from rlx_fb.settings import FBRNDSettings

_CODE_SIZE = 32
_LARGEST_INPUT = 5.0
_LARGEST_REWARD = 10.0
_ACTION_PENALTY = 1e-4
"""Keeps the seeker's tanh from saturating."""


class Perceptron(Network):
    """Reads the observation, followed by `extra` more numbers."""

    def __init__(self, inputs: Inputs, extra: int, width: int, outputs: int) -> None:
        super().__init__(inputs)
        self.net = Layers().mlp(inputs.size + extra, width, 2, outputs)

    def forward(self, *parts: Tensor) -> Tensor:
        return self.net(torch.cat(parts, -1))


class FBRND(FB):
    """FB's update is unchanged. A second policy, the seeker, learns by DDPG to find novel states for it."""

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
        window = settings.novelty.return_steps
        return {"replay": replace(replay, source=rlx.SequenceSource, window=window, reads_tensors=False)}

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return _Explorer(self)

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        metrics = self.step_seeker(buffers["replay"]) if self.seeker_share() else {}
        return metrics if self._is_gathering() else metrics | super().learn(buffers)

    def seeker_share(self) -> float:
        """The share of the environments that the seeker drives now."""
        return 1.0 if self._is_gathering() else self.settings.novelty.share

    def seeker_action(self, obs: rlx.Obs) -> Tensor:
        """The seeker's mean action for raw observations."""
        names = self.networks["seeker"].frozen.inputs.names
        return self.networks["seeker"].frozen(self._features(self.model.tensors({n: obs[n] for n in names}))).tanh()

    def step_seeker(self, replay: rlx.SequenceSource) -> Metrics:
        settings, seeker, critic = self.settings.novelty, self.networks["seeker"], self.networks["seeker_critic"]
        rows = replay.sample_sequences(self.settings.batch_size, settings.return_steps)
        obs = self.model.tensors({name: replay.read(f"obs.{name}", rows) for name in self.normalizer.tensors()})
        if self._is_gathering():
            self.normalizer.absorb({name: steps[0] for name, steps in obs.items()})
        x, action = self._features(obs), self.model.tensor(replay.read("action", rows[0]))
        # An index repeats once its episode or the data has ended.
        is_step = rows[1:] != rows[:-1]
        ended = (replay.read("terminated", rows[:-1]) & is_step).any(0)
        reach = self.model.tensor(settings.discount ** is_step.sum(0))

        errors = self.prediction_errors(x[1:].mean(0))
        descend(errors.mean(), self.networks["predictor"])
        reward = (errors.detach() / errors.detach().mean().clamp(min=1e-12)).clamp(max=_LARGEST_REWARD)
        next_values = critic.target(x[-1], perturb(seeker.frozen(x[-1]).tanh(), self.noise_like(action))).squeeze(-1)
        target = (1 - reach) * reward + reach * self.model.tensor(~ended) * next_values
        critic_loss = (critic.online(x[0], action).squeeze(-1) - target).square().mean()
        descend(critic_loss, critic)

        before_tanh = seeker.online(x[0])
        value = critic.frozen(x[0], perturb(before_tanh.tanh(), self.noise_like(action))).mean()
        descend(_ACTION_PENALTY * before_tanh.square().mean() - value, seeker)
        critic.move_target()
        return detached({}, novelty=errors.mean(), seeker_critic_loss=critic_loss, q_seeker=value)

    def prediction_errors(self, x: Tensor) -> Tensor:
        """The novelty of each row of normalised observations."""
        x = x.clamp(-_LARGEST_INPUT, _LARGEST_INPUT)
        return (self.networks["predictor"].online(x) - self.networks["random"].frozen(x)).square().mean(-1)

    def move_targets(self) -> None:
        # The seeker's critic moves its own.
        for name in ("forward", "backward"):
            self.networks[name].move_target()

    def _is_gathering(self) -> bool:
        return self._updates < self.length(self.settings.novelty.gather_updates)

    def _features(self, obs: Groups) -> Tensor:
        return self.networks["seeker"].frozen.inputs.join(self.normalizer(obs))


class _Explorer(Explorer):
    """The seeker drives the first environments, and FB's own policies the rest."""

    def __init__(self, agent: FBRND) -> None:
        super().__init__(agent.settings, agent.model, agent.recent_z, agent.env, agent.explorer_seed)
        self._agent = agent

    def mean_action(self, obs: rlx.Obs) -> Tensor:
        action = super().mean_action(obs)
        if driven := int(np.ceil(self._agent.seeker_share() * len(action))):
            action[:driven] = self._agent.seeker_action(obs)[:driven]
        return action
