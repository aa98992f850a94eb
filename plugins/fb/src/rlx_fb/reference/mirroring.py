"""Swaps left and right. A symmetric robot learns from each transition and from its mirror image."""

from dataclasses import dataclass

import torch
from torch import Tensor

import rlx


@dataclass(frozen=True)
class Reflection:
    """An `rlx.Mirror` as a matrix, as a product is several times faster than indexing the last axis."""

    matrix: Tensor

    @classmethod
    def of(cls, mirror: rlx.Mirror, device: torch.device) -> "Reflection":
        return cls(torch.eye(len(mirror.order), device=device)[:, mirror.order] * torch.tensor(mirror.signs).to(device))

    def __call__(self, x: Tensor) -> Tensor:
        return x @ self.matrix

    def half_(self, x: Tensor) -> Tensor:
        """Mirrors the first half of the rows, which are the second last axis, in place."""
        half = x[..., : x.shape[-2] // 2, :]
        half.copy_(self(half))
        return x
