"""The networks, what they read, and the policy that is made of them."""

from collections.abc import Mapping
from itertools import groupby

import torch
from torch import Tensor, nn

import rlx
from rlx_bfm_lite._code import Code
from rlx_bfm_lite.settings import BFMLiteSettings
from rlx_fb.reference import ReferencePolicy, body_columns
from rlx_toolkit import Groups, Inputs, Layers, Network

CORRECTION_UNIT = 0.2
"""The networks' unit of action, in which useful corrections are about 1."""
REWARDS = ("nearness", "style", "aux")
"""The critic's first outputs are the values of these: the tracking reward, the discriminator's and the penalties."""

_LARGEST_INPUT = 6.0
_LEAST_SHARE = 1e-3


class Perceptron(Network):
    """Hidden layers, each followed by `after`. Its input comes from a `Reader`, and not from the normaliser."""

    def __init__(self, inputs: int, widths: list[int], outputs: int, *after: nn.Module) -> None:
        super().__init__(Inputs((), inputs))
        self.layers = Layers().perceptron([inputs, *widths], outputs, *after)

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x).float()


def _slices(columns: list[int]) -> list[slice]:
    """The runs of consecutive columns. Slicing is quicker than indexing."""
    runs = ([column for _, column in run] for _, run in groupby(enumerate(columns), lambda pair: pair[1] - pair[0]))
    return [slice(run[0], run[-1] + 1) for run in runs]


class Reader(nn.Module):
    """Makes a network's input: the prompt, its groups without the limbs and the errors between them, standardized."""

    def __init__(self, groups: tuple[str, ...], code: Code) -> None:
        super().__init__()
        self.groups, self.code = tuple(dict.fromkeys([*groups, "clock"])), code
        self._columns = [(name, run) for name in groups for run in _slices(body_columns(code.robot, name))]
        self._angles = _slices(code.body_joints)
        # The group that each column needs.
        self._sources = ["clock"] * (code.size + 2) + [name for name in groups for _ in body_columns(code.robot, name)]
        self._sources += ["state"] * len(code.body_joints) + ["root_velocity"] * 3 * ("root_velocity" in groups)
        self.size = len(self._sources)
        self.mean, self.variance = nn.Buffer(torch.zeros(self.size)), nn.Buffer(torch.ones(self.size))
        self.batches = nn.Buffer(torch.zeros(()))

    def forward(self, obs: Groups, z: Tensor) -> Tensor:
        x = (self._raw(obs, z) - self.mean) * (self.variance + 1e-4).rsqrt()
        return x.clamp(-_LARGEST_INPUT, _LARGEST_INPUT)

    def absorb(self, obs: Groups, z: Tensor, group: rlx.Group) -> None:
        """Moves the statistics toward a batch's, less and less."""
        x = self._raw(obs, z)
        mean = x.mean(0)
        moments = torch.stack([mean, (x - mean).square().mean(0)])
        group.average(moments)
        share = self.batches.add_(1).reciprocal().clamp(min=_LEAST_SHARE)
        self.mean.lerp_(moments[0], share)
        self.variance.lerp_(moments[1], share)

    def columns_beyond(self, groups: tuple[str, ...]) -> list[int]:
        """The columns that cannot be computed from these groups."""
        return [column for column, name in enumerate(self._sources) if name not in groups]

    def _raw(self, obs: Groups, z: Tensor) -> Tensor:
        errors = [z[:, run] - obs["state"][:, run] for run in self._angles]
        if "root_velocity" in self.groups:
            errors.append(z[:, self.code.velocity] - self.code.heading_velocity(obs))
        read = [obs[name][:, run] for name, run in self._columns]
        return torch.cat([z, obs["clock"] * z[:, -1:], *read, *errors], -1)


class Estimator(nn.Module):
    """Makes the actor's input from what a real robot senses. `network` predicts the rest (after Ji et al., 2022)."""

    def __init__(self, readers: Mapping[str, Reader], network: Network) -> None:
        super().__init__()
        self.actor_reader, self.reader, self.network = readers["actor"], readers["estimator"], network
        self.groups, joints = self.reader.groups, self.reader.code.robot.joints
        self._unsensed = {name: len(joints[name]) for name in self.actor_reader.groups if name not in self.groups}
        self.placement = nn.Buffer(torch.eye(self.actor_reader.size)[self.actor_reader.columns_beyond(self.groups)])
        self.is_sensed = nn.Buffer(1 - self.placement.sum(0))

    def forward(self, obs: Groups, z: Tensor) -> Tensor:
        blanks = {name: z.new_zeros(z.shape[0], size) for name, size in self._unsensed.items()}
        return self.filled(self.actor_reader({**obs, **blanks}, z), self.network(self.reader(obs, z)))

    def filled(self, actor_input: Tensor, estimates: Tensor) -> Tensor:
        return actor_input * self.is_sensed + estimates @ self.placement


class Policy(ReferencePolicy):
    """`actor` corrects the joints that keep the balance, and `gravity` adds what a limb needs to hold its pose."""

    layout: Code

    def __init__(
        self, settings: BFMLiteSettings, code: Code, reader: Reader | Estimator, actor: Network, gravity: Network
    ) -> None:
        super().__init__(code, reader.groups, code.mirror, is_symmetric=True)
        self.reader, self.actor, self.gravity = reader, actor, gravity
        self.boost, self.backward_boost = nn.Buffer(torch.zeros(code.size)), nn.Buffer(torch.zeros(code.size))
        self.boost[code.velocity] = torch.tensor(settings.velocity_gain) - 1
        self.backward_boost[code.velocity.start] = settings.backward_gain - 1

    def forward(self, obs: Groups, prompt: Tensor) -> Tensor:
        """Applies the velocity gains to a steady prompt. Training calls the parts instead, and so has no gains."""
        prompt = prompt * (1 + self.boost * prompt[:, -1:])
        return super().forward(obs, prompt + self.backward_boost * prompt.clamp(max=0) * prompt[:, -1:])

    def default_prompt(self) -> Tensor:
        reader = self.reader.actor_reader if isinstance(self.reader, Estimator) else self.reader
        prompt, height = torch.zeros_like(self.boost), self.layout.height
        prompt[height - 1], prompt[height] = -1, reader.mean[height]
        return prompt

    def at_phase(self, prompt: Tensor, clock: Tensor) -> Tensor:
        return self.stride(prompt, clock)

    def correction(self, obs: Groups, prompt: Tensor) -> Tensor:
        return self.actor(self.reader(obs, prompt))

    def action(self, prompt: Tensor, correction: Tensor) -> Tensor:
        code = self.layout
        corrections = correction @ code.from_body + self.gravity(prompt[:, code.pose]) * code.is_limb
        return (code.action(prompt) + CORRECTION_UNIT * corrections).clamp(-1, 1)
