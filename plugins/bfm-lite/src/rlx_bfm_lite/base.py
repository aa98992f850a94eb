"""All of `bfm_lite` but its update: construction, the schedule, prompts and state."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx import torch_tools
from rlx.agent_tools import Groups, Metrics, RecentRows, Trained, decay_rates, to_numbers, uses_bfloat16
from rlx_bfm_lite import planning
from rlx_bfm_lite.actors import Explorer, follower, tensors
from rlx_bfm_lite.code import GROUPS, Code
from rlx_bfm_lite.estimator import Estimator
from rlx_bfm_lite.exported import exported_networks
from rlx_bfm_lite.networks import Policy, Reader
from rlx_bfm_lite.replayed import Sampler
from rlx_bfm_lite.settings import BFMLiteSettings
from rlx_bfm_lite.style import Strides
from rlx_fb import aux_weights, burst_rate, mean_weights, means_ahead, torch_threads
from rlx_fb.reference import Clips, MeanStride, StrideMeans, TaskSampler, half_mirrored, steady_reference


class Base(rlx.Agent):
    @abstractmethod
    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        """One update. Its metrics stay on the device."""

    @classmethod
    def plan(cls, settings: BFMLiteSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        return planning.plan(settings, env)

    def __init__(self, settings: BFMLiteSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        assert env.legged
        self.settings, self.env, self.group, self._context = settings, env, context.group, context
        self.device = torch_tools.resolve_device(context.device)
        self.rng = np.random.default_rng(context.seed)
        self._host_code = Code(env.legged, settings.nearness)
        self.code = copy.deepcopy(self._host_code).to(self.device)
        generator = torch.Generator(self.device).manual_seed(context.seed)
        blueprints = planning.blueprints(settings, env.legged, self._host_code)
        self.networks = {name: Trained(each, generator, context.group) for name, each in blueprints.items()}
        inputs = {"actor": settings.actor.inputs, "critic": settings.critic.inputs}
        if inputs["critic"] == inputs["actor"]:
            del inputs["critic"]
        self.readers = {name: Reader(groups, env.legged, self.code).to(self.device) for name, groups in inputs.items()}
        self.gait = MeanStride(env.legged, self.code).to(self.device)
        actor, holding = self.networks["actor"].frozen, self.networks["holding"].frozen
        groups = tuple(dict.fromkeys(name for reader in self.readers.values() for name in reader.groups))
        self.estimator = None
        if settings.estimator:
            self.readers["estimator"] = reader = Reader(settings.estimator.inputs, env.legged, self.code)
            estimates = self.networks["estimator"].frozen
            self.estimator = Estimator(self.readers["actor"], reader, estimates, env.legged).to(self.device)
        senses = self.estimator or self.readers["actor"]
        self.policy = Policy(self.gait, senses, actor, holding, settings, env.legged)
        self.sampler = Sampler(env, groups, senses.groups, self.code, self.gait, self.device)
        self.strides = Strides(env, self.code, context.action_repeat)
        self.aux_weights = torch.tensor(aux_weights(settings.aux_weights, env), dtype=torch.float32).to(self.device)
        self.bfloat16 = uses_bfloat16(settings.precision, self.device)
        self.recent_states = RecentRows(settings.state_sample, env.physics_size, torch.device("cpu"))
        self._demonstrations: Clips | None = None
        self._last_burst = self.updates = 0

    def read(self, obs: Groups, z: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs of the actor and of the critic, which are computed once if they are the same."""
        inputs = [self.readers[name](obs, z) for name in ("actor", "critic") if name in self.readers]
        return inputs[0], inputs[-1]

    def demonstrations(self, buffers: Mapping[str, Any]) -> Clips:
        if self._demonstrations is None:
            self._demonstrations = Clips(buffers["expert"], self._host_code)
        return self._demonstrations

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        settings, code, context = self.settings, self._host_code, self._context
        assert self.env.legged
        assert self.env.control_period
        if not self.gait.harmonics.any():
            self.gait.fit(self.demonstrations(buffers).references, self.env.control_period)
        practice = TaskSampler(
            settings.practice,
            self.env,
            code,
            self.demonstrations(buffers),
            settings.expert_window,
            context.action_repeat,
        )
        states = StrideMeans(self.env, context.action_repeat, self.recent_states)
        return Explorer(settings, self.policy, code, practice, states, context.seed + 1)

    def actor(self, num_envs: int) -> rlx.PromptedActor:
        mean_height = self.readers["actor"].mean[self.code.height].item()
        return follower(self.policy, num_envs, self.settings.threads, mean_height, self._context.action_repeat)

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        if transitions < max(self.settings.warmup_steps, self._last_burst + self.settings.burst_every):
            return 0
        self._last_burst = transitions
        return self.settings.burst_updates

    def update(self, buffers: Mapping[str, Any]) -> dict[str, float]:
        decay = self._context.budget.length(self.settings.lr_decay_updates, burst_rate(self.settings, self.env))
        decay_rates(self.networks.values(), self.updates, decay)
        with torch_threads(self.settings.threads):
            metrics = self.learn(buffers)
        self.updates += 1
        return to_numbers(metrics)

    def goal_prompts(self, goals: rlx.Obs) -> rlx.Array:
        return self._host_code(tensors(goals, GROUPS)).numpy()

    def tracking_prompts(self, frames: rlx.Obs, window: int, decay: float = 1.0) -> rlx.Array:
        return means_ahead(self._host_code(tensors(frames, GROUPS)), window, decay).numpy()

    def reward_prompts(self, obs: rlx.Obs, rewards: rlx.Array, weighted: bool = True) -> rlx.Array:
        assert self.env.legged
        codes, values = self._host_code(tensors(obs, GROUPS)), torch.tensor(rewards, dtype=torch.float32)
        # The weighting then finds the best states also of a reward that none earns in full.
        weights = mean_weights(values / values.abs().amax(1, keepdim=True), weighted)
        return steady_reference(codes, weights, self.env.legged, weighted).numpy()

    def visited_states(self) -> rlx.Array:
        return half_mirrored(self.recent_states.rows.numpy().copy(), self.env)

    def networks_for_export(self) -> rlx.ExportedNetworks:
        return exported_networks(self.policy, self.env, self._context.action_repeat)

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
