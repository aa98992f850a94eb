"""A network together with its optimiser and its target copy."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

import rlx
from rlx import torch_tools
from rlx_fb.layers import initialize
from rlx_fb.networks import Network


@dataclass(frozen=True)
class Blueprint:
    """A network on the meta device, where it takes no memory, and how it is to be trained."""

    network: Network
    lr: float
    weight_decay: float
    max_grad_norm: float | None = None
    tau: float | None = None
    """The rate of its target copy, if it has one."""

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
    """Keeps all weights in one flat tensor, so that Adam, clipping and the target step are one operation each."""

    def __init__(self, blueprint: Blueprint, generator: torch.Generator, group: rlx.Group) -> None:
        self._blueprint = blueprint
        self._group = group
        self._flat = torch.empty(blueprint.parameters, device=generator.device)
        self.online = _view_of(blueprint.network, self._flat, requires_grad=True)
        self.frozen = _view_of(blueprint.network, self._flat, requires_grad=False)
        """The online weights, for passes that must not compute gradients for them."""
        initialize(self.online, generator)
        torch_tools.share_weights([self._flat], group)
        self._flat_target = self._flat if blueprint.tau is None else self._flat.clone()
        self.target = _view_of(blueprint.network, self._flat_target, requires_grad=False)
        self.parameters = list(self.online.parameters())
        self._optimizer = torch.optim.Adam([self._flat], blueprint.lr, weight_decay=blueprint.weight_decay, fused=True)

    def scale_rate(self, factor: float) -> None:
        self._optimizer.param_groups[0]["lr"] = factor * self._blueprint.lr

    def move_target(self) -> None:
        if self._blueprint.tau is not None:
            self._flat_target.lerp_(self._flat, self._blueprint.tau)

    def apply(self, gradients: tuple[Tensor, ...]) -> None:
        """One Adam step on gradients that are in the order of `parameters`."""
        self._flat.grad = torch.cat([gradient.flatten() for gradient in gradients])
        self._group.average(self._flat.grad)
        if self._blueprint.max_grad_norm is not None:
            nn.utils.clip_grad_norm_(self._flat, self._blueprint.max_grad_norm)
        self._optimizer.step()

    def tensors(self) -> dict[str, Tensor]:
        """Online and target weights by name."""
        tensors = self.frozen.state_dict(prefix="online.")
        return tensors if self._blueprint.tau is None else tensors | self.target.state_dict(prefix="target.")

    def optimizer_state(self) -> rlx.State:
        return torch_tools.to_state(self._optimizer.state_dict()["state"])

    def load_optimizer_state(self, state: rlx.State) -> None:
        # Rates come from the settings, so that an override on resume takes effect.
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": torch_tools.from_state(state)})


def descend(loss: Tensor, *networks: Trained) -> None:
    """One backward pass, then one step of each network's optimiser."""
    gradients = torch.autograd.grad(loss, [parameter for network in networks for parameter in network.parameters])
    for network in networks:
        count = len(network.parameters)
        network.apply(gradients[:count])
        gradients = gradients[count:]
