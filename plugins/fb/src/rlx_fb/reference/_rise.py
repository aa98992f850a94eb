"""The reference pose of a robot that has fallen: the next one along the env's motion of getting up."""

import torch
from torch import Tensor, nn

from rlx_fb.reference._layout import Layout
from rlx_fb.reference._mirroring import Reflection

_LEAD_FRAMES = 11
# The weights of a joint's speed and of gravity's direction in the distance to a frame, beside 1 for a joint's angle.
_RATE_WEIGHT, _GRAVITY_WEIGHT = 0.1, 3.0
# The rise's pose is blended in over this range of the cosine of the tilt.
_TILTED = (0.85, 0.65)
# The actor's correction is blended in over this range of the height, as a share of the standing height.
_OFF_THE_FLOOR = (0.43, 0.53)
_UPRIGHT_PITCH, _UPRIGHT_HEIGHT = 0.4, 0.65


def _ramp(x: Tensor, start: float, stop: float) -> Tensor:
    return ((x - start) / (stop - start)).clamp(0, 1)


class Rise(nn.Module):
    """Finds the frame of the rise, or of its mirror image, that is nearest to what the robot senses.

    It keeps no state, so it is exported with the policy, and a rise that fails starts again from where it ended.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        robot, joints = layout.robot, len(layout.reach)
        assert robot.rise
        states, heights = (torch.tensor(robot.rise[name]) for name in ("state", "height"))
        frames, mirror = torch.cat([states, heights[:, None]], 1), Reflection(robot.mirrors["state"])
        self.frames = nn.Buffer(torch.stack([frames, torch.cat([mirror(states), heights[:, None]], 1)]))
        """Of shape (2, frames, size): the group `state` and the height. They are stored with the weights."""
        self.ahead = nn.Buffer((torch.arange(len(states)) + _LEAD_FRAMES).clamp(max=len(states) - 1))
        self.weights = nn.Buffer(torch.tensor([1] * joints + [_RATE_WEIGHT] * joints + [_GRAVITY_WEIGHT] * 3 + [0] * 3))
        self._joints, self._size = joints, layout.size

    def is_up(self, height: Tensor) -> Tensor:
        return height > _UPRIGHT_HEIGHT * self.frames[0, -1, -1]

    def forward(self, prompt: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The prompt with the pose to go to, and the share of the actor's correction that applies. z stays as it is."""
        frames = self.frames.flatten(0, 1)
        keys = frames[:, :-1] * self.weights
        nearest = (2 * (state * self.weights) @ keys.T - keys.square().sum(1)).argmax(-1)
        target = self.frames[:, self.ahead, : self._joints].flatten(0, 1)[nearest]
        codes, angles, gait, steady = prompt.split(
            [prompt.shape[-1] - self._size, self._joints, self._size - self._joints - 1, 1], -1
        )
        asks_upright = (gait[..., -2:-1].abs() < _UPRIGHT_PITCH) & self.is_up(gait[..., -1:])
        rising = _ramp(-state[..., -4:-3], *_TILTED) * asks_upright
        # On the floor the reward is nearly flat, and a small actor learns to lie still rather than to roll over.
        off_the_floor = _ramp(frames[nearest, -1:] / frames[-1, -1], *_OFF_THE_FLOOR)
        prompt = torch.cat([codes, angles + rising * (target - angles), gait, steady * (1 - rising)], -1)
        return prompt, 1 - rising * (1 - off_the_floor)
