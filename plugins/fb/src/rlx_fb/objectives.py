"""What the actor does with a task z, and so what prompt a reward stands for: as published, or by matching."""

from dataclasses import dataclass

import torch
from torch import Tensor

import rlx
from rlx_fb import losses
from rlx_fb.settings import FBSettings


class Objective:
    """As published: the actor climbs F . z, and a reward's prompt is the mean of r B."""

    def values(self, f: Tensor, z: Tensor, b: Tensor, b_inputs: Tensor) -> Tensor:
        """Of shape (members, rows). `b` are the batch's codes, and `b_inputs` what B read for them."""
        return (f * z).sum(-1)

    def regularized(self, loss: Tensor, scale: Tensor, before_tanh: Tensor) -> Tensor:
        """The actor's whole loss. `scale` is the mean size of the values."""
        return loss

    def reward_weights(self, rewards: Tensor, weighted: bool) -> Tensor:
        """The weight of each state's code in each task's prompt."""
        return _leaning(rewards, weighted)


@dataclass(frozen=True)
class Matching(Objective):
    """All that is not in the papers, for networks too small to climb F . z. `ActorSettings` describes the fields."""

    overshoot_penalty: float
    compare_decoded: bool
    action_penalty: float
    discount: float

    def values(self, f: Tensor, z: Tensor, b: Tensor, b_inputs: Tensor) -> Tensor:
        if self.compare_decoded:
            decoder = losses.decoder(b, b_inputs)
            f, z = f @ decoder, z @ decoder
        return losses.task_values(f, z, self.overshoot_penalty, self.discount)

    def regularized(self, loss: Tensor, scale: Tensor, before_tanh: Tensor) -> Tensor:
        return loss + self.action_penalty * scale * before_tanh.square().mean()

    def reward_weights(self, rewards: Tensor, weighted: bool) -> Tensor:
        # Without the overshoot penalty, z is still a direction to climb and not a point to reach.
        return (mean_weights if self.overshoot_penalty else _leaning)(rewards, weighted)


def objective_of(settings: FBSettings) -> Objective:
    actor = settings.actor
    departures = actor.overshoot_penalty, actor.compare_decoded, actor.action_penalty
    return Matching(*departures, settings.discount) if any(departures) else Objective()


def mean_weights(rewards: Tensor, weighted: bool, sharpness: float = 10) -> Tensor:
    """Weights that sum to 1 for each task, for a policy that brings B to its prompt."""
    # They must not be negative, and adding a constant to a reward keeps its task.
    weights = _leaning(rewards - rewards.amin(1, keepdim=True).clamp(max=0), weighted, sharpness)
    return weights / weights.sum(1, keepdim=True)


def _leaning(rewards: Tensor, weighted: bool, sharpness: float = 10) -> Tensor:
    """`weighted` leans on the best states by softmax(sharpness r)."""
    if not rewards.isfinite().all() or not rewards.any(dim=1).all():
        raise rlx.InputError("a reward must be finite, and other than zero in some sampled state, to give a prompt")
    return rewards * (torch.softmax(sharpness * rewards, dim=1) if weighted else 1 / rewards.shape[1])
