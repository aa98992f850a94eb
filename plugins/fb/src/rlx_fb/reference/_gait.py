"""Reference poses for the FB agents, whose B then reads the group `gait`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import rlx
from rlx_fb.reference._clips import Clips
from rlx_fb.reference._explorer import ReferenceExplorer
from rlx_fb.reference._layout import Layout, body_columns
from rlx_fb.reference._model import ReferencePolicy
from rlx_fb.reference._rise import Rise
from rlx_motions import SharesClips
from rlx_protocols import LeggedSpec, Mirror
from rlx_toolkit import Groups, Inputs, Network, ObsNormalizer, perturb, to_sphere, to_tensor

_FALL_HEIGHT_SHARE, _FALL_TILT = 0.68, 0.7
_LARGEST_INPUT = 6.0
_TYPICAL_RADIANS = 0.33


class GaitLayout(Layout):
    """The reference is the groups `pd_targets` and `gait`."""

    groups, fall_group = ("pd_targets", "gait"), "gait"

    def __init__(self, robot: LeggedSpec) -> None:
        super().__init__(robot, Mirror.joined(*(robot.mirrors[name] for name in self.groups), Mirror((0,), (1,))))
        joints = len(robot.reach)
        self.gait, self.velocity, self.lift = slice(joints, -1), slice(joints, joints + 3), joints + 3
        self._speed = joints + 6
        self.posture = [*range(joints), joints + 7, joints + 8]
        self.swinging = [*robot.legs, *range(joints + 3, joints + 6)]

    def forward(self, obs: Groups) -> Tensor:
        return torch.cat([obs["pd_targets"], obs["gait"], torch.zeros_like(obs["gait"][..., :1])], -1)

    def consistent(self, reference: Tensor) -> Tensor:
        reference[..., self._speed] = reference[..., self.velocity][..., :2].norm(dim=-1)
        return reference

    def has_fallen(self, state: Tensor, reference: Tensor) -> Tensor:
        (pitch, height), (wanted_pitch, wanted_height) = state[..., -2:].unbind(-1), reference[..., -3:-1].unbind(-1)
        return (height < _FALL_HEIGHT_SHARE * wanted_height) | ((pitch - wanted_pitch).abs() > _FALL_TILT)


def _standardized(x: Tensor, statistics: Tensor) -> Tensor:
    """The rows of `statistics` are the mean and the variance."""
    return (x - statistics[0]) * (statistics[1] + 1e-5).rsqrt()


class GaitEncoder(nn.Module):
    """The code of a state is its B, the B of its mirror image, and its reference. A prompt is a mean of codes."""

    groups = GaitLayout.groups

    def __init__(self, backward: Network, statistics: Tensor, robot: LeggedSpec, z_dim: int) -> None:
        super().__init__()
        self.backward, self.layout, self.z_dim = backward, GaitLayout(robot), z_dim
        self.statistics = nn.Buffer(statistics)
        self.signs = nn.Buffer(torch.tensor([[1] * statistics.shape[1], robot.mirrors["gait"].signs]).float())
        swap = Mirror((*range(z_dim, 2 * z_dim), *range(z_dim)), (1,) * (2 * z_dim))
        self.mirror = Mirror.joined(swap, self.layout.mirror)

    def forward(self, obs: Groups) -> Tensor:
        return self.code(self.layout(obs))

    def code(self, reference: Tensor) -> Tensor:
        both = _standardized(reference[..., None, self.layout.gait] * self.signs, self.statistics)
        return torch.cat([self.backward({"gait": both}).flatten(-2), reference], -1)

    def z(self, prompt: Tensor) -> Tensor:
        return to_sphere(prompt[..., : self.z_dim])

    def reference(self, prompt: Tensor) -> Tensor:
        return prompt[..., 2 * self.z_dim :]


class GaitPolicy(ReferencePolicy):
    """Gives FB's actor the task vector of a prompt, and its reference as further observation groups."""

    layout: GaitLayout

    @staticmethod
    def controlled(settings: Any, robot: LeggedSpec) -> LeggedSpec:
        """The robot as the networks see it: limbs that the actor corrects are like any other joints."""
        return replace(robot, limbs=()) if settings.practice.limb_scale else robot

    @staticmethod
    def network_inputs(names: tuple[str, ...], robot: LeggedSpec, reads_reference: bool) -> Inputs:
        """Those of a network that is given what `normalized` returns, or with `reads_reference` what `read` does."""
        sizes, gait = {name: len(body_columns(robot, name)) for name in names}, len(robot.joints["gait"])
        if reads_reference:
            sizes["reference"] = len(body_columns(robot, "pd_targets")) + gait + 3
            sizes |= {"reference_error": gait} if "gait" in names else {}
        return Inputs(tuple(sizes), sum(sizes.values()))

    def __init__(
        self, settings: Any, robot: LeggedSpec, actor: Network, backward: Network, normalizer: ObsNormalizer
    ) -> None:
        encoder = GaitEncoder(backward, normalizer.tensors()["gait"], self.controlled(settings, robot), settings.z_dim)
        groups = tuple(name for name in dict.fromkeys([*actor.inputs.names, "clock"]) if name in robot.joints)
        super().__init__(encoder.layout, groups, encoder.mirror, settings.mirror)
        self.actor, self.encoder, is_limb = actor, encoder, encoder.layout.is_limb
        self._has_clock, self._scale = settings.gait_clock, settings.practice.correction_scale
        self.rise = Rise(encoder.layout) if settings.rise else None
        self.to_joints = nn.Buffer(encoder.layout.from_body.clone())
        self.to_joints[:, [joint for limb in robot.limbs for joint in limb]] *= settings.practice.limb_scale
        self.follows_reference = nn.Buffer(torch.ones_like(is_limb) if settings.feedforward else is_limb.clone())
        for name, statistics in normalizer.tensors().items():
            self.register_buffer(f"{name}_statistics", statistics)
            if len(kept := body_columns(encoder.layout.robot, name)) < statistics.shape[1]:
                self.register_buffer(f"{name}_body", torch.eye(statistics.shape[1])[:, kept])

    def forward(self, obs: Groups, prompt: Tensor) -> Tensor:
        if self.rise is None:
            return super().forward(obs, prompt)
        prompt, share = self.rise(prompt, obs["state"])
        return self.layout.action(self.encoder.reference(prompt)).lerp(super().forward(obs, prompt), share)

    def default_prompt(self) -> Tensor:
        reference = self.layout.reach.new_zeros(self.layout.size)
        reference[-2] = self.encoder.statistics[0, -1]
        return self.encoder.code(reference)

    def at_phase(self, prompt: Tensor, clock: Tensor) -> Tensor:
        if not self._has_clock:
            return prompt
        # The codes change by as much as they differ between the prompt's own reference and the moved one.
        reference = self.encoder.reference(prompt)
        own, moved = self.encoder.code(torch.stack([reference, self.stride(reference, clock)])).unbind()
        return prompt + moved - own

    def correction(self, obs: Groups, prompt: Tensor) -> Tensor:
        return self.actor(self.read(obs, prompt), self.encoder.z(prompt)).tanh()

    def action(self, prompt: Tensor, correction: Tensor) -> Tensor:
        pose = self.layout.action(self.encoder.reference(prompt)) * self.follows_reference
        return (pose + self._scale * correction @ self.to_joints).clamp(-1, 1)

    def normalized(self, obs: Groups) -> dict[str, Tensor]:
        """Each group that some network reads, without the limbs."""
        groups = {}
        for name, x in obs.items():
            if (statistics := getattr(self, f"{name}_statistics", None)) is not None:
                body = getattr(self, f"{name}_body", None)
                x = _standardized(x, statistics) if body is None else _standardized(x @ body, statistics @ body)
                groups[name] = x.clamp(-_LARGEST_INPUT, _LARGEST_INPUT)
        return groups

    def read(self, obs: Groups, prompt: Tensor) -> Groups:
        """The networks' groups, with the prompt's reference and its difference from the robot's `gait`."""
        groups, layout, reference = self.normalized(obs), self.layout, self.encoder.reference(prompt)
        angles = reference[..., layout.angles] @ (layout.from_body.T / _TYPICAL_RADIANS)
        gait, stepping = _standardized(reference[..., layout.gait], self.encoder.statistics), reference[..., -1:]
        groups["reference"] = torch.cat([angles, gait, stepping, stepping * obs["clock"] * self._has_clock], -1)
        if "gait" in groups:
            groups["reference_error"] = gait - groups["gait"]
        return groups


class GaitExplorer(ReferenceExplorer):
    """Also asks, in some steady prompts, for what an exploring robot has just done."""

    checkpointed = (*ReferenceExplorer.checkpointed, "_recent", "_age")

    def __init__(self, agent: Any, expert: SharesClips) -> None:
        settings, env, clips = agent.settings, agent.env, Clips(expert, agent.model.actor.layout)
        super().__init__(agent, clips, settings.practice.window, settings.actor.std)
        if settings.gait_clock:
            self.policy.stride.fit(clips.references, env.control_period)
        cos, sin = (wave(2 * math.pi * self.strides_per_transition) for wave in (math.cos, math.sin))
        self._clock_step = torch.tensor([[cos, sin], [-sin, cos]]).to(agent.device)
        self._p_own, self._recent_share = settings.practice.p_own, min(self.strides_per_transition, 1)
        self._recent = torch.zeros(env.num_envs, self.layout.size)
        """Each robot's pose and velocity, as an exponential moving average over about one stride."""
        self._age = np.zeros(env.num_envs, np.int64)
        """The transitions since each robot was reset or fell."""

    def renew_prompts(self, envs: rlx.Array, present: Tensor) -> None:
        super().renew_prompts(envs, present)
        self._recent.lerp_(present, self._recent_share)
        self._recent[self._age == 0] = present[self._age == 0]
        if len(envs) and len(settled := np.flatnonzero(self._age * self._recent_share > 2)):
            own = envs[self.rng.random(len(envs)) < self._p_own]
            self.practice.ask_for(own, self._recent[self.rng.choice(settled, len(own))])

    def decide(self, obs: Groups, noise: Tensor) -> tuple[Tensor, Groups]:
        windows = to_tensor(torch.stack([self.practice.windows(ahead) for ahead in (0, 1)]), noise.device)
        clocks = torch.stack([obs["clock"], obs["clock"] @ self._clock_step])
        prompts, share = self.policy.encoder.code(windows).mean(-2), [1]
        if self.policy.rise:
            prompts, share = self.policy.rise(prompts, obs["state"])
        prompt, next_prompt = self.policy.at_phase(prompts, clocks)
        correction = perturb(self.policy.correction(obs, prompt), noise)
        extras = {"prompt": prompt, "next_prompt": next_prompt, "correction": correction}
        return self.policy.action(prompt, share[0] * correction), extras

    def observe(self, step: rlx.Step) -> None:
        super().observe(step)
        self._age = np.where(self.fell_or_ended, 0, self._age + 1)
        if self.policy.rise:
            # A robot that is down keeps a steady prompt until it is up again.
            self.needs_prompt &= ~(self.fell_or_ended & self.practice.is_steady) | step.ended
