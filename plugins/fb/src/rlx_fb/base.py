"""What the FB family shares apart from its update: construction, the schedule, prompts and state."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch

import rlx
from rlx.agent_tools import (
    Blueprint,
    Groups,
    PromptFollower,
    RecentRows,
    TorchAgent,
    decay_rates,
    to_numbers,
    uses_bfloat16,
)
from rlx_fb import planning
from rlx_fb._capture import CapturedUpdate
from rlx_fb.actors import Explorer
from rlx_fb.batches import Replayed, Sequences, Transitions
from rlx_fb.model import Model
from rlx_fb.objectives import objective_of
from rlx_fb.reference.explorer import PracticeExplorer
from rlx_fb.reference.model import ReferenceModel
from rlx_fb.reference.visited import half_mirrored
from rlx_fb.settings import FBSettings
from rlx_fb.threads import torch_threads


@contextmanager
def tf32() -> Iterator[None]:
    """Float32 matrices are multiplied on a GPU's tensor cores, with 10 bits of mantissa."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def burst_rate(settings: Any, env: rlx.EnvSpec) -> float:
    """Updates per transition. A burst can only follow a whole step of all environments."""
    return settings.burst_updates / (math.ceil(settings.burst_every / env.num_envs) * env.num_envs)


class FBBase(TorchAgent):
    """A variant adds networks in `blueprints`, asks for data in `storage` and writes its update in `learn`."""

    settings: FBSettings

    @classmethod
    def blueprints(cls, settings: Any, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        return planning.blueprints(settings, env)

    @classmethod
    def storage(cls, settings: Any, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        return planning.storage(settings, env, groups)

    @classmethod
    def plan(cls, settings: FBSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        planning.check(settings, env)
        spec = super().plan(settings, env)
        samples = settings.z_buffer * settings.z_dim + settings.state_sample * env.physics_size
        return replace(spec, memory_bytes=spec.memory_bytes + 4 * samples)

    def __init__(self, settings: FBSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context, settings.normalize_obs)
        self.explorer_seed = context.seed + 1
        self.action_repeat, self._budget = context.action_repeat, context.budget
        self.objective = objective_of(settings)
        policy, backward = self.networks["actor"].frozen, self.networks["backward"].frozen
        self.model = (
            ReferenceModel(settings, env, policy, backward, self.normalizer, self.device)
            if settings.practice
            else Model(
                policy, backward, self.normalizer, settings.z_dim, settings.normalize_z, self.device, self.objective
            )
        )
        # Computed at the first update, because FB-CPR needs its clips for this and a run must open without them.
        replay = cache(lambda: self.storage(settings, env, tuple(self.normalizer.tensors()))["replay"])
        self.sampler: Callable[[Any], Replayed] = (
            Sequences(settings, env, self.model, self._encode, replay)
            if settings.reads_sequences
            else Transitions(settings, self.model, self._encode)
        )
        self.recent_z = RecentRows(settings.z_buffer, settings.z_dim, self.device)
        self.recent_states = RecentRows(settings.state_sample, env.physics_size, self.device)
        self._last_burst = self._updates = 0
        self._uses_bfloat16 = uses_bfloat16(settings.precision, self.device)
        is_captured = settings.capture and self.device.type == "cuda" and context.group.size == 1
        self._captured = CapturedUpdate(self.learn, self.generator) if is_captured else None

    def products(self) -> AbstractContextManager[Any]:
        """The context in which updates run their networks."""
        return torch.autocast(self.device.type, torch.bfloat16) if self._uses_bfloat16 else nullcontext()

    def length(self, schedule: int | str | None) -> int:
        """The updates that an `rlx.Updates` setting stands for in this run."""
        return self._budget.length(schedule, burst_rate(self.settings, self.env))

    def is_due(self, name: str) -> bool:
        """Whether the network whose settings are called `name` learns in this update."""
        return self._updates % getattr(self.settings, name).every == 0

    def _encode(self, obs: Groups) -> torch.Tensor:
        with self.products():
            return self.networks["backward"].online(obs)

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        if isinstance(self.model, ReferenceModel):
            expert, seed = buffers["expert"], self.explorer_seed
            return PracticeExplorer(
                self.settings, self.env, self.model, expert, self.recent_states, self.action_repeat, seed
            )
        return Explorer(self.settings, self.model, self.recent_z, self.env, self.explorer_seed)

    def actor(self, num_envs: int) -> rlx.PromptedActor:
        prompts = np.tile(self.model.default_prompt().cpu().numpy(), (num_envs, 1))
        return PromptFollower(self._mean_action, prompts, self.device, self.action_repeat)

    def _mean_action(self, obs: rlx.Obs, prompt: torch.Tensor) -> torch.Tensor:
        with torch_threads(self.settings.threads):
            return self.model.mean_action(obs, prompt)

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        if transitions < max(self.settings.warmup_steps, self._last_burst + self.settings.burst_every):
            return 0
        self._last_burst = transitions
        return self.settings.burst_updates

    def update(self, buffers: Mapping[str, Any]) -> dict[str, float]:
        decay_rates(self.networks.values(), self._updates, self.length(self.settings.lr_decay_updates))
        uses_tf32 = self.settings.precision == "tf32" and self.device.type == "cuda"
        with torch_threads(self.settings.threads), tf32() if uses_tf32 else nullcontext():
            metrics = (self._captured or self.learn)(buffers)
        self._updates += 1
        return to_numbers(metrics)

    def goal_prompts(self, goals: rlx.Obs) -> rlx.Array:
        return self.model.goal_z(goals).cpu().numpy()

    def tracking_prompts(self, frames: rlx.Obs, window: int, decay: float = 1.0) -> rlx.Array:
        return self.model.tracking_z(frames, window, decay).cpu().numpy()

    def reward_prompts(self, obs: rlx.Obs, rewards: rlx.Array, weighted: bool = True) -> rlx.Array:
        return self.model.reward_z(obs, rewards, weighted).cpu().numpy()

    def visited_states(self) -> rlx.Array:
        states = self.recent_states.rows.cpu().numpy().copy()
        return half_mirrored(states, self.env) if self.settings.mirror else states

    def networks_for_export(self) -> rlx.ExportedNetworks:
        return self.model.exported(self.action_repeat)

    def tensors(self) -> dict[str, torch.Tensor]:
        if isinstance(self.model, ReferenceModel):
            return super().tensors() | {"stride.harmonics": self.model.controller.stride.harmonics}
        return super().tensors()

    def state_dict(self) -> rlx.State:
        return super().state_dict() | {
            "recent_states": self.recent_states.state_dict(),
            "recent_z": self.recent_z.state_dict(),
            "last_burst": self._last_burst,
            "updates": self._updates,
        }

    def load_weights(self, state: rlx.State) -> None:
        super().load_weights(state)
        self.recent_states.load_state_dict(state["recent_states"])

    def load_state_dict(self, state: rlx.State) -> None:
        super().load_state_dict(state)
        self.recent_z.load_state_dict(state["recent_z"])
        self._last_burst, self._updates = state["last_burst"], state["updates"]
