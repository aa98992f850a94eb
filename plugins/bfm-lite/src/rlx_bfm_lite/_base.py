"""All of `bfm_lite` but its update: its networks and its buffers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import rlx
from rlx_bfm_lite._code import Code
from rlx_bfm_lite._explorer import Explorer
from rlx_bfm_lite._networks import REWARDS, Estimator, Perceptron, Policy, Reader
from rlx_bfm_lite._style import StyleFeatures
from rlx_bfm_lite.settings import BFMLiteSettings
from rlx_fb import aux_weights
from rlx_fb.reference import Clips, ReferenceModel, half_mirrored, require_robot
from rlx_motions import SharesClips
from rlx_protocols import SequenceSource
from rlx_toolkit import Blueprint, PromptAgent

_GRAVITY_WIDTHS, _GRAVITY_LR = [64, 64], 3e-3


def _readers(settings: BFMLiteSettings, code: Code) -> dict[str, Reader]:
    """A critic that has the actor's inputs has no reader of its own."""
    parts: dict[str, Any] = {"actor": settings.actor, "critic": settings.critic, "estimator": settings.estimator}
    if settings.critic.inputs == settings.actor.inputs:
        del parts["critic"]
    return {name: Reader(part.inputs, code) for name, part in parts.items() if part}


def _stored_groups(settings: BFMLiteSettings) -> tuple[str, ...]:
    sensed = settings.estimator.inputs if settings.estimator else ()
    inputs = [*settings.actor.inputs, *settings.critic.inputs, *sensed]
    return tuple(dict.fromkeys([*inputs, "clock", "foot_load", *Code.groups]))


class Base(PromptAgent):
    settings: BFMLiteSettings
    # Its updates draw from `rng`. The PyTorch generator only initialises the weights, and is not saved.
    checkpointed = ("rng", "recent_states", "_last_burst", "updates")
    _clips: Clips | None = None

    @classmethod
    def plan(cls, settings: BFMLiteSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        if settings.estimator and set(settings.actor.inputs) <= {*settings.estimator.inputs, "clock"}:
            raise rlx.InputError("agent.estimator: has nothing to estimate, as it reads all of agent.actor.inputs")
        require_robot(env, "agent", _stored_groups(settings), _stored_groups(settings))
        aux_weights(settings.aux_weights, env)
        spec = super().plan(settings, env)
        # The codes of the demonstrations, their running sums and the tree that finds a pose among them.
        clips = 24 * Code(env.legged, settings.nearness).size * sum(env.demonstration_frames.values())
        return replace(spec, memory_bytes=spec.memory_bytes + clips)

    @classmethod
    def blueprints(cls, settings: BFMLiteSettings, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        actor, critic, discriminator, silu = settings.actor, settings.critic, settings.discriminator, nn.SiLU()
        with torch.device("cpu"):
            code = Code(env.legged, settings.nearness)
            readers, actions = _readers(settings, code), len(code.body_joints)
        widths = [actor.width] + [actor.width // 2] * (actor.layers - 1)
        policy = Perceptron(readers["actor"].size, widths, actions, silu)
        gravity = Perceptron(code.pose.stop, _GRAVITY_WIDTHS, len(code.reach), silu)
        inputs, outputs = readers.get("critic", readers["actor"]).size + actions, len(REWARDS) + 2 * code.size
        values = Perceptron(inputs, [critic.width] * critic.layers, outputs, nn.LayerNorm(critic.width), silu)
        scores = Perceptron(StyleFeatures.size(code), [discriminator.width] * discriminator.layers, 1, nn.ReLU(True))
        networks = {
            "actor": Blueprint(policy, actor.lr, 0),
            "holding": Blueprint(gravity, _GRAVITY_LR, 0),  # gravity compensation for the limbs
            "critic": Blueprint(values, critic.lr, 0, tau=critic.tau),
            "discriminator": Blueprint(scores, discriminator.lr, 0),
        }
        if own := settings.estimator:
            outputs = len(readers["actor"].columns_beyond(readers["estimator"].groups))
            estimates = Perceptron(readers["estimator"].size, [own.width] * own.layers, outputs, silu)
            networks["estimator"] = Blueprint(estimates, own.lr, 0)
        return networks

    @classmethod
    def storage(cls, settings: BFMLiteSettings, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        code, info = Code(env.legged, settings.nearness), ("aux",) if env.aux_terms else ()
        prompt, correction = rlx.Column((code.size,)), rlx.Column((len(code.body_joints),))
        extras = {"z": prompt, "next_z": prompt, "correction": correction, "last_correction": correction}
        return {
            "replay": rlx.Storage(source=SequenceSource, groups=_stored_groups(settings), info=info, extras=extras),
            "expert": rlx.Storage(source=SharesClips, groups=Code.groups),
        }

    def __init__(self, settings: BFMLiteSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        self.rng, self.code = np.random.default_rng(context.seed), Code(env.legged, settings.nearness).to(self.device)
        self.readers = {name: reader.to(self.device) for name, reader in _readers(settings, self.code).items()}
        self.groups = tuple(dict.fromkeys([*settings.actor.inputs, *settings.critic.inputs, "clock"]))
        """Those that the actor and the critic read."""
        frozen = {name: network.frozen for name, network in self.networks.items()}
        self.estimator = Estimator(self.readers, frozen["estimator"]) if settings.estimator else None
        reader = self.estimator or self.readers["actor"]
        policy = Policy(settings, self.code, reader, frozen["actor"], frozen["holding"]).to(self.device)
        self.model, self.mirrors = ReferenceModel(policy, self.code), policy.replay_mirrors("z", "next_z")
        self.style = StyleFeatures(env, self.code, context.action_repeat)
        self.aux_weights = torch.tensor(aux_weights(settings.aux_weights, env)).float().to(self.device)

    def clips(self, buffers: Mapping[str, Any]) -> Clips:
        self._clips = self._clips or Clips(buffers["expert"], self.code)
        return self._clips

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        return Explorer(self, self.clips(buffers))

    def visited_states(self) -> rlx.Array:
        return half_mirrored(super().visited_states(), self.env.legged)

    def tensors(self) -> dict[str, Tensor]:
        tensors = super().tensors() | {"gait.harmonics": self.model.actor.stride.harmonics}
        for name, reader in self.readers.items():
            tensors |= dict(reader.named_buffers(f"{name}_statistics", recurse=False))
        return tensors
