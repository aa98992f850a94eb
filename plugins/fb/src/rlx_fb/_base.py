"""All of FB but its losses: its networks, its buffers and its batches."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx_fb import _networks as networks
from rlx_fb import reference
from rlx_fb._batches import Replayed, Steps
from rlx_fb._capture import CapturedUpdate
from rlx_fb._explorer import Explorer
from rlx_fb._model import Model
from rlx_fb.settings import FBSettings, NetworkSettings, TwoStreamSettings
from rlx_motions import SharesClips
from rlx_protocols import SequenceSource
from rlx_toolkit import Blueprint, Groups, Inputs, Network, PromptAgent, RecentRows, Sequences, to_tensor, to_tensors


def aux_weights(chosen: Mapping[str, float], env: rlx.EnvSpec) -> list[float]:
    """For each of the env's terms, the weight in `agent.aux_weights`, or else the one that the env suggests."""
    for name in chosen:
        if name not in env.aux_terms:
            raise rlx.InputError(f"agent.aux_weights: the env has no term {name!r}; it has {', '.join(env.aux_terms)}")
    return [chosen.get(name, weight) for name, weight in env.aux_terms.items()]


def _action_size(settings: FBSettings, env: rlx.EnvSpec) -> int:
    """Of the actor's output."""
    if not settings.practice:
        return env.action_space.shape[0]
    return len(reference.body_columns(reference.GaitPolicy.controlled(settings, env.legged), "pd_targets"))


class FBBase(PromptAgent):
    """A variant adds networks in `blueprints`, asks for data in `storage` and writes its update in `learn`."""

    settings: FBSettings
    model: Any
    """A `Model`, or with `practice` a `ReferenceModel`."""
    checkpointed = (*PromptAgent.checkpointed, "recent_z")

    @classmethod
    def plan(cls, settings: FBSettings, env: rlx.EnvSpec) -> rlx.AgentSpec:
        if len(shape := env.action_space.shape) != 1:
            raise rlx.InputError(f"agent: FB controls one robot with a vector of actions, not actions of shape {shape}")
        if settings.practice:
            parts = [part for _, part in settings if isinstance(part, NetworkSettings) and settings.mirror]
            mirrored = [name for part in parts for name in part.inputs or env.groups]
            reference.require_robot(env, "agent.practice", (*reference.GaitLayout.groups, "clock"), mirrored)
        if settings.rise and not (env.legged.rise and "state" in (settings.actor.inputs or env.groups)):
            raise rlx.InputError("agent.rise: needs a motion in env.rise, and `state` among agent.actor.inputs")
        spec = super().plan(settings, env)
        return replace(spec, memory_bytes=spec.memory_bytes + 4 * settings.z_buffer * settings.z_dim)

    @classmethod
    def blueprints(cls, settings: Any, env: rlx.EnvSpec) -> dict[str, Blueprint]:
        forward, backward, actor, d = settings.forward, settings.backward, settings.actor, settings.z_dim
        f = cls.forward_map("forward", settings, env, d + forward.value_head, settings.discount)
        b_type = networks.ProductBackwardMap if backward.spheres else networks.BackwardMap
        b = b_type(backward, cls.network_inputs("backward", settings, env), d)
        policy_type = networks.SwishPolicy if actor.kind == "swish" else networks.Policy
        policy = policy_type(actor, cls.network_inputs("actor", settings, env), _action_size(settings, env), d)
        shared = settings.weight_decay, settings.max_grad_norm
        f = networks.WithValueHead(f) if forward.value_head else f
        return {
            "forward": Blueprint(f, forward.lr, *shared, tau=forward.tau),
            "backward": Blueprint(b, backward.lr, *shared, tau=forward.tau),
            "actor": Blueprint(policy, actor.lr, *shared),
        }

    @classmethod
    def forward_map(cls, name: str, settings: FBSettings, env: rlx.EnvSpec, outputs: int, discount: float) -> Network:
        """F or a critic, whose settings are called `name`."""
        own = getattr(settings, name)
        shape = own, cls.network_inputs(name, settings, env), _action_size(settings, env), settings.z_dim, outputs
        return networks.SwishForwardMap(*shape, discount) if own.kind == "swish" else networks.ForwardMap(*shape)

    @classmethod
    def network_inputs(cls, name: str, settings: FBSettings, env: rlx.EnvSpec) -> Inputs:
        """What the network reads whose settings are called `name`."""
        own = getattr(settings, name)
        inputs = Inputs.of(env, own.inputs, f"agent.{name}.inputs")
        if settings.practice:
            robot = reference.GaitPolicy.controlled(settings, env.legged)
            return reference.GaitPolicy.network_inputs(inputs.names, robot, isinstance(own, TwoStreamSettings))
        return inputs

    @classmethod
    def storage(cls, settings: Any, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        info = ("physics",) if env.physics_size and settings.state_sample else ()
        if not settings.reads_sequences:
            return {"replay": rlx.Storage(source=rlx.TransitionSource, groups=groups, info=info, reads_tensors=True)}
        replay = rlx.Storage(source=SequenceSource, groups=groups, info=info, window=settings.return_steps)
        if not settings.practice:
            return {"replay": replay}
        prompt = rlx.Column((2 * settings.z_dim + reference.GaitLayout(env.legged).size,))
        extras = {"prompt": prompt, "next_prompt": prompt, "correction": rlx.Column((_action_size(settings, env),))}
        return {
            "replay": replace(replay, groups=tuple(dict.fromkeys([*groups, "clock"])), info=(), extras=extras),
            "expert": rlx.Storage(source=SharesClips, groups=reference.GaitLayout.groups),
        }

    def __init__(self, settings: FBSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context, settings.normalize_obs)
        parts = self.networks["actor"].frozen, self.networks["backward"].frozen, self.normalizer
        if settings.practice:
            policy = reference.GaitPolicy(settings, env.legged, *parts).to(self.device)
            sharpness = settings.practice.reward_sharpness
            self.model = reference.ReferenceModel(policy, policy.encoder, sharpness, env.legged.limbs)
        else:
            matches = settings.actor.overshoot_penalty > 0
            self.model = Model(*parts, settings.z_dim, settings.normalize_z, self.device, matches)
        self._mirrors = self.model.actor.replay_mirrors("prompt", "next_prompt") if settings.mirror else {}
        self.recent_z = RecentRows(settings.z_buffer, settings.z_dim, self.device)
        if settings.capture and self.device.type == "cuda" and context.group.size == 1:
            self.captured = CapturedUpdate(self.learn, self.generator)

    def explorer(self, buffers: Mapping[str, Any]) -> rlx.Actor:
        if self.settings.practice:
            return reference.GaitExplorer(self, buffers["expert"])
        return Explorer(self.settings, self.model, self.recent_z, self.env, self.explorer_seed)

    def visited_states(self) -> rlx.Array:
        states = super().visited_states()
        return reference.half_mirrored(states, self.env.legged) if self.settings.mirror else states

    def tensors(self) -> dict[str, Tensor]:
        stride = {"stride.harmonics": self.model.actor.stride.harmonics} if self.settings.practice else {}
        rise = {"rise.frames": self.model.actor.rise.frames} if self.settings.rise else {}
        return super().tensors() | stride | rise

    def draw_replay(self, replay: Any) -> Replayed:
        """Draws a batch, lets the normaliser absorb it, and only then normalises."""
        batch = self._draw_sequences(replay) if self.settings.reads_sequences else self._draw_transitions(replay)
        if "physics" in batch.stored:
            self.recent_states.push(batch.stored["physics"])
        return batch

    def _encode(self, obs: Groups) -> tuple[Groups, Tensor, Tensor]:
        """The normalised observations, their B with its gradient, and the raw inputs of B."""
        backward, normalized = self.networks["backward"].online, self.normalizer(obs)
        with self.products():
            return normalized, backward(normalized), backward.inputs.join(obs)

    def _draw_transitions(self, replay: rlx.TransitionSource) -> Replayed:
        raw, device = replay.sample(self.settings.batch_size), self.device
        obs, next_obs = to_tensors(raw.obs, device), to_tensors(raw.next_obs, device)
        self.normalizer.absorb(obs)
        self.normalizer.absorb(next_obs)
        next_obs, b, b_inputs = self._encode(next_obs)
        action, continues = to_tensor(raw.action, device), 1 - to_tensor(raw.terminated, device)
        steps = Steps(b[None], torch.ones_like(continues)[None], continues[None])
        stored = to_tensors({**raw.info, **raw.extras}, device)
        return Replayed(self.normalizer(obs), action, next_obs, continues, b, b_inputs, stored, steps, next_obs)

    @cached_property
    def _replay_storage(self) -> rlx.Storage:
        # Not computed in __init__, because FB-CPR needs its clips for this and a run must open without them.
        return self.storage(self.settings, self.env, tuple(self.normalizer.tensors()))["replay"]

    def _draw_sequences(self, replay: SequenceSource) -> Replayed:
        settings, storage = self.settings, self._replay_storage
        drawn = Sequences(replay, settings.batch_size, settings.return_steps, self.device, self._mirrors)
        first, transitions = drawn.states[0], drawn.transitions
        ends = drawn.obs(storage.groups, drawn.states[[0, -1]])
        self.normalizer.absorb(self._upright(_row(ends, 0)) if settings.rise else _row(ends, 0))
        reached = drawn.obs(self.networks["backward"].online.inputs.names, drawn.states[1:])
        b_obs, b, b_inputs = self._encode(reached)
        steps = Steps(b, to_tensor(drawn.exists, self.device), 1 - drawn.read("terminated", transitions))
        stored = {name: drawn.read(f"info.{name}", transitions if name == "aux" else first) for name in storage.info}
        if settings.practice:
            policy, action = self.model.actor, drawn.read("extras.correction", first)
            last_prompt = drawn.read("extras.next_prompt", transitions[-1:])
            prompts = torch.cat([drawn.read("extras.prompt", transitions), last_prompt])
            z, groups = policy.encoder.z(prompts), policy.read(ends, prompts[:: settings.return_steps])
            stays_up = ~policy.layout.has_fallen(reached["gait"], prompts[:-1]) if settings.end_at_fall else 1.0
            if settings.rise and settings.end_at_fall:
                # Only the fall itself ends the return, so that F also knows the value of getting up.
                stays_up |= policy.layout.has_fallen(torch.cat([ends["gait"][:1], reached["gait"][:-1]]), prompts[:-1])
            steps, stored["z"] = replace(steps, stays_up=stays_up, z=z), z[0]
        else:
            action, groups = drawn.read("action", first), self.normalizer(ends)
            stored |= {name: drawn.read(f"extras.{name}", first) for name in storage.extras}
        obs, next_obs = _row(groups, 0), _row(groups, 1)
        return Replayed(obs, action, next_obs, steps.continues[0], b[0], b_inputs[0], stored, steps, _row(b_obs, 0))

    def _upright(self, obs: Groups) -> Groups:
        """Puts the mean in place of states on the floor. Their spread would hide the small errors of balance."""
        is_up = self.model.actor.rise.is_up(obs["gait"][:, -1:])
        return {name: obs[name].where(is_up, moments[0]) for name, moments in self.normalizer.tensors().items()}


def _row(groups: Groups, index: int) -> Groups:
    return {name: x[index] for name, x in groups.items()}
