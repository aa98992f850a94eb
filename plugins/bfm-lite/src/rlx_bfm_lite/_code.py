"""B, which is fixed: what a prompt holds, and the tracking reward."""

import torch
from torch import Tensor, nn

from rlx_bfm_lite.settings import NearnessSettings
from rlx_fb.reference import Layout
from rlx_protocols import LeggedSpec, Mirror
from rlx_toolkit import Groups

_SWING_FROM, _SWING_RAMP = 0.01, 0.02
"""The lift, in metres, from which a foot should bear less, and the further lift at which it should bear nothing."""
_FALL_HEIGHT_SHARE, _FALL_GRAVITY_ERROR = 0.68, 0.76


class Code(Layout):
    """B(s) is the pose, the forward and sideways speed, the rate of turning, the feet's lift, and a zero.

    A prompt is a mean of B over some states, and so is its own reference.
    """

    groups, fall_group = ("pose", "root_velocity", "foot_lift"), "pose"

    def __init__(self, robot: LeggedSpec, nearness: NearnessSettings) -> None:
        pose, velocity, lift = (robot.mirrors[name] for name in self.groups)
        signs = (*velocity.signs[:2], velocity.signs[5], *lift.signs, 1)
        super().__init__(robot, Mirror.joined(pose, Mirror(tuple(range(len(signs))), signs)))
        joints = len(robot.reach)
        self.gravity, self.height = slice(joints, joints + 3), joints + 3
        self.pose, self.velocity, self.lift = slice(joints + 4), slice(joints + 4, joints + 7), joints + 7
        self.posture, self.swinging = list(range(joints + 4)), [*robot.legs, self.lift]

        is_leg = torch.tensor([float(joint in robot.legs) for joint in range(joints)])
        is_trunk = 1 - is_leg - self.is_limb
        shares = torch.cat([is_leg / is_leg.sum() + is_trunk / is_trunk.sum().clamp(min=1), torch.ones(8)])
        costs = [nearness.legs if leg else nearness.trunk for leg in is_leg]
        costs += [*[nearness.tilt] * 3, nearness.height]
        costs += [nearness.forward, nearness.sideways, nearness.turn, nearness.foot_lift]
        self.weights = nn.Buffer(torch.tensor([cost.weight for cost in costs]) * shares)
        self.squared_scales = nn.Buffer(torch.tensor([cost.scale**2 for cost in costs]))
        self._load_cost = nearness.swing_load

    def forward(self, obs: Groups) -> Tensor:
        lift = obs["foot_lift"]
        return torch.cat([obs["pose"], self.heading_velocity(obs), lift, torch.zeros_like(lift)], -1)

    def heading_velocity(self, obs: Groups) -> Tensor:
        return torch.cat([obs["root_velocity"][..., :2], obs["root_velocity"][..., 5:]], -1)

    def tracking_reward(self, b: Tensor, z: Tensor, loads: Tensor) -> Tensor:
        """2 where the codes equal their targets, and never below 0, so that a fall never pays."""
        squares = (b[..., :-1] - z[..., :-1]).square()
        cost = (squares / (squares + self.squared_scales)) @ self.weights
        # A foot has to be unloaded before it can lift, and until then its height gives no gradient.
        lift = z[..., self.lift, None]
        should_be_up = ((torch.cat([lift, -lift], -1) - _SWING_FROM) / _SWING_RAMP).clamp(0, 1)
        cost = cost + self._load_cost * (should_be_up * (2 * loads).clamp(max=1).sqrt()).sum(-1)
        return 2 * (-cost).exp()

    def has_fallen(self, state: Tensor, reference: Tensor) -> Tensor:
        """`state` may also be a code, as that begins with the pose."""
        tilt = (state[..., self.gravity] - reference[..., self.gravity]).norm(dim=-1)
        is_low = state[..., self.height] < _FALL_HEIGHT_SHARE * reference[..., self.height]
        return is_low | (tilt > _FALL_GRAVITY_ERROR)
