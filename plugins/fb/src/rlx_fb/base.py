"""What the FB family shares apart from its update: construction, the schedule, prompts and state."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch

import rlx
from rlx.agent_tools import (
    Blueprint,
    Inputs,
    PromptFollower,
    RecentRows,
    TorchAgent,
    decay_rates,
    to_numbers,
    uses_bfloat16,
)
from rlx_fb._capture import CapturedUpdate
from rlx_fb.actors import Explorer
from rlx_fb.exported import exported_networks
from rlx_fb.model import Model
from rlx_fb.networks import BackwardMap, ForwardMap, Policy
from rlx_fb.objectives import objective_of
from rlx_fb.settings import FBSettings


@contextmanager
def tf32() -> Iterator[None]:
    """Float32 matrices are multiplied on a GPU's tensor cores, with 10 bits of mantissa."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


class FBBase(TorchAgent):
    """A variant adds networks in `blueprints`, asks for data in `storage` and writes its update in `learn`."""

    settings: FBSettings

    @classmethod
    def blueprints(cls, settings: Any, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        (actions,), d = env.action_space.shape, settings.z_dim
        forward, backward, actor = settings.forward, settings.backward, settings.actor
        f = ForwardMap(forward, Inputs.of(env, forward.inputs, "agent.forward.inputs"), actions, d, outputs=d)
        b = BackwardMap(backward, Inputs.of(env, backward.inputs, "agent.backward.inputs"), d)
        policy = Policy(actor, Inputs.of(env, actor.inputs, "agent.actor.inputs"), actions, d)
        shared = settings.weight_decay, settings.max_grad_norm
        return {
            "forward": Blueprint(f, forward.lr, *shared, tau=forward.tau),
            "backward": Blueprint(b, backward.lr, *shared, tau=forward.tau),
            "actor": Blueprint(policy, actor.lr, *shared),
        }

    @classmethod
    def storage(cls, settings: Any, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        info = ("physics",) if env.physics_size and settings.state_sample else ()
        return {"replay": rlx.Storage(source=rlx.TransitionSource, groups=groups, info=info, reads_tensors=True)}

    @classmethod
    def plan(cls, settings: FBSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        if len(env.action_space.shape) != 1:
            raise rlx.InputError(
                f"agent: the FB family controls one robot with a vector of actions, but the env's actions have shape "
                f"{env.action_space.shape}"
            )
        spec = super().plan(settings, env)
        samples = settings.z_buffer * settings.z_dim + settings.state_sample * env.physics_size
        return replace(spec, memory_bytes=spec.memory_bytes + 4 * samples)

    def __init__(self, settings: FBSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context, settings.normalize_obs)
        self.explorer_seed = context.seed + 1
        self.action_repeat = context.action_repeat
        self.objective = objective_of(settings)
        policy, backward = self.networks["actor"].frozen, self.networks["backward"].frozen
        self.model = Model(
            policy, backward, self.normalizer, settings.z_dim, settings.normalize_z, self.device, self.objective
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

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return Explorer(self.settings, self.model, self.recent_z, self.env, self.explorer_seed)

    def actor(self, num_envs: int) -> rlx.PromptedActor:
        fixed_task = np.ones((num_envs, self.settings.z_dim), np.float32)
        return PromptFollower(self.model.mean_action, fixed_task, self.device)

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        if transitions < max(self.settings.warmup_steps, self._last_burst + self.settings.burst_every):
            return 0
        self._last_burst = transitions
        return self.settings.burst_updates

    def update(self, buffers: Mapping[str, Any]) -> dict[str, float]:
        decay_rates(self.networks.values(), self._updates, self.settings.lr_decay_updates)
        with tf32() if self.settings.precision == "tf32" and self.device.type == "cuda" else nullcontext():
            metrics = (self._captured or self.learn)(buffers)
        self._updates += 1
        return to_numbers(metrics)

    def goal_prompts(self, goals: rlx.Obs) -> rlx.Array:
        return self.model.project(self.model.encode(goals)).cpu().numpy()

    def tracking_prompts(self, frames: rlx.Obs, window: int, decay: float = 1.0) -> rlx.Array:
        return self.model.tracking_z(frames, window, decay).cpu().numpy()

    def reward_prompts(self, obs: rlx.Obs, rewards: rlx.Array, weighted: bool = True) -> rlx.Array:
        return self.model.reward_z(obs, rewards, weighted).cpu().numpy()

    def visited_states(self) -> rlx.Array:
        return self.recent_states.rows.cpu().numpy().copy()

    def networks_for_export(self) -> rlx.ExportedNetworks:
        return exported_networks(self.model, self.settings.normalize_obs)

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
