"""The demonstrations' mean stride, as a function of its phase and of the distance that it covers."""

from collections.abc import Sequence

import numpy as np
import scipy  # Its parts load when first used, and scipy.signal is slow to load.
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor, nn

import rlx
from rlx_fb.reference._layout import Layout
from rlx_fb.reference._mirroring import Reflection

_TERMS = 6 * 4
# What counts as walking: strides a second, the lift's amplitude in metres, and the largest speed and rate of turning.
_STRIDE_RATES, _LEAST_LIFT, _FASTEST = (0.55, 2.0), 0.015, (1.5, 1.0, 3.0)
_HUMAN_STRIDE_RATE = 1.5
"""Those rates and speeds, and the times below, are for this one. They scale with a robot's own."""
_RIDGE = 1e-3


class MeanStride(nn.Module):
    """Turns a steady reference into one that steps in time with the env's clock."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self.harmonics = nn.Buffer(torch.zeros(_TERMS, layout.size))

    def forward(self, reference: Tensor, clock: Tensor) -> Tensor:
        """What the robot should be near at this moment. Its last entry says how much it is stepping."""
        velocity = reference[..., self.layout.velocity]
        stepping = reference[..., -1:] * self.layout.briskness(velocity)
        swing = _terms(velocity / self.layout.robot.stride_rate, clock) @ self.harmonics
        return torch.cat([(reference + stepping * swing)[..., :-1], stepping], -1)

    def fit(self, clips: Sequence[Tensor], control_period: float) -> None:
        """By least squares on the frames that walk and their mirror images, given the references of each clip."""
        if self.harmonics.any():  # A trained policy keeps the stride that it learned with.
            return
        layout, mirror = self.layout, Reflection(self.layout.mirror)
        parts = zip(*(self._walking(references.numpy(), control_period) for references in clips), strict=True)
        strides, clock, swing = (torch.from_numpy(np.concatenate(part)).float() for part in parts)
        mirrored = strides * mirror.matrix.diagonal()[layout.velocity], clock * mirror.matrix[layout.lift, layout.lift]
        terms = torch.cat([_terms(strides, clock), _terms(*mirrored)]).double()
        swing = torch.cat([swing, mirror(swing)]).double()
        moments = terms.T @ terms + _RIDGE * max(len(terms), 1) * torch.eye(_TERMS)
        columns = layout.swinging
        self.harmonics[:, columns] = torch.linalg.solve(moments, terms.T @ swing[:, columns]).to(self.harmonics)

    def _walking(self, references: rlx.Array, period: float) -> tuple[rlx.Array, rlx.Array, rlx.Array]:
        """For the frames that walk: the distance and turn of a stride, its phase as a clock, and the swing."""
        layout, tempo = self.layout, self.layout.robot.stride_rate / _HUMAN_STRIDE_RATE
        means = gaussian_filter1d(references, 0.6 / min(tempo, 1) / period, axis=0)
        lift = scipy.signal.hilbert(gaussian_filter1d((references - means)[:, layout.lift], 0.08 / tempo / period))
        phase = gaussian_filter1d(np.unwrap(np.angle(lift)), 0.2 / tempo / period, mode="nearest")
        rate = np.gradient(phase) / (2 * np.pi * period)
        velocity = means[:, layout.velocity]
        walks = (rate > tempo * _STRIDE_RATES[0]) & (rate < tempo * _STRIDE_RATES[1]) & (np.abs(lift) > _LEAST_LIFT)
        walks &= (np.abs(velocity) / tempo < _FASTEST).all(1)
        walks &= layout.briskness(torch.from_numpy(velocity).to(layout.brisk)).cpu().numpy()[:, 0] >= 1
        clock = np.column_stack([np.cos(phase), np.sin(phase)])
        return velocity[walks] / rate[walks, None], clock[walks], (references - means)[walks]


def _terms(strides: Tensor, clock: Tensor) -> Tensor:
    """The first two harmonics of the phase, each times 1, the stride, and the sizes of its sideways part and turn."""
    cos, sin = clock[..., :1], clock[..., 1:]
    waves = torch.cat([clock, cos * cos - sin * sin, 2 * cos * sin], -1)
    sizes = torch.cat([torch.ones_like(cos), strides, strides[..., 1:].abs()], -1)
    return (sizes[..., None] * waves[..., None, :]).flatten(-2)
