"""An agent that builds, saves and restores its networks."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

import rlx
from rlx_toolkit import torch_tools
from rlx_toolkit._normalizer import ObsNormalizer
from rlx_toolkit._state import Checkpointed
from rlx_toolkit._trained import Blueprint, Trained

Metrics = dict[str, Tensor]
"""Single numbers by name, still on the device."""


class TorchAgent(Checkpointed, rlx.Agent):
    """A subclass describes its networks in `blueprints`, asks for data in `storage` and writes its update in `learn`.

    It gets `networks` by name, a `normalizer` for the groups that they read, and a `generator` for its random numbers.
    Checkpoints hold all three. It also has its `settings`, the `env`'s spec, its `context` and its `device`.

    Two things are left to `learn`: `move_targets()`, and `normalizer.absorb(obs)` on a batch from `to_tensors`.
    `normalizer(obs)` then standardises observations, there and in the actors.
    """

    checkpointed: ClassVar[tuple[str, ...]] = ("generator",)

    @classmethod
    @abstractmethod
    def blueprints(cls, settings: Any, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        """The networks by name. Called on the meta device."""

    @classmethod
    def storage(cls, settings: Any, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        """The buffers that the update reads. `groups` are those that some network reads."""
        return {"replay": rlx.Storage(source=rlx.TransitionSource, groups=groups)}

    @abstractmethod
    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        """One update."""

    @classmethod
    def plan(cls, settings: Any, env: rlx.EnvSpec) -> rlx.AgentSpec:
        with torch.device("meta"):
            blueprints = cls.blueprints(settings, env)
        return rlx.AgentSpec(
            buffers=cls.storage(settings, env, _groups_read(blueprints, env)),
            parameters={name: blueprint.parameters for name, blueprint in blueprints.items()},
            memory_bytes=sum(blueprint.memory_bytes for blueprint in blueprints.values()),
        )

    def __init__(self, settings: Any, env: rlx.EnvSpec, context: rlx.Context, normalize_obs: bool = True) -> None:
        self.settings, self.env, self.context = settings, env, context
        self.device = torch_tools.resolve_device(context.device)
        self.generator = torch.Generator(self.device).manual_seed(context.seed)
        with torch.device("meta"):
            blueprints = self.blueprints(settings, env)
        self.networks = {name: Trained(each, self.generator, context.group) for name, each in blueprints.items()}
        sizes = {name: math.prod(env.groups[name].shape) for name in _groups_read(blueprints, env)}
        self.normalizer = ObsNormalizer(sizes, normalize_obs, self.device, context.group)

    def update(self, buffers: Mapping[str, Any]) -> dict[str, float]:
        return to_numbers(self.learn(buffers))

    def move_targets(self) -> None:
        """Moves every target copy toward its network."""
        for network in self.networks.values():
            network.move_target()

    def tensors(self) -> dict[str, Tensor]:
        """All that is learned, by name: weights, targets and statistics. Tensors added here are saved too."""
        parts = {name: network.tensors() for name, network in self.networks.items()}
        parts["normalizer"] = self.normalizer.tensors()
        return {f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}

    def state_dict(self) -> rlx.State:
        optimizers = {name: network.optimizer_state() for name, network in self.networks.items()}
        return super().state_dict() | {"weights": torch_tools.to_state(self.tensors()), "optimizers": optimizers}

    def load_weights(self, state: rlx.State) -> None:
        torch_tools.load_tensors(self.tensors(), state["weights"])

    def load_state_dict(self, state: rlx.State) -> None:
        self.load_weights(state)
        for name, network in self.networks.items():
            network.load_optimizer_state(state["optimizers"][name])
        super().load_state_dict(state)


def detached(metrics: Metrics, **more: Tensor) -> Metrics:
    """Metrics without gradients, so that a compiled loss does not prepare a backward pass for them."""
    return {name: value.detach() for name, value in (metrics | more).items()}


def to_numbers(metrics: Metrics) -> dict[str, float]:
    """Fetches all metrics in one transfer, as each transfer waits for the GPU."""
    return dict(zip(metrics, torch.stack(list(metrics.values())).detach().tolist(), strict=True))


def _groups_read(blueprints: Mapping[str, Blueprint], env: rlx.EnvSpec) -> tuple[str, ...]:
    read = {name for blueprint in blueprints.values() for name in blueprint.network.inputs.names}
    return tuple(name for name in env.groups if name in read)
