"""The base of the agents that take prompts."""

import copy
import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import rlx
from rlx_protocols import ExportedNetworks, PromptedActor
from rlx_toolkit._actors import PromptFollower
from rlx_toolkit._agent import Metrics, TorchAgent, to_numbers
from rlx_toolkit._networks import to_tensor
from rlx_toolkit._prompt_model import PromptModel
from rlx_toolkit._recent import RecentRows
from rlx_toolkit._trained import decay_rates, uses_bfloat16
from rlx_toolkit.torch_tools import tf32, threads


class PromptAgent(TorchAgent):
    """An off-policy agent that gets its schedule, its actor, its prompts and its export from here.

    A subclass sets `model`, gives an `explorer`, and pushes physics states to `recent_states`. Its settings need FB's
    `warmup_steps`, `burst_every`, `burst_updates`, `lr_decay_updates`, `precision`, `threads` and `state_sample`.
    """

    model: PromptModel
    captured: Callable[[Mapping[str, Any]], Metrics] | None = None
    """If set, updates call it in place of `learn`."""
    checkpointed = (*TorchAgent.checkpointed, "recent_states", "_last_burst", "updates")

    @classmethod
    def plan(cls, settings: Any, env: rlx.EnvSpec) -> rlx.AgentSpec:
        spec = super().plan(settings, env)
        return replace(spec, memory_bytes=spec.memory_bytes + 4 * settings.state_sample * env.physics_size)

    def __init__(self, settings: Any, env: rlx.EnvSpec, context: rlx.Context, normalize_obs: bool = True) -> None:
        super().__init__(settings, env, context, normalize_obs)
        self.explorer_seed = context.seed + 1
        self.recent_states = RecentRows(settings.state_sample, env.physics_size, self.device)
        self._last_burst = self.updates = 0
        self._decay_updates = self.schedule_length(settings.lr_decay_updates)
        self._uses_bfloat16 = uses_bfloat16(settings.precision, self.device)

    def schedule_length(self, schedule: int | str | None) -> int:
        """The updates that an `rlx.Updates` setting stands for in this run."""
        # A burst can only follow a whole step of all environments.
        period = math.ceil(self.settings.burst_every / self.env.num_envs) * self.env.num_envs
        return self.context.budget.length(schedule, self.settings.burst_updates / period)

    def products(self) -> AbstractContextManager[Any]:
        """The context in which updates run their networks. It sets the precision of their matrix products."""
        return torch.autocast(self.device.type, torch.bfloat16) if self._uses_bfloat16 else nullcontext()

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        if transitions < max(self.settings.warmup_steps, self._last_burst + self.settings.burst_every):
            return 0
        self._last_burst = transitions
        return self.settings.burst_updates

    def update(self, buffers: Mapping[str, Any]) -> dict[str, float]:
        decay_rates(self.networks.values(), self.updates, self._decay_updates)
        uses_tf32 = self.settings.precision == "tf32" and self.device.type == "cuda"
        with threads(self.settings.threads), tf32() if uses_tf32 else nullcontext():
            metrics = (self.captured or self.learn)(buffers)
        self.updates += 1
        return to_numbers(metrics)

    def actor(self, num_envs: int) -> PromptedActor:
        prompts = np.tile(self.model.default_prompt().cpu().numpy(), (num_envs, 1))
        return PromptFollower(threads(self.settings.threads)(self.model.mean_action), prompts, self.device)

    def goal_prompts(self, goals: rlx.Obs) -> rlx.Array:
        return self.model.project(self.model.encode(goals)).cpu().numpy()

    def tracking_prompts(self, frames: rlx.Obs, window: int, decay: float = 1.0) -> rlx.Array:
        return self.model.tracking_z(frames, window, decay).cpu().numpy()

    def reward_prompts(self, obs: rlx.Obs, rewards: rlx.Array, weighted: bool = True) -> rlx.Array:
        if not np.isfinite(rewards).all() or not rewards.any(axis=1).all():
            raise rlx.InputError("a reward must be finite, and other than zero in some sampled state, to give a prompt")
        return self.model.reward_z(obs, to_tensor(rewards, self.device), weighted).cpu().numpy()

    def project_prompts(self, prompts: rlx.Array) -> rlx.Array:
        """The nearest prompts that the policy understands, for ones that were blended or perturbed."""
        return self.model.project(to_tensor(prompts, self.device)).cpu().numpy()

    def visited_states(self) -> rlx.Array:
        return self.recent_states.rows.cpu().numpy().copy()

    def networks_for_export(self) -> ExportedNetworks:
        model = self.model
        return ExportedNetworks(
            actor=_OnRows(model.actor, self.env, model.size).cpu().eval(),
            actor_groups=model.actor.groups,
            encoder=_OnRows(model.encoder, self.env).cpu().eval(),
            encoder_groups=model.encoder.groups,
            prompt_size=model.size,
            prompt_length=math.sqrt(model.size) if model.on_sphere else None,
            action_repeat=self.context.action_repeat,
        )

    def load_weights(self, state: rlx.State) -> None:
        super().load_weights(state)
        self.recent_states.load_state_dict(state["recent_states"])


class _OnRows(nn.Module):
    """A copy of a module, for rows that hold its observation groups and then any further arguments."""

    def __init__(self, module: Any, env: rlx.EnvSpec, *further: int) -> None:
        super().__init__()
        self.module, self._groups = copy.deepcopy(module), module.groups
        self._sizes = [*(env.groups[name].shape[0] for name in module.groups), *further]

    def forward(self, rows: Tensor) -> Tensor:
        parts = rows.split(self._sizes, -1)
        return self.module(dict(zip(self._groups, parts, strict=False)), *parts[len(self._groups) :])
