"""What the FB family shares apart from its update: construction, the schedule, prompts and state."""

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx import torch_tools
from rlx_fb.actors import Explorer, Follower
from rlx_fb.exported import exported_networks
from rlx_fb.model import Model
from rlx_fb.networks import BackwardMap, ForwardMap, Inputs, Policy
from rlx_fb.normalizer import ObsNormalizer
from rlx_fb.objectives import objective_of
from rlx_fb.recent import RecentRows
from rlx_fb.settings import FBSettings
from rlx_fb.trained import Blueprint, Trained, decay_rates, uses_bfloat16

Metrics = dict[str, Tensor]


class FBBase(rlx.Agent):
    """A variant adds networks in `blueprints`, asks for data in `storage` and writes its update in `learn`."""

    @classmethod
    def blueprints(cls, settings: Any, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        """The networks by name. Called on the meta device."""
        (actions,), d = env.action_space.shape, settings.z_dim
        forward, backward, actor = settings.forward, settings.backward, settings.actor
        f = ForwardMap(forward, Inputs.of("forward", forward, env), actions, d, outputs=d)
        b = BackwardMap(backward, Inputs.of("backward", backward, env), d)
        policy = Policy(actor, Inputs.of("actor", actor, env), actions, d)
        shared = settings.weight_decay, settings.max_grad_norm
        return {
            "forward": Blueprint(f, forward.lr, *shared, tau=forward.tau),
            "backward": Blueprint(b, backward.lr, *shared, tau=forward.tau),
            "actor": Blueprint(policy, actor.lr, *shared),
        }

    @classmethod
    def storage(cls, settings: Any, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        """The buffers that the update reads. `groups` are those that some network reads."""
        info = ("physics",) if env.physics_size and settings.state_sample else ()
        return {"replay": rlx.Storage(source=rlx.TransitionSource, groups=groups, info=info)}

    @abstractmethod
    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        """One update. Its metrics stay on the device."""

    @classmethod
    def plan(cls, settings: FBSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        if len(env.action_space.shape) != 1:
            raise rlx.InputError(
                f"agent: the FB family controls one robot with a vector of actions, but the env's actions have shape "
                f"{env.action_space.shape}"
            )
        with torch.device("meta"):
            blueprints = cls.blueprints(settings, env)
        samples = settings.z_buffer * settings.z_dim + settings.state_sample * env.physics_size
        return rlx.AgentSpec(
            buffers=cls.storage(settings, env, _groups_read(blueprints, env)),
            parameters={name: blueprint.parameters for name, blueprint in blueprints.items()},
            memory_bytes=sum(blueprint.memory_bytes for blueprint in blueprints.values()) + 4 * samples,
        )

    def __init__(self, settings: FBSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        self.settings = settings
        self.env = env
        self.device = torch_tools.resolve_device(context.device)
        self.generator = torch.Generator(self.device).manual_seed(context.seed)
        self.explorer_seed = context.seed + 1
        self.action_repeat = context.action_repeat
        self.objective = objective_of(settings)
        with torch.device("meta"):
            blueprints = self.blueprints(settings, env)
        self.networks = {name: Trained(each, self.generator, context.group) for name, each in blueprints.items()}
        sizes = {name: env.groups[name].shape[0] for name in _groups_read(blueprints, env)}
        self.normalizer = ObsNormalizer(sizes, settings.normalize_obs, self.device, context.group)
        policy, backward = self.networks["actor"].frozen, self.networks["backward"].frozen
        self.model = Model(
            policy, backward, self.normalizer, settings.z_dim, settings.normalize_z, self.device, self.objective
        )
        self.recent_z = RecentRows(settings.z_buffer, settings.z_dim, self.device)
        self.recent_states = RecentRows(settings.state_sample, env.physics_size, torch.device("cpu"))
        self._last_burst = self._updates = 0
        self._uses_bfloat16 = uses_bfloat16(settings.precision, self.device)

    def products(self) -> AbstractContextManager[Any]:
        """The context in which updates run their networks."""
        return torch.autocast(self.device.type, torch.bfloat16) if self._uses_bfloat16 else nullcontext()

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return Explorer(self.settings, self.model, self.recent_z, self.env, self.explorer_seed)

    def actor(self, num_envs: int) -> rlx.PromptedActor:
        return Follower(self.model, num_envs)

    def updates_due(self, transitions: int, buffers: Mapping[str, Any]) -> int:
        if transitions < max(self.settings.warmup_steps, self._last_burst + self.settings.burst_every):
            return 0
        self._last_burst = transitions
        return self.settings.burst_updates

    def update(self, buffers: Mapping[str, Any]) -> dict[str, float]:
        decay_rates(self.networks.values(), self._updates, self.settings.lr_decay_updates)
        metrics = self.learn(buffers)
        self._updates += 1
        # One transfer for all metrics, as each would wait for the GPU.
        return dict(zip(metrics, torch.stack(list(metrics.values())).detach().tolist(), strict=True))

    def goal_prompts(self, goals: rlx.Obs) -> rlx.Array:
        return self.model.project(self.model.encode(goals)).cpu().numpy()

    def tracking_prompts(self, frames: rlx.Obs, window: int, decay: float = 1.0) -> rlx.Array:
        return self.model.tracking_z(frames, window, decay).cpu().numpy()

    def reward_prompts(self, obs: rlx.Obs, rewards: rlx.Array, weighted: bool = True) -> rlx.Array:
        return self.model.reward_z(obs, rewards, weighted).cpu().numpy()

    def visited_states(self) -> rlx.Array:
        return self.recent_states.rows.numpy().copy()

    def networks_for_export(self) -> rlx.ExportedNetworks:
        return exported_networks(self.model, self.settings.normalize_obs)

    def tensors(self) -> dict[str, Tensor]:
        """All that is learned, by name: weights, targets and statistics."""
        parts = {name: network.tensors() for name, network in self.networks.items()}
        parts["normalizer"] = self.normalizer.tensors()
        return {f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}

    def state_dict(self) -> rlx.State:
        return {
            "weights": torch_tools.to_state(self.tensors()),
            "recent_states": self.recent_states.state_dict(),
            "recent_z": self.recent_z.state_dict(),
            "optimizers": {name: network.optimizer_state() for name, network in self.networks.items()},
            "generator": torch_tools.to_state(self.generator.get_state()),
            "last_burst": self._last_burst,
            "updates": self._updates,
        }

    def load_weights(self, state: rlx.State) -> None:
        torch_tools.load_tensors(self.tensors(), state["weights"])
        self.recent_states.load_state_dict(state["recent_states"])

    def load_state_dict(self, state: rlx.State) -> None:
        self.load_weights(state)
        self.recent_z.load_state_dict(state["recent_z"])
        for name, network in self.networks.items():
            network.load_optimizer_state(state["optimizers"][name])
        torch_tools.load_generator(self.generator, state["generator"])
        self._last_burst, self._updates = state["last_burst"], state["updates"]


def _groups_read(blueprints: Mapping[str, Blueprint], env: rlx.EnvSpec) -> tuple[str, ...]:
    read = {name for blueprint in blueprints.values() for name in blueprint.network.inputs.names}
    return tuple(name for name in env.groups if name in read)
