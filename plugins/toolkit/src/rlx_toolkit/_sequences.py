"""Batches for returns over several steps."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx_protocols import SequenceSource
from rlx_toolkit._networks import to_tensor

Transforms = Mapping[str, Callable[[Tensor], Tensor]]


class Sequences:
    """Draws n sequences of at most k transitions. `transforms` are applied to columns as they are read."""

    def __init__(
        self, replay: SequenceSource, n: int, k: int, device: torch.device, transforms: Transforms | None = None
    ) -> None:
        self._replay, self._device, self._transforms = replay, device, transforms or {}
        self.states = replay.sample_sequences(n, k)
        """Indices of shape (k + 1, n)."""
        self.exists = self.states[1:] != self.states[:-1]
        """Of shape (k, n): false once the episode or the data has ended."""
        self.transitions = np.where(self.exists, self.states[:-1], self.states[self.exists.sum(0) - 1, range(n)])
        """Indices of shape (k, n). Past its end, a sequence repeats its last transition."""

    def read(self, column: str, indices: rlx.Array) -> Tensor:
        values = to_tensor(self._replay.read(column, indices), self._device)
        return self._transforms[column](values) if column in self._transforms else values

    def obs(self, groups: Iterable[str], indices: rlx.Array) -> dict[str, Tensor]:
        return {name: self.read(f"obs.{name}", indices) for name in groups}


def return_weights(exists: Tensor, discounts: Tensor) -> tuple[Tensor, Tensor]:
    """The weight (k, n) of each reward in a return, and that (n) of the last state's value.

    `exists` is 1 or 0. `discounts` is 0 for a transition that earns its own reward and nothing after it.
    """
    if len(exists) == 1:
        return exists, discounts[0]
    after = torch.where(exists > 0, discounts, 1).cumprod(0)
    return torch.cat([exists[:1], after[:-1] * exists[1:]]), after[-1]
