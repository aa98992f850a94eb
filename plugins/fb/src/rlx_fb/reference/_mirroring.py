"""Swaps left and right. A symmetric robot learns from each transition and from its mirror image."""

import torch
from torch import Tensor, nn

import rlx
from rlx_protocols import LeggedSpec, Mirror


class Reflection(nn.Module):
    """A `Mirror` as a matrix, as a product is several times faster than indexing the last axis."""

    def __init__(self, mirror: Mirror) -> None:
        super().__init__()
        self.matrix = nn.Buffer(torch.eye(len(mirror.order))[:, mirror.order] * torch.tensor(mirror.signs))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.matrix

    def half_(self, x: Tensor) -> Tensor:
        """Mirrors the first half of the rows, which are the second last axis, in place."""
        half = x[..., : x.shape[-2] // 2, :]
        half.copy_(half @ self.matrix)
        return x


def half_mirrored(states: rlx.Array, robot: LeggedSpec) -> rlx.Array:
    """Mirrors every other physics state in place, so that a bias to one side does not enter each reward's prompt."""
    if mirror := robot.physics_mirror:
        states[::2] = states[::2, list(mirror.order)] * mirror.signs
    return states
