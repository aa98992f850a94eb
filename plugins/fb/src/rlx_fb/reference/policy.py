"""The code of a state and the policy, for an FB agent whose prompts carry a reference."""

from dataclasses import replace

import torch
from torch import Tensor, nn

import rlx
from rlx.agent_tools import Groups, Inputs, Network, ObsNormalizer, to_sphere
from rlx_fb.reference.layout import GaitLayout
from rlx_fb.reference.mirroring import Reflection
from rlx_fb.reference.stride import MeanStride
from rlx_fb.settings import FBSettings

_LARGEST_INPUT = 6.0
_TYPICAL_RADIANS = 0.33


def body_columns(robot: rlx.LeggedSpec, group: str) -> list[int]:
    """The columns of a group that are not about a limb. Networks read only these, as the limbs follow the prompt."""
    limbs = {joint for limb in robot.limbs for joint in limb}
    return [column for column, joint in enumerate(robot.joints[group]) if joint not in limbs]


def body_inputs(inputs: Inputs, robot: rlx.LeggedSpec) -> Inputs:
    return replace(inputs, size=sum(len(body_columns(robot, name)) for name in inputs.names))


def with_reference(inputs: Inputs, robot: rlx.LeggedSpec) -> Inputs:
    """The inputs of a network that also reads the groups which `ReferencePolicy.read` adds."""
    gait = len(robot.joints["gait"])
    added = {"reference": len(body_columns(robot, "pd_targets")) + gait + 3}
    added |= {"reference_error": gait} if "gait" in inputs.names else {}
    return Inputs((*inputs.names, *added), inputs.size + sum(added.values()))


class Encoder(nn.Module):
    """The code of a state is its B, the B of its mirror image, and its reference. A prompt is a mean of codes."""

    def __init__(self, backward: Network, statistics: Tensor, robot: rlx.LeggedSpec, z_dim: int) -> None:
        super().__init__()
        self.backward, self.layout, self.z_dim = backward, GaitLayout(robot), z_dim
        self.statistics = nn.Buffer(statistics)
        self.signs = nn.Buffer(torch.tensor([[1] * statistics.shape[1], robot.mirrors["gait"].signs]).float())
        swap = rlx.Mirror((*range(z_dim, 2 * z_dim), *range(z_dim)), (1,) * (2 * z_dim))
        self.mirror = rlx.Mirror.joined(swap, self.layout.mirror)
        self.size = len(self.mirror.order)

    def forward(self, obs: Groups) -> Tensor:
        return self.code(self.layout(obs))

    def code(self, reference: Tensor) -> Tensor:
        both = standardized(reference[..., None, self.layout.gait] * self.signs, self.statistics)
        return torch.cat([self.backward({"gait": both}).flatten(-2), reference], -1)

    def z(self, prompt: Tensor) -> Tensor:
        return to_sphere(prompt[..., : self.z_dim])

    def reference(self, prompt: Tensor) -> Tensor:
        return prompt[..., 2 * self.z_dim :]

    def shifted(self, prompt: Tensor, reference: Tensor) -> Tensor:
        """Changes a prompt's codes by as much as they differ between its own reference and this one."""
        own, new = self.code(torch.stack([self.reference(prompt), reference])).unbind()
        return prompt + new - own


def standardized(x: Tensor, statistics: Tensor) -> Tensor:
    """Standardizes x by `statistics`, whose rows are the mean and the variance."""
    return (x - statistics[0]) * (statistics[1] + 1e-5).rsqrt()


class ReferencePolicy(nn.Module):
    """From raw observations and a prompt to the action: the reference's pose, and the actor's correction to it."""

    def __init__(
        self, settings: FBSettings, robot: rlx.LeggedSpec, actor: Network, encoder: Encoder, normalizer: ObsNormalizer
    ) -> None:
        super().__init__()
        assert settings.practice
        self.actor, self.encoder, self.stride = actor, encoder, MeanStride(robot, encoder.layout)
        self.groups = tuple(name for name in dict.fromkeys([*actor.inputs.names, "clock"]) if name in robot.joints)
        self._settings, self._scale = settings, settings.practice.correction_scale
        layout = encoder.layout
        self.is_fed = nn.Buffer(torch.ones_like(layout.is_limb) if settings.feedforward else layout.is_limb.clone())
        for name, statistics in normalizer.tensors().items():
            self.register_buffer(f"{name}_statistics", statistics)
            if len(kept := body_columns(robot, name)) < statistics.shape[1]:
                self.register_buffer(f"{name}_body", torch.eye(statistics.shape[1])[:, kept])
        mirrors = {name: robot.mirrors[name] for name in self.groups if settings.mirror}
        for name, mirror in (mirrors | {"prompt": encoder.mirror, "action": robot.action_mirror}).items():
            self.register_buffer(f"{name}_mirror", Reflection.of(mirror, torch.device("cpu")).matrix)

    def forward(self, obs: Groups, prompt: Tensor) -> Tensor:
        prompt = self.at_phase(prompt, obs["clock"])
        if not self._settings.mirror:
            return self.action(prompt, self.correction(obs, prompt))
        # The actor is only nearly symmetric, and would veer to one side.
        rows = {name: obs[name] for name in self.groups} | {"prompt": prompt}
        both = {name: torch.cat([x, x @ self.get_buffer(f"{name}_mirror")]) for name, x in rows.items()}
        prompts = both.pop("prompt")
        actions = self.action(prompts, self.correction(both, prompts)).unflatten(0, (2, -1))
        return (actions[0] + actions[1] @ self.get_buffer("action_mirror")) / 2

    def at_phase(self, prompt: Tensor, clock: Tensor) -> Tensor:
        """Moves a steady prompt along the mean stride, to the clock's phase."""
        if not self._settings.gait_clock:
            return prompt
        return self.encoder.shifted(prompt, self.stride(self.encoder.reference(prompt), clock))

    def correction(self, obs: Groups, prompt: Tensor) -> Tensor:
        """The actor's mean action, in [-1, 1]."""
        return self.actor(self.read(obs, prompt), self.encoder.z(prompt)).tanh()

    def action(self, prompt: Tensor, correction: Tensor) -> Tensor:
        layout = self.encoder.layout
        pose = layout.action(self.encoder.reference(prompt)) * self.is_fed
        return (pose + self._scale * correction @ layout.from_body).clamp(-1, 1)

    def normalized(self, obs: Groups) -> dict[str, Tensor]:
        """Each group that some network reads, without the limbs."""
        groups = {}
        for name, x in obs.items():
            if (statistics := getattr(self, f"{name}_statistics", None)) is not None:
                body = getattr(self, f"{name}_body", None)
                x = standardized(x, statistics) if body is None else standardized(x @ body, statistics @ body)
                groups[name] = x.clamp(-_LARGEST_INPUT, _LARGEST_INPUT)
        return groups

    def read(self, obs: Groups, prompt: Tensor) -> Groups:
        """The networks' groups, with the prompt's reference and its difference from the robot's `gait`."""
        groups, layout, reference = self.normalized(obs), self.encoder.layout, self.encoder.reference(prompt)
        angles = reference[..., layout.angles] @ (layout.from_body.T / _TYPICAL_RADIANS)
        gait = standardized(reference[..., layout.gait], self.encoder.statistics)
        stepping = reference[..., -1:]
        groups["reference"] = torch.cat(
            [angles, gait, stepping, stepping * obs["clock"] * self._settings.gait_clock], -1
        )
        if "gait" in groups:
            groups["reference_error"] = gait - groups["gait"]
        return groups
