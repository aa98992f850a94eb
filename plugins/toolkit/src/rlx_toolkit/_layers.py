"""Layers for single networks and for ensembles, whose members run as one batched product."""

import copy
import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class EnsembleLinear(nn.Module):
    """Maps (members, rows, inputs), or (rows, inputs) shared by all members, to (members, rows, outputs)."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        return torch.baddbmm(self.bias, x if x.ndim == 3 else x.expand(weight.shape[0], -1, -1), weight)


class EnsembleNorm(nn.Module):
    """Layer norm with a scale and shift for each member."""

    def __init__(self, members: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(members, 1, size))
        self.bias = nn.Parameter(torch.empty(members, 1, size))

    def forward(self, x: Tensor) -> Tensor:
        weight, bias, size = self.weight, self.bias, x.shape[-1:]
        if weight.shape[0] == 1:
            return functional.layer_norm(x, size, weight.view(-1), bias.view(-1))
        # On a CPU, layer_norm is a third faster when it is given a scale and a shift.
        unit = functional.layer_norm(x, size, weight.new_ones(size), weight.new_zeros(size))
        return torch.addcmul(bias, unit, weight)


class Tanh(nn.Module):
    """Overwrites its input. On AMD processors, PyTorch's tanh takes twice as long as 2 sigmoid(2 x) - 1."""

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and x.dtype == torch.float32) or torch.compiler.is_compiling():
            return x.tanh()
        return _TanhBySigmoid.apply(x) if x.requires_grad else _tanh_by_sigmoid_(x)


def _tanh_by_sigmoid_(x: Tensor) -> Tensor:
    x = x.add_(x).sigmoid_()
    return x.add_(x).sub_(1.0)


class _TanhBySigmoid(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.mark_dirty(x)
        context.save_for_backward(_tanh_by_sigmoid_(x))
        return x

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward.default(gradient, *context.saved_tensors)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Shortcut(nn.Sequential):
    """Layers whose parameters start at zero, such as a linear output."""


@dataclass(frozen=True)
class Layers:
    """Builds the pieces of one network: an ensemble if `members` is given, with outputs (members, rows, size).

    A `kind` is `simple`, for ReLU layers, or `residual`, for blocks with layer norm and Mish.
    """

    members: int | None = None

    def linear(self, inputs: int, outputs: int) -> nn.Module:
        return EnsembleLinear(self.members, inputs, outputs) if self.members else nn.Linear(inputs, outputs)

    def norm(self, size: int) -> nn.Module:
        return EnsembleNorm(self.members, size) if self.members else nn.LayerNorm(size)

    def mlp(self, inputs: int, width: int, hidden: int, outputs: int) -> nn.Sequential:
        """`hidden` layers, the first with layer norm and tanh, and a linear output."""
        if not hidden:
            return nn.Sequential(self.linear(inputs, outputs))
        first = [self.linear(inputs, width), self.norm(width), Tanh()]
        return nn.Sequential(*first, *self._relus(width, hidden - 1), self.linear(width, outputs))

    def perceptron(self, widths: list[int], outputs: int, *after: nn.Module) -> nn.Sequential:
        """From `widths[0]` inputs through hidden layers, each with copies of `after`, to an output that starts at 0."""
        hidden = [layer for sizes in pairwise(widths) for layer in (self.linear(*sizes), *copy.deepcopy(after))]
        return nn.Sequential(*hidden, self.shortcut(widths[-1], outputs))

    def embedding(self, kind: str, inputs: int, width: int, depth: int) -> nn.Sequential:
        """`depth` layers that end in half the width."""
        if kind == "simple":
            return self.mlp(inputs, width, depth - 1, width // 2).append(nn.ReLU(inplace=True))
        return nn.Sequential(
            *self._block(inputs, width), *self._residuals(width, depth - 2), *self._block(width, width // 2)
        )

    def trunk(self, kind: str, width: int, hidden: int, outputs: int) -> nn.Sequential:
        """`hidden` layers on an input of `width`, and a linear output."""
        if kind == "simple":
            return nn.Sequential(*self._relus(width, hidden), self.linear(width, outputs))
        return nn.Sequential(*self._residuals(width, hidden), self.norm(width), self.linear(width, outputs))

    def shortcut(self, inputs: int, outputs: int) -> nn.Module:
        return Shortcut(self.linear(inputs, outputs))

    def _relus(self, width: int, count: int) -> list[nn.Module]:
        return [layer for _ in range(count) for layer in (self.linear(width, width), nn.ReLU(inplace=True))]

    def _block(self, inputs: int, outputs: int) -> list[nn.Module]:
        return [self.norm(inputs), self.linear(inputs, outputs), nn.Mish()]

    def _residuals(self, width: int, count: int) -> list[nn.Module]:
        return [Residual(*self._block(width, width)) for _ in range(count)]


@torch.no_grad()
def initialize(network: nn.Module, generator: torch.Generator) -> None:
    """Orthogonal weights, with gain sqrt(2) in ensembles and 1 elsewhere; unit norms; every other parameter zero."""
    for layer in network.modules():
        for name, parameter in layer.named_parameters(recurse=False):
            if not name.startswith("weight"):
                parameter.zero_()
            elif isinstance(layer, EnsembleLinear):
                for member in parameter:
                    nn.init.orthogonal_(member, gain=math.sqrt(2), generator=generator)
            elif parameter.ndim < 2 or isinstance(layer, nn.LayerNorm | EnsembleNorm):
                parameter.fill_(1)
            else:
                nn.init.orthogonal_(parameter, generator=generator)
    for layer in network.modules():
        if isinstance(layer, Shortcut):
            for parameter in layer.parameters():
                parameter.zero_()
