"""What the discriminator sees. It is an adversarial motion prior (Peng et al., 2021) for each velocity."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

import rlx
from rlx_bfm_lite._code import Code
from rlx_fb.reference import Clips
from rlx_toolkit import to_tensor

# Typical sizes: of a leg's angle, of its rate, and of a speed forward, sideways and in turning.
_ANGLE, _RATE, _VELOCITY = 0.3, 2.5, (0.5, 0.5, 1.2)
_CANDIDATES_PER_ROW = 2
_VELOCITY_SECONDS = 1.0


class StyleFeatures:
    """Describes a transition by the legs' angles and rates, beside the velocity that was asked for."""

    def __init__(self, env: rlx.EnvSpec, code: Code, action_repeat: int) -> None:
        assert env.control_period
        self._code, self._repeat = code, action_repeat
        self._legs = torch.eye(code.size, device=code.reach.device)[:, env.legged.legs]
        self._seconds = action_repeat * env.control_period
        self._window = max(1, round(_VELOCITY_SECONDS / env.control_period))
        self._velocity_units = torch.tensor(_VELOCITY, device=code.reach.device)

    @staticmethod
    def size(code: Code) -> int:
        return 2 * len(code.robot.legs) + 3

    def __call__(self, b: Tensor, next_b: Tensor, z: Tensor) -> Tensor:
        rates = (next_b - b) @ self._legs / (self._seconds * _RATE)
        return torch.cat([next_b @ self._legs / _ANGLE, rates, self._velocity(z)], -1)

    def of_expert(self, z: Tensor, clips: Clips, mirror: Callable[..., Tensor], rng: np.random.Generator) -> Tensor:
        """For each prompt, a demonstrated transition whose velocity over a second is near the prompt's.

        It is paired with that prompt, so that the prompts alone tell the discriminator nothing.
        """
        frames = clips.draw(rng, _CANDIDATES_PER_ROW * len(z))
        later = np.minimum(frames + self._repeat, clips.last_frame[frames])
        codes = torch.stack([clips.frames[frames], clips.frames[later], clips.ahead(frames, self._window)])
        b, next_b, means = mirror(to_tensor(codes, z.device))
        asked, offered = self._velocity(z), self._velocity(means)
        # A tree is faster on a CPU, but a GPU would have to wait for it.
        nearest = KDTree(offered).query(asked)[1] if z.is_cpu else torch.cdist(asked, offered).argmin(1)
        return self(b[nearest], next_b[nearest], z)

    def _velocity(self, z: Tensor) -> Tensor:
        return z[..., self._code.velocity] / self._velocity_units
