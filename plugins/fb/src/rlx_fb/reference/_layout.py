"""The columns of a reference: the pose and the velocity that a prompt asks for."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

import rlx
from rlx_protocols import LeggedSpec, Mirror

_BRISK = (0.2, 0.2, 0.5)
"""Forward and sideways speeds and a rate of turning that each need whole steps."""


def require_robot(env: rlx.EnvSpec, key: str, needed: Sequence[str], mirrored: Sequence[str]) -> None:
    """Refuses, in the name of the recipe's `key`, an env that lacks a legged robot, these groups or their mirrors."""
    if not (env.legged and env.control_period and env.physics_size):
        raise rlx.InputError(f"{key}: needs a legged robot, such as env.type=g1 or legged; plain fb works on any env")
    if missing := [name for name in needed if name not in env.groups]:
        raise rlx.InputError(f"{key}: reads {', '.join(missing)}, which env.groups lacks")
    if unmirrored := [name for name in mirrored if name in env.groups and name not in env.legged.mirrors]:
        raise rlx.InputError(f"{key}: the agent mirrors what it reads, and {unmirrored[0]} has no mirror image")


def body_columns(robot: LeggedSpec, group: str) -> list[int]:
    """The columns of a group that are not about a limb. Networks read only these, as the limbs follow the prompt."""
    limbs = {joint for limb in robot.limbs for joint in limb}
    return [column for column, joint in enumerate(robot.joints[group]) if joint not in limbs]


class Layout(nn.Module):
    """Makes the reference of a state: an angle for each joint, more numbers that a subclass chooses, and a zero.

    A prompt's reference is a mean over states. Its last entry is 1 if it is *steady*, as a reward's is: its pose is
    then a mean over many strides, and the robot must take its own steps.
    """

    groups: tuple[str, ...]
    """The observations from which a reference is made."""
    fall_group: str
    """The one that `has_fallen` reads."""
    velocity: slice
    """The forward and sideways speed, and the rate of turning."""
    lift: int
    """How much higher one foot is than the other."""
    posture: Sequence[int]
    """The joint angles, the tilt and the height."""
    swinging: Sequence[int]
    """What changes within a stride."""

    def __init__(self, robot: LeggedSpec, mirror: Mirror) -> None:
        super().__init__()
        joints = len(robot.reach)
        self.robot, self.mirror, self.size, self.angles = robot, mirror, len(mirror.order), slice(joints)
        self.body_joints = [joint for joint in range(joints) if not any(joint in limb for limb in robot.limbs)]
        """Those that the actor corrects: the legs and the trunk."""
        self.from_body = nn.Buffer(torch.eye(joints)[self.body_joints])
        self.is_limb = nn.Buffer(1 - self.from_body.sum(0))
        self.reach = nn.Buffer(torch.tensor(robot.reach, dtype=torch.float32))
        self.brisk = nn.Buffer(torch.tensor(_BRISK))

    @abstractmethod
    def has_fallen(self, state: Tensor, reference: Tensor) -> Tensor:
        """Whether the base is a third below the reference's height, or tilted about 45 degrees from it."""

    def briskness(self, velocity: Tensor) -> Tensor:
        """From 0 at rest to 1 for a velocity that needs whole steps. The last axis has size 1."""
        return (1.5 * (velocity / self.brisk).norm(dim=-1, keepdim=True) - 0.5).clamp(0, 1)

    def consistent(self, reference: Tensor) -> Tensor:
        """Recomputes in place what follows from the velocity of a steady reference."""
        return reference

    def action(self, reference: Tensor) -> Tensor:
        """The action whose PD targets are the reference's angles."""
        return (reference[..., self.angles] / self.reach).clamp(-1, 1)
