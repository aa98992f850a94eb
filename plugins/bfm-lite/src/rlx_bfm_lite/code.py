"""B, which is fixed: what a prompt holds, and the reward for being near it."""

import torch
from torch import Tensor, nn

import rlx
from rlx_bfm_lite.settings import NearnessSettings
from rlx_fb.networks import Groups

GROUPS = ("pose", "root_velocity")
"""What B reads."""

_FREE_SPREAD = 0.15
"""The deviation of the leg angles, in radians, from which a prompt leaves the legs wholly free."""
_BRISK = (0.3, 0.3, 0.8)
"""Forward and sideways speeds and a rate of turning that each need steps."""
_FREE_LEG_COST = 0.2
_FALL_HEIGHT_SHARE, _FALL_GRAVITY_ERROR = 0.68, 0.76


class Code(nn.Module):
    """B(s) is the pose, the forward and sideways speed, the rate of turning, and the mean squared leg angle.

    A prompt is a mean of B over some states. Its last entry thus tells how much the legs differ among them: little in
    a goal or a few frames of a motion, and much in a reward's best states, for which the robot must find its own steps.
    """

    def __init__(self, robot: rlx.LeggedSpec, nearness: NearnessSettings) -> None:
        super().__init__()
        joints = len(robot.reach)
        self.angles, self.gravity, self.height = slice(joints), slice(joints, joints + 3), joints + 3
        self.velocity = slice(joints + 4, joints + 7)
        self.size = joints + 8
        self.pose = slice(joints + 4)
        self.limb_joints = {joint for limb in robot.limbs for joint in limb}
        self.body_joints = [joint for joint in range(joints) if joint not in self.limb_joints]
        """Those that the actor corrects: the legs and the trunk."""
        self.from_body = nn.Buffer(torch.eye(joints)[self.body_joints])
        self.is_limb = nn.Buffer(1 - self.from_body.sum(0))
        is_leg = torch.tensor([float(joint in robot.legs) for joint in range(joints)])
        self.leg_shares = nn.Buffer(is_leg / is_leg.sum())
        self.reach = nn.Buffer(torch.tensor(robot.reach))
        self.brisk = nn.Buffer(torch.tensor(_BRISK))
        costs = [nearness.legs if leg else nearness.trunk for leg in is_leg]
        costs += [*[nearness.tilt] * 3, nearness.height, nearness.forward, nearness.sideways, nearness.turn]
        is_trunk = 1 - is_leg - self.is_limb
        shares = torch.cat([self.leg_shares + is_trunk / is_trunk.sum().clamp(min=1), torch.ones(7)])
        weights = torch.tensor([cost.weight for cost in costs]) * shares
        is_leg = torch.cat([is_leg, torch.zeros(7)])
        self.weights = nn.Buffer(torch.stack([weights * is_leg, weights * (1 - is_leg)], dim=1))
        self.squared_scales = nn.Buffer(torch.tensor([cost.scale**2 for cost in costs]))

    def forward(self, obs: Groups) -> Tensor:
        return torch.cat([obs["pose"], self.heading_velocity(obs), self._leg_squares(obs["pose"])], -1)

    def heading_velocity(self, obs: Groups) -> Tensor:
        return torch.cat([obs["root_velocity"][..., :2], obs["root_velocity"][..., 5:]], -1)

    def spread(self, z: Tensor) -> Tensor:
        """From 0 for a prompt of one pose of the legs to 1 for a prompt of many. The last axis has size 1."""
        return ((z[..., -1:] - self._leg_squares(z)) / _FREE_SPREAD**2).clamp(0, 1)

    def freedom(self, z: Tensor) -> Tensor:
        """1 where a prompt asks the robot to travel and does not say how, and 0 where it gives the legs' pose."""
        return self.spread(z)[..., 0] * (z[..., self.velocity] / self.brisk).norm(dim=-1).clamp(max=1)

    def action(self, z: Tensor) -> Tensor:
        """The action whose targets are the prompt's pose."""
        return (z[..., self.angles] / self.reach).clamp(-1, 1)

    def nearness(self, b: Tensor, z: Tensor, freedom: Tensor) -> Tensor:
        """1 where the codes equal their prompts."""
        squares = (b[..., :-1] - z[..., :-1]).square()
        legs, rest = ((squares / (squares + self.squared_scales)) @ self.weights).unbind(-1)
        return 1 - rest - legs * (1 - (1 - _FREE_LEG_COST) * freedom)

    def has_fallen(self, b: Tensor, z: Tensor) -> Tensor:
        """Whether the base is a third below the prompt's height, or tilted 45 degrees from it."""
        tilt = (b[..., self.gravity] - z[..., self.gravity]).norm(dim=-1)
        return (b[..., self.height] < _FALL_HEIGHT_SHARE * z[..., self.height]) | (tilt > _FALL_GRAVITY_ERROR)

    def _leg_squares(self, x: Tensor) -> Tensor:
        return (x[..., self.angles].square() * self.leg_shares).sum(-1, keepdim=True)
