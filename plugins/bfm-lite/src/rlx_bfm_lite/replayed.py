"""A batch of consecutive transitions, half of them mirrored."""

from dataclasses import dataclass

import torch
from torch import Tensor

import rlx
from rlx.agent_tools import Groups
from rlx.torch_tools import to_device
from rlx_bfm_lite.code import GROUPS, Code
from rlx_fb.reference import MeanStride, Reflection


@dataclass(frozen=True)
class Replayed:
    """n sequences of at most k transitions."""

    obs: Groups
    correction: Tensor
    last_correction: Tensor
    action: Tensor
    """These four are of the first transition."""
    final_obs: Groups
    final_z: Tensor
    """After the last."""
    b: Tensor
    """Of shape (k + 1, n, d): the code of each state."""
    z: Tensor
    """Of shape (k, n, d)."""
    loads: Tensor
    """Of shape (k, n, 2): on the feet, after each transition."""
    aux: Tensor
    """Of shape (k, n, terms)."""
    exists: Tensor
    """Of shape (k, n): false once the sequence is over."""
    terminated: Tensor
    """Of shape (k, n)."""


class Sampler:
    """Reads `groups` at both ends of a sequence. `sensed` are read at its start, if they are wanted."""

    def __init__(
        self,
        env: rlx.EnvSpec,
        groups: tuple[str, ...],
        sensed: tuple[str, ...],
        code: Code,
        gait: MeanStride,
        device: torch.device,
    ) -> None:
        assert env.legged
        self._groups, self._code, self._device, self._has_aux = groups, code, device, bool(env.aux_terms)
        self._gait, self._sensed = gait, [name for name in sensed if name not in groups]
        self._mirrors = {name: Reflection.of(env.legged.mirrors[name], device) for name in (*groups, *sensed)}
        self._load_mirror = Reflection.of(env.legged.mirrors["foot_load"], device)
        self._action_mirror = Reflection.of(env.legged.action_mirror, device)
        self._correction_mirror = Reflection(code.from_body @ self._action_mirror.matrix @ code.from_body.T)
        self.code_mirror = Reflection.of(code.mirror, device)

    def __call__(self, replay: rlx.SequenceSource, rows: int, steps: int, with_sensed: bool) -> Replayed:
        def read(column: str, indices: rlx.Array) -> Tensor:
            return to_device(replay.read(column, indices), self._device)

        states = replay.sample_sequences(rows, steps)
        transitions, exists = states[:-1], states[1:] != states[:-1]
        last = transitions[exists.sum(0) - 1, range(rows)]
        ends = {name: self._mirrors[name].half_(read(f"obs.{name}", states[[0, -1]])) for name in self._groups}
        further = self._sensed if with_sensed else []
        sensed = {name: self._mirrors[name].half_(read(f"obs.{name}", states[0])) for name in further}
        clocks = self._mirrors["clock"].half_(read("obs.clock", states))
        return Replayed(
            obs={name: both[0] for name, both in ends.items()} | sensed,
            correction=self._correction_mirror.half_(read("extras.correction", states[0])),
            last_correction=self._correction_mirror.half_(read("extras.last_correction", states[0])),
            action=self._action_mirror.half_(read("action", states[0])),
            final_obs={name: both[1] for name, both in ends.items()},
            final_z=self._gait(self.code_mirror.half_(read("extras.next_z", last)), clocks[-1]),
            b=self.code_mirror.half_(self._code({name: read(f"obs.{name}", states) for name in GROUPS})),
            z=self._gait(self.code_mirror.half_(read("extras.z", transitions)), clocks[:-1]),
            loads=self._load_mirror.half_(read("obs.foot_load", states[1:])),
            aux=read("info.aux", transitions) if self._has_aux else torch.zeros(steps, rows, 0, device=self._device),
            exists=to_device(exists, self._device),
            terminated=read("terminated", transitions),
        )


def discounted(rewards: Tensor, exists: Tensor, ends: Tensor, discount: float) -> tuple[Tensor, Tensor]:
    """The sum of each sequence's rewards (k, n, c), and the weight (n, 1) of the value of its final state.

    A transition that `ends` earns its own reward, and nothing after it.
    """
    assert rewards.shape[:2] == exists.shape == ends.shape
    after = torch.where(exists, discount * ~ends, 1).cumprod(0)
    weights = torch.cat([torch.ones_like(after[:1]), after[:-1]]) * exists
    return (weights[..., None] * rewards).sum(0), after[-1, :, None]
