"""The policy's distribution over actions."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_EDGE = 0.999
_SPREAD_SHIFT = math.log(math.expm1(0.5))
_LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)


class TanhNormal:
    """tanh of a normal variable. Beyond +-0.999, where atanh loses its digits, the tail's mass is spread evenly."""

    def __init__(self, outputs: Tensor) -> None:
        """The last axis holds the means, then the numbers from which the spreads come; zero gives a spread of 0.5."""
        self.mean, raw_spread = (half.contiguous() for half in outputs.chunk(2, dim=-1))
        self.spread = functional.softplus(raw_spread + _SPREAD_SHIFT) + 1e-5

    def mode(self) -> Tensor:
        return self.mean.tanh()

    def sample(self, noise: Tensor) -> Tensor:
        return torch.addcmul(self.mean, self.spread, noise).tanh()

    def log_prob(self, action: Tensor) -> Tensor:
        """Summed over the last axis."""
        assert action.shape == self.mean.shape
        inside = action.clamp(-_EDGE, _EDGE)
        score = (inside.atanh() - self.mean) / self.spread
        body = -0.5 * score.square() - self.spread.log() - (_LOG_SQRT_TWO_PI + torch.log1p(-inside.square()))
        tail = torch.special.log_ndtr(-action.sign() * score) - math.log(1 - _EDGE)
        return torch.where(action.abs() < _EDGE, body, tail).sum(dim=-1)

    def entropy(self, noise: Tensor) -> Tensor:
        """An unbiased estimate from one standard normal draw per number, summed over the last axis."""
        drawn = torch.addcmul(self.mean, self.spread, noise)
        log_tanh_slope = 2 * (math.log(2) - drawn - functional.softplus(-2 * drawn))
        return (self.spread.log() + log_tanh_slope + (0.5 + _LOG_SQRT_TWO_PI)).sum(dim=-1)
