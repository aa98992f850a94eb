"""The policy, the critic and the discriminator, and what they read."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

import rlx
from rlx_bfm_lite.code import Code
from rlx_fb.layers import Shortcut
from rlx_fb.networks import Groups, Inputs, Network

CORRECTION_UNIT = 0.2
"""The networks' unit of action, in which useful corrections are about 1."""

_LARGEST_INPUT = 6.0
_LEAST_SHARE = 1e-3


class Perceptron(Network):
    """Hidden layers that may run in bfloat16, and an output in float32 that starts at zero."""

    def __init__(self, inputs: Inputs, widths: list[int], outputs: int, *after: Callable[[int], nn.Module]) -> None:
        super().__init__(inputs)
        self.hidden = nn.Sequential()
        for before, width in zip([inputs.size, *widths], widths, strict=False):
            self.hidden.extend([nn.Linear(before, width), *(layer(width) for layer in after)])
        self.output = Shortcut(nn.Linear(widths[-1], outputs))

    def forward(self, x: Tensor, bfloat16: bool = False) -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16, enabled=bfloat16):
            x = self.hidden(x)
        return self.output(x.float())


class Reader(nn.Module):
    """Makes a network's input: its groups, the prompt and the errors from it, each standardized."""

    def __init__(self, groups: Inputs, code: Code) -> None:
        super().__init__()
        self.groups, self.code = groups, code
        size = self.size(groups, code)
        self.mean, self.variance = nn.Buffer(torch.zeros(size)), nn.Buffer(torch.ones(size))
        self.batches = nn.Buffer(torch.zeros(()))

    @staticmethod
    def size(groups: Inputs, code: Code) -> int:
        return groups.size + code.size + code.angles.stop + 3 * ("root_velocity" in groups.names)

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

    def _raw(self, obs: Groups, z: Tensor) -> Tensor:
        code = self.code
        errors = [z[:, code.angles] - obs["state"][:, code.angles]]
        if "root_velocity" in self.groups.names:
            motion = obs["root_velocity"]
            errors.append(z[:, code.velocity] - torch.cat([motion[:, :2], motion[:, 5:]], -1))
        return torch.cat([*(obs[name] for name in self.groups.names), z[:, :-1], code.spread(z), *errors], -1)


class Policy(nn.Module):
    """From raw observations and a prompt to the action: the prompt's own pose, and a correction."""

    def __init__(self, reader: Reader, network: Network) -> None:
        super().__init__()
        self.reader, self.network = reader, network

    def forward(self, obs: Groups, z: Tensor) -> Tensor:
        return self.action(z, self.correction(obs, z))

    def correction(self, obs: Groups, z: Tensor) -> Tensor:
        # Autocast is not exported, so this goes past it.
        return self.network.output(self.network.hidden(self.reader(obs, z)))

    def action(self, z: Tensor, correction: Tensor) -> Tensor:
        return (self.reader.code.action(z) + CORRECTION_UNIT * correction).clamp(-1, 1)
