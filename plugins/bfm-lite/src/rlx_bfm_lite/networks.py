"""The policy, the critic and the discriminator, and what they read."""

from collections.abc import Callable
from itertools import groupby
from typing import cast

import torch
from torch import Tensor, nn

import rlx
from rlx.agent_tools import Groups, Inputs, Network, Shortcut
from rlx_bfm_lite.code import Code
from rlx_bfm_lite.settings import BFMLiteSettings
from rlx_fb.reference import MeanStride, Reflection

CORRECTION_UNIT = 0.2
"""The networks' unit of action, in which useful corrections are about 1."""
REWARDS = ("nearness", "style", "aux")
"""The critic's first outputs are the values of these."""

_LARGEST_INPUT = 6.0
_LEAST_SHARE = 1e-3


class Perceptron(Network):
    """Hidden layers, each followed by the layers of `after`, and an output that starts at zero."""

    def __init__(self, inputs: Inputs, widths: list[int], outputs: int, *after: Callable[[int], nn.Module]) -> None:
        super().__init__(inputs)
        self.layers = nn.Sequential()
        for before, width in zip([inputs.size, *widths], widths, strict=False):
            self.layers.extend([nn.Linear(before, width), *(layer(width) for layer in after)])
        self.layers.append(Shortcut(nn.Linear(widths[-1], outputs)))

    def forward(self, x: Tensor, bfloat16: bool = False) -> Tensor:
        if not bfloat16:
            return self.layers(x)
        with torch.autocast(x.device.type, torch.bfloat16):
            return self.layers(x).float()


class Reader(nn.Module):
    """Makes a network's input: its groups, the prompt and the errors from it, each standardized.

    It leaves out what the groups hold of the limbs, as those follow the prompt.
    """

    def __init__(self, groups: tuple[str, ...], robot: rlx.LeggedSpec, code: Code) -> None:
        super().__init__()
        self.groups, self.code = tuple(dict.fromkeys([*groups, "clock"])), code

        def runs(joints: tuple[int | None, ...]) -> list[slice]:
            parts = groupby(range(len(joints)), lambda column: joints[column] in code.limb_joints)
            return [slice(run[0], run[-1] + 1) for run in (list(run) for is_limb, run in parts if not is_limb)]

        self._columns = [(name, run) for name in groups for run in runs(robot.joints[name])]
        self._angles = runs(tuple(range(len(robot.reach))))
        read = sum(run.stop - run.start for _, run in self._columns)
        self.size = read + code.size + 2 + len(code.body_joints) + 3 * ("root_velocity" in groups)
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
        sources = ["clock"] * (self.code.size + 2)
        sources += [name for name, run in self._columns for _ in range(run.start, run.stop)]
        sources += ["state"] * len(self.code.body_joints)
        sources += ["root_velocity"] * (self.size - len(sources))
        return [column for column, name in enumerate(sources) if name not in groups]

    def _raw(self, obs: Groups, z: Tensor) -> Tensor:
        errors = [z[:, run] - obs["state"][:, run] for run in self._angles]
        if "root_velocity" in self.groups:
            errors.append(z[:, self.code.velocity] - self.code.heading_velocity(obs))
        read = [obs[name][:, run] for name, run in self._columns]
        return torch.cat([z, obs["clock"] * z[:, -1:], *read, *errors], -1)


class Policy(nn.Module):
    """From raw observations and a prompt to the action: the prompt's own pose, and corrections to it.

    `actor` corrects the joints that keep the balance. `holding` adds what a limb needs to hold a pose against gravity.
    `senses` makes the actor's input from the observation `groups`.
    """

    def __init__(
        self,
        gait: MeanStride,
        senses: nn.Module,
        actor: Network,
        holding: Network,
        settings: BFMLiteSettings,
        robot: rlx.LeggedSpec,
    ) -> None:
        super().__init__()
        self.code = cast(Code, gait.layout)
        self.gait, self.senses, self.actor, self.holding = gait, senses, actor, holding
        self.groups = cast(tuple[str, ...], senses.groups)
        self.boost = nn.Buffer(torch.zeros_like(gait.harmonics[0]))
        self.boost[self.code.velocity] = torch.tensor(settings.velocity_gain) - 1
        self.backward_boost = nn.Buffer(torch.zeros_like(self.boost))
        self.backward_boost[self.code.velocity.start] = settings.backward_gain - 1
        mirrors = {name: robot.mirrors[name] for name in self.groups} | {
            "z": self.code.mirror,
            "action": robot.action_mirror,
        }
        for name, mirror in mirrors.items():
            self.register_buffer(f"{name}_mirror", Reflection.of(mirror, self.boost.device).matrix)

    def forward(self, obs: Groups, z: Tensor) -> Tensor:
        """For a user's prompt, with the gain. Training calls the parts instead.

        The action is the mean of the networks' own and of their mirror image's, as either alone veers to one side.
        """
        z = z * (1 + self.boost * z[:, -1:])
        z = self.gait(z + self.backward_boost * z.clamp(max=0) * z[:, -1:], obs["clock"])
        both = {name: torch.cat([x, x @ self.get_buffer(f"{name}_mirror")]) for name, x in {**obs, "z": z}.items()}
        actions = self.action(both["z"], self.correction(both, both["z"])).unflatten(0, (2, -1))
        return (actions[0] + actions[1] @ self.get_buffer("action_mirror")) / 2

    def correction(self, obs: Groups, z: Tensor) -> Tensor:
        return self.actor(self.senses(obs, z))

    def action(self, z: Tensor, correction: Tensor) -> Tensor:
        code = self.code
        corrections = correction @ code.from_body + self.holding(z[:, code.pose]) * code.is_limb
        return (code.action(z) + CORRECTION_UNIT * corrections).clamp(-1, 1)
