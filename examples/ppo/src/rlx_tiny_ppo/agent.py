from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx_tiny_ppo.actor import PpoActor
from rlx_tiny_ppo.networks import Networks
from rlx_tiny_ppo.settings import PpoSettings
from rlx_toolkit import torch_tools


class PpoAgent(rlx.Agent):
    """Proximal policy optimisation (Schulman et al., 2017)."""

    Settings = PpoSettings

    @classmethod
    def plan(cls, settings: PpoSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        if "state" not in env.groups or len(env.groups["state"].shape) != 1 or len(env.action_space.shape) != 1:
            raise rlx.InputError("the env's actions and its observation group `state` must be vectors")
        rollout = rlx.Storage(
            source=rlx.EpisodeSource,
            groups=("state",),
            extras={"unclipped": rlx.Column(env.action_space.shape)},
            window=settings.rollout_steps,
        )
        return rlx.AgentSpec(buffers={"rollout": rollout})

    def __init__(self, settings: PpoSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        self.settings, self.context = settings, context
        with torch_tools.seeded(context.seed):
            self.networks = Networks(env, settings.width).to(torch_tools.resolve_device(context.device))
        torch_tools.share_weights(self.networks.parameters(), context.group)
        self.optimizer = torch.optim.Adam(self.networks.parameters(), settings.lr)
        self.rng = np.random.default_rng(context.seed)

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return PpoActor(self.networks, self.context.seed, explores=True)

    def actor(self, num_envs: int) -> rlx.Actor:
        return PpoActor(self.networks, self.context.seed, explores=False)

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        return int(buffers["rollout"].is_full())

    def update(self, buffers: Mapping[str, Any]) -> Mapping[str, float]:
        settings, networks = self.settings, self.networks
        rollout = buffers["rollout"].take()  # leading axes: (environments, steps)
        state, action = networks.tensor(rollout.obs["state"]), networks.tensor(rollout.extras["unclipped"])
        with torch.no_grad():
            old_log_prob = networks.policy(state).log_prob(action).sum(-1)
            advantage = self.advantages(rollout)
            target = networks.value(state) + advantage
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        columns = [column.flatten(0, 1) for column in (state, action, old_log_prob, advantage, target)]

        for _ in range(settings.epochs):
            for rows in torch.from_numpy(self.rng.permutation(rollout.reward.size)).split(settings.batch_size):
                state, action, old_log_prob, advantage, target = (column[rows] for column in columns)
                ratio = (networks.policy(state).log_prob(action).sum(-1) - old_log_prob).exp()
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                policy_loss = -torch.minimum(ratio * advantage, clipped * advantage).mean()
                value_loss = (networks.value(state) - target).square().mean()
                self.optimizer.zero_grad()
                (policy_loss + value_loss).backward()
                torch_tools.average_gradients(networks.parameters(), self.context.group)
                self.optimizer.step()
        return {"reward": float(rollout.reward.mean()), "value_loss": value_loss.item()}

    def advantages(self, rollout: rlx.Batch) -> Tensor:
        """Generalised advantage estimates. A time limit ends the sum, but only a termination ends the future."""
        discount, value, tensor = self.settings.discount, self.networks.value, self.networks.tensor
        reward = (1 - discount) * tensor(rollout.reward)  # so that a value is about as large as one reward
        future = tensor(~rollout.terminated) * value(tensor(rollout.next_obs["state"]))
        advantage = reward + discount * future - value(tensor(rollout.obs["state"]))
        carried = discount * self.settings.trace_decay * tensor(~(rollout.terminated | rollout.truncated))
        for step in reversed(range(advantage.shape[1] - 1)):
            advantage[:, step] += carried[:, step] * advantage[:, step + 1]
        return advantage

    def state_dict(self) -> rlx.State:
        learned = {"weights": self.networks.state_dict(), "optimizer": self.optimizer.state_dict()["state"]}
        return torch_tools.to_state(learned) | {"rng": self.rng.bit_generator.state}

    def load_weights(self, state: rlx.State) -> None:
        torch_tools.load_tensors(self.networks.state_dict(), state["weights"])

    def load_state_dict(self, state: rlx.State) -> None:
        self.load_weights(state)
        # The moments alone are restored, so that a resume may change `lr`.
        moments = torch_tools.from_state(state["optimizer"])
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.rng.bit_generator.state = state["rng"]
