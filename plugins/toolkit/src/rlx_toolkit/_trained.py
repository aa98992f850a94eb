"""A network together with its optimiser and its target copy."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

import rlx
from rlx_toolkit import torch_tools
from rlx_toolkit._layers import initialize
from rlx_toolkit._networks import Network

_ADAM_DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}


@dataclass(frozen=True)
class Blueprint:
    """A network on the meta device, where it takes no memory, and how it is to be trained with Adam.

    It may have parameters but no buffers. Those named `weight` start orthogonal, or at 1 in a norm, and others at 0.
    A network with no parameter on the meta device starts from its own weights instead.
    With `tau`, it has a target copy, which `move_targets` moves that share of the way. Otherwise it is its own target.
    """

    network: Network
    lr: float
    weight_decay: float
    max_grad_norm: float | None = None
    tau: float | None = None
    skips_non_finite: bool = False
    """Whether a step whose gradient is not finite is left out. It needs `max_grad_norm`."""

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    @property
    def memory_bytes(self) -> int:
        """Weights, gradients before and after they are joined, two Adam moments and the target."""
        return 4 * self.parameters * (5 if self.tau is None else 6)


def _view_of(network: Network, flat: Tensor, requires_grad: bool) -> Network:
    """A copy of `network` whose parameters are slices of `flat`."""
    view = copy.deepcopy(network)
    shapes = {name: parameter.shape for name, parameter in network.named_parameters()}
    slices = flat.detach().split([shape.numel() for shape in shapes.values()])
    view.load_state_dict(
        {name: part.view(shapes[name]) for name, part in zip(shapes, slices, strict=True)}, assign=True
    )
    return view.requires_grad_(requires_grad)


class Trained:
    """A network as `online`, `frozen` and `target`. `descend` trains it, with gradients averaged over the ranks.

    `frozen` shares the online weights, and computes no gradients for them.
    All weights are in one flat tensor, so that Adam, clipping and the target step are one operation each.
    """

    def __init__(self, blueprint: Blueprint, generator: torch.Generator, group: rlx.Group) -> None:
        self._blueprint = blueprint
        self._group = group
        self._flat = torch.empty(blueprint.parameters, device=generator.device)
        self.online = _view_of(blueprint.network, self._flat, requires_grad=True)
        self.frozen = _view_of(blueprint.network, self._flat, requires_grad=False)
        if any(parameter.is_meta for parameter in blueprint.network.parameters()):
            initialize(self.online, generator)
        else:
            self._flat.copy_(nn.utils.parameters_to_vector(blueprint.network.parameters()).detach())
        torch_tools.share_weights([self._flat], group)
        self._flat_target = self._flat if blueprint.tau is None else self._flat.clone()
        self.target = _view_of(blueprint.network, self._flat_target, requires_grad=False)
        self.parameters = list(self.online.parameters())
        # A recorded CUDA graph reads a tensor anew at each replay, but would keep a number.
        self._lr = self._flat.new_full((), blueprint.lr) if self._flat.is_cuda else blueprint.lr
        self._adam = {name: torch.zeros_like(self._flat) for name in ("exp_avg", "exp_avg_sq")}
        self._adam["step"] = self._flat.new_zeros(())

    def scale_rate(self, factor: float) -> None:
        lr = factor * self._blueprint.lr
        self._lr = self._lr.fill_(lr) if isinstance(self._lr, Tensor) else lr

    def move_target(self) -> None:
        if self._blueprint.tau is not None:
            self._flat_target.lerp_(self._flat, self._blueprint.tau)

    def apply(self, gradients: tuple[Tensor, ...]) -> Tensor | None:
        """One Adam step on gradients that are in the order of `parameters`. If it clips, it returns their norm."""
        self._flat.grad = torch.cat([gradient.flatten() for gradient in gradients])
        self._group.average(self._flat.grad)
        limit = self._blueprint.max_grad_norm
        norm = None if limit is None else nn.utils.clip_grad_norm_(self._flat, limit)
        # The bookkeeping of the class torch.optim.Adam takes several times as long as this, for a small network.
        adam(
            [self._flat],
            [self._flat.grad],
            [self._adam["exp_avg"]],
            [self._adam["exp_avg_sq"]],
            [],
            [self._adam["step"]],
            fused=True,
            found_inf=(~norm.isfinite()).float() if norm is not None and self._blueprint.skips_non_finite else None,
            lr=self._lr,
            weight_decay=self._blueprint.weight_decay,
            **_ADAM_DEFAULTS,
        )
        return norm

    def tensors(self) -> dict[str, Tensor]:
        """Online and target weights by name."""
        tensors = self.frozen.state_dict(prefix="online.")
        return tensors if self._blueprint.tau is None else tensors | self.target.state_dict(prefix="target.")

    def optimizer_state(self) -> rlx.State:
        return torch_tools.to_state(self._adam)

    def load_optimizer_state(self, state: rlx.State) -> None:
        torch_tools.load_tensors(self._adam, state)


def decay_rates(networks: Iterable[Trained], updates: int, decay_updates: int | None) -> None:
    """Takes the learning rates linearly to a tenth over `decay_updates`."""
    if decay_updates:
        for network in networks:
            network.scale_rate(1 - 0.9 * min(updates / decay_updates, 1))


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    """Whether a `precision` means bfloat16 here. `auto` does only on hardware that does not have to emulate it."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def descend(loss: Tensor, *networks: Trained) -> None:
    """One backward pass, then one step of each network's optimiser."""
    gradients = torch.autograd.grad(loss, [parameter for network in networks for parameter in network.parameters])
    for network in networks:
        count = len(network.parameters)
        network.apply(gradients[:count])
        gradients = gradients[count:]
