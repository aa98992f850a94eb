"""Adam with a clipped gradient, which skips a step that is not finite without asking the device."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

import rlx
from rlx.torch_tools import load_tensors, to_state

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8


class GuardedAdam:
    """The moments of all of a network's parameters are flat tensors, so a step takes few operations."""

    def __init__(self, parameters: Iterable[nn.Parameter], max_norm: float, group: rlx.Group) -> None:
        self.parameters, self._max_norm, self._group = list(parameters), max_norm, group
        sizes = [parameter.numel() for parameter in self.parameters]
        self._change = self.parameters[0].new_zeros(sum(sizes))
        self._changes = [
            part.view_as(like) for part, like in zip(self._change.split(sizes), self.parameters, strict=True)
        ]
        self._state = {name: torch.zeros_like(self._change) for name in ("exp_avg", "exp_avg_sq")}
        self._state["step"] = self._change.new_zeros(())

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float) -> Tensor:
        """Gives the norm of the gradient averaged over the ranks, which therefore all skip the same steps."""
        gradient = torch.cat([part.reshape(-1) for part in gradients])
        self._group.average(gradient)
        norm = torch.linalg.vector_norm(gradient)
        taken = (norm < torch.inf).to(norm.dtype)
        gradient.mul_((self._max_norm / (norm + 1e-6)).clamp_max_(1)).nan_to_num_(0, 0, 0)

        steps = self._state["step"].add_(taken).clamp_min(1)
        mean = self._state["exp_avg"].lerp_(gradient, (1 - _MEAN_DECAY) * taken)
        square = self._state["exp_avg_sq"].lerp_(gradient.square_(), (1 - _SQUARE_DECAY) * taken)
        spread = (square / (1 - _SQUARE_DECAY**steps)).sqrt_().add_(_EPSILON)
        torch.div(mean, spread, out=self._change).mul_(rate * taken / (_MEAN_DECAY**steps - 1))
        torch._foreach_add_(list(self.parameters), self._changes)
        return norm

    def state_dict(self) -> rlx.State:
        return to_state(self._state)

    def load_state_dict(self, state: rlx.State) -> None:
        load_tensors(self._state, state)
