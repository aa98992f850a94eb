"""All of `bfm_lite` but its update: construction, the schedule, prompts and state."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import rlx
from rlx import torch_tools
from rlx_bfm_lite.actors import Explorer, Follower, tensors
from rlx_bfm_lite.code import GROUPS, Code
from rlx_bfm_lite.demonstrations import Demonstrations
from rlx_bfm_lite.gait import Gait
from rlx_bfm_lite.mirroring import Reflection, code_mirror
from rlx_bfm_lite.networks import Perceptron, Policy, Reader
from rlx_bfm_lite.practice import Practice
from rlx_bfm_lite.replayed import Sampler
from rlx_bfm_lite.settings import BFMLiteSettings
from rlx_bfm_lite.style import Strides
from rlx_bfm_lite.threads import torch_threads
from rlx_fb.base import Metrics
from rlx_fb.model import means_ahead
from rlx_fb.networks import Groups, Inputs
from rlx_fb.objectives import mean_weights
from rlx_fb.recent import RecentRows
from rlx_fb.trained import Blueprint, Trained, decay_rates, uses_bfloat16


class Base(rlx.Agent):
    @abstractmethod
    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        """One update. Its metrics stay on the device."""

    @classmethod
    def plan(cls, settings: BFMLiteSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        code = Code(env.legged, settings.nearness)
        blueprints = _blueprints(settings, env, code)
        extras = {
            "z": rlx.Column((code.size,)),
            "next_z": rlx.Column((code.size,)),
            "correction": rlx.Column((len(code.body_joints),)),
            "unchanged": rlx.Column((len(code.body_joints),)),
        }
        groups = tuple(dict.fromkeys([*settings.actor.inputs, *settings.critic.inputs, "clock", *GROUPS]))
        return rlx.AgentSpec(
            buffers={
                "replay": rlx.Storage(
                    source=rlx.SequenceSource, groups=groups, info=("aux",) * bool(env.aux_terms), extras=extras
                ),
                "expert": rlx.Storage(source=rlx.ClipSource, groups=(*GROUPS, "foot_lift")),
            },
            parameters={name: blueprint.parameters for name, blueprint in blueprints.items()},
        )

    def __init__(self, settings: BFMLiteSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        assert env.legged
        self.settings, self.env, self.group, self._context = settings, env, context.group, context
        self.device = torch_tools.resolve_device(context.device)
        self.rng = np.random.default_rng(context.seed)
        self._host_code = Code(env.legged, settings.nearness)
        self.code = copy.deepcopy(self._host_code).to(self.device)
        generator = torch.Generator(self.device).manual_seed(context.seed)
        blueprints = _blueprints(settings, env, self.code)
        self.networks = {name: Trained(each, generator, context.group) for name, each in blueprints.items()}
        actor, critic = (Inputs.of(key, getattr(settings, key), env) for key in ("actor", "critic"))
        self.readers = {"actor": Reader(actor.names, env.legged, self.code).to(self.device)}
        if critic != actor:
            self.readers["critic"] = Reader(critic.names, env.legged, self.code).to(self.device)
        self.gait = Gait(env.legged, self.code).to(self.device)
        self.policy = Policy(
            self.gait, self.readers["actor"], self.networks["actor"].frozen, self.networks["holding"].frozen
        )
        self.sampler = Sampler(
            env, tuple(dict.fromkeys((*actor.names, *critic.names, "clock"))), self.code, self.gait, self.device
        )
        self.strides = Strides(env, self.code, context.action_repeat)
        self.aux_weights = torch.tensor(
            [settings.aux_weights.get(n, w) for n, w in env.aux_terms.items()], device=self.device
        )
        self.bfloat16 = uses_bfloat16(settings.precision, self.device)
        self.recent_states = RecentRows(settings.state_sample, env.physics_size, torch.device("cpu"))
        self._demonstrations: Demonstrations | None = None
        self._last_burst = self.updates = 0

    def read(self, obs: Groups, z: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs of the actor and of the critic, which are computed once if they are the same."""
        inputs = [reader(obs, z) for reader in self.readers.values()]
        return inputs[0], inputs[-1]

    def demonstrations(self, buffers: Mapping[str, Any]) -> Demonstrations:
        if self._demonstrations is None:
            self._demonstrations = Demonstrations(buffers["expert"], self._host_code)
        return self._demonstrations

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        settings, code, context = self.settings, self._host_code, self._context
        assert self.env.legged
        assert self.env.control_period
        if not self.gait.harmonics.any():
            mirror = Reflection.of(code_mirror(self.env.legged), torch.device("cpu"))
            self.gait.fit(self.demonstrations(buffers).clips, self.env.control_period, mirror)
        practice = Practice(settings, self.env, code, self.demonstrations(buffers), context.action_repeat)
        return Explorer(settings, self.policy, code, practice, self.recent_states, context.seed + 1)

    def actor(self, num_envs: int) -> rlx.PromptedActor:
        return Follower(self.policy, num_envs, self.settings.threads)

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        if transitions < max(self.settings.warmup_steps, self._last_burst + self.settings.burst_every):
            return 0
        self._last_burst = transitions
        return self.settings.burst_updates

    def update(self, buffers: Mapping[str, Any]) -> dict[str, float]:
        decay_rates(self.networks.values(), self.updates, self.settings.lr_decay_updates)
        with torch_threads(self.settings.threads):
            metrics = self.learn(buffers)
        self.updates += 1
        return dict(zip(metrics, torch.stack(list(metrics.values())).detach().tolist(), strict=True))

    def goal_prompts(self, goals: rlx.Obs) -> rlx.Array:
        return self._host_code(tensors(goals, GROUPS)).numpy()

    def tracking_prompts(self, frames: rlx.Obs, window: int, decay: float = 1.0) -> rlx.Array:
        return means_ahead(self._host_code(tensors(frames, GROUPS)), window, decay).numpy()

    def reward_prompts(self, obs: rlx.Obs, rewards: rlx.Array, weighted: bool = True) -> rlx.Array:
        values = torch.tensor(rewards, dtype=torch.float32)
        # The weighting then finds the best states of a reward that no state earns in full.
        values = values / values.abs().amax(1, keepdim=True)
        z = mean_weights(values, weighted) @ self._host_code(tensors(obs, GROUPS))
        z[:, -1] = 1
        return z.numpy()

    def visited_states(self) -> rlx.Array:
        return self.recent_states.rows.numpy().copy()

    def tensors(self) -> dict[str, Tensor]:
        """All that is learned, by name: weights, targets and statistics."""
        parts = {name: network.tensors() for name, network in self.networks.items()}
        parts |= {f"{name}_statistics": dict(each.named_buffers(recurse=False)) for name, each in self.readers.items()}
        parts["gait"] = {"harmonics": self.gait.harmonics}
        return {f"{part}.{name}": tensor for part, named in parts.items() for name, tensor in named.items()}

    def state_dict(self) -> rlx.State:
        return {
            "weights": torch_tools.to_state(self.tensors()),
            "recent_states": self.recent_states.state_dict(),
            "optimizers": {name: network.optimizer_state() for name, network in self.networks.items()},
            "rng": self.rng.bit_generator.state,
            "last_burst": self._last_burst,
            "updates": self.updates,
        }

    def load_weights(self, state: rlx.State) -> None:
        torch_tools.load_tensors(self.tensors(), state["weights"])
        self.recent_states.load_state_dict(state["recent_states"])

    def load_state_dict(self, state: rlx.State) -> None:
        self.load_weights(state)
        for name, network in self.networks.items():
            network.load_optimizer_state(state["optimizers"][name])
        self.rng.bit_generator.state = state["rng"]
        self._last_burst, self.updates = state["last_burst"], state["updates"]


def _blueprints(settings: BFMLiteSettings, env: rlx.EnvSpec, code: Code) -> dict[str, Blueprint]:
    assert env.legged
    actor, critic, discriminator = settings.actor, settings.critic, settings.discriminator
    robot, actions = env.legged, len(code.body_joints)

    def inputs(key: str, extra: int = 0) -> Inputs:
        groups = Inputs.of(key, getattr(settings, key), env)
        return Inputs(groups.names, Reader(groups.names, robot, code).size + extra)

    def relu(width: int) -> nn.Module:
        return nn.ReLU(inplace=True)

    def silu(width: int) -> nn.Module:
        return nn.SiLU()

    strides = Inputs(GROUPS, Strides.size(env.legged))
    actor_inputs, critic_inputs = inputs("actor"), inputs("critic", actions)
    with torch.device("meta"):
        holding = Perceptron(Inputs(("pose",), code.pose.stop), [64, 64], len(robot.reach), silu)
        policy = Perceptron(actor_inputs, [actor.width] + [actor.width // 2] * (actor.layers - 1), actions, silu)
        values = Perceptron(critic_inputs, [critic.width] * critic.layers, 3, nn.LayerNorm, silu)
        scores = Perceptron(strides, [discriminator.width] * discriminator.layers, 1, relu)
    return {
        "actor": Blueprint(policy, actor.lr, 0),
        "holding": Blueprint(holding, 3e-3, 0),
        "critic": Blueprint(values, critic.lr, 0, tau=critic.tau),
        "discriminator": Blueprint(scores, discriminator.lr, 0),
    }
