"""The columns of a reference: the pose and the velocity that a prompt asks for."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

import rlx
from rlx.agent_tools import Groups

_BRISK = (0.2, 0.2, 0.5)
"""Forward and sideways speeds and a rate of turning that each need whole steps."""
_FALL_HEIGHT_SHARE, _FALL_TILT = 0.68, 0.7


class Layout(nn.Module):
    """Makes the reference of a state: an angle for each joint, more numbers that a subclass chooses, and a zero.

    A prompt's reference is a mean over states. Its last entry is 1 if it is *steady*, as a reward's is: its pose is
    then a mean over many strides, and the robot must take its own steps.
    """

    velocity: slice
    """The forward and sideways speed, and the rate of turning."""
    lift: int
    """How much higher one foot is than the other."""
    posture: Sequence[int]
    """The joint angles, the tilt and the height."""
    swinging: Sequence[int]
    """What changes within a stride."""

    def __init__(self, robot: rlx.LeggedSpec, mirror: rlx.Mirror) -> None:
        super().__init__()
        joints = len(robot.reach)
        self.mirror, self.size, self.angles = mirror, len(mirror.order), slice(joints)
        self.limb_joints = {joint for limb in robot.limbs for joint in limb}
        self.body_joints = [joint for joint in range(joints) if joint not in self.limb_joints]
        """Those that the actor corrects: the legs and the trunk."""
        self.from_body = nn.Buffer(torch.eye(joints)[self.body_joints])
        self.is_limb = nn.Buffer(1 - self.from_body.sum(0))
        self.reach = nn.Buffer(torch.tensor(robot.reach, dtype=torch.float32))
        self.brisk = nn.Buffer(torch.tensor(_BRISK))

    def briskness(self, velocity: Tensor) -> Tensor:
        """From 0 at rest to 1 for a velocity that needs whole steps. The last axis has size 1."""
        return (1.5 * (velocity / self.brisk).norm(dim=-1, keepdim=True) - 0.5).clamp(0, 1)

    def stepping(self, reference: Tensor) -> Tensor:
        """How far a reference asks the robot to travel without saying how."""
        return reference[..., -1:] * self.briskness(reference[..., self.velocity])

    def consistent(self, reference: Tensor) -> Tensor:
        """Recomputes in place what follows from the velocity of a steady reference."""
        return reference

    def action(self, reference: Tensor) -> Tensor:
        """The action whose PD targets are the reference's angles."""
        return (reference[..., self.angles] / self.reach).clamp(-1, 1)


class GaitLayout(Layout):
    """The reference of the FB agents: the groups `pd_targets` and `gait`."""

    groups = ("pd_targets", "gait")

    def __init__(self, robot: rlx.LeggedSpec) -> None:
        steady = rlx.Mirror((0,), (1,))
        super().__init__(robot, rlx.Mirror.joined(*(robot.mirrors[name] for name in self.groups), steady))
        joints = len(robot.reach)
        self.gait, self.velocity, self.lift = slice(joints, -1), slice(joints, joints + 3), joints + 3
        self._speed = joints + 6
        self.posture = [*range(joints), joints + 7, joints + 8]
        self.swinging = [*robot.legs, *range(joints + 3, joints + 6)]

    def forward(self, obs: Groups) -> Tensor:
        return torch.cat([obs["pd_targets"], obs["gait"], torch.zeros_like(obs["gait"][..., :1])], -1)

    def consistent(self, reference: Tensor) -> Tensor:
        reference[..., self._speed] = reference[..., self.velocity][..., :2].norm(dim=-1)
        return reference

    def has_fallen(self, gait: Tensor, reference: Tensor) -> Tensor:
        """Whether the base is a third below the reference's height, or pitched about 45 degrees from it."""
        (pitch, height), (wanted_pitch, wanted_height) = gait[..., -2:].unbind(-1), reference[..., -3:-1].unbind(-1)
        return (height < _FALL_HEIGHT_SHARE * wanted_height) | ((pitch - wanted_pitch).abs() > _FALL_TILT)
