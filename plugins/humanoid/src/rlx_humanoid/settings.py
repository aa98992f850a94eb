"""The settings of env `g1`."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

import rlx
from rlx_legged.settings import DefaultPose, TaskSettings
from rlx_legged.settings import Randomization as Randomization

STARTER, STARTER_GAITS = LIBRARIES = ("starter", "starter_gaits")

Pose = Annotated[tuple[float, ...], Field(min_length=29, max_length=29)]


class G1Settings(TaskSettings):
    """The Unitree G1 under PD control at 50 Hz. The defaults are BFM-Zero's task."""

    motions: Annotated[str | None, rlx.Location(keywords=LIBRARIES, optional=True)] = STARTER
    """A motion file, a folder or a glob; or built-in synthetic clips: `starter`, or `starter_gaits` with more walks.
    With null there are no clips, and episodes start from standing."""
    default_pose: Annotated[DefaultPose | Pose, rlx.Fixed()] = "nominal"
    """The 29 joint angles that a zero action asks for, and from which observed angles are measured."""
    action_scale: Annotated[PositiveFloat, rlx.Fixed()] = 5.0
    """An action of 1 moves a target by this many times the error at which its drive gives a quarter of its limit."""
    fallen_height: PositiveFloat = 0.35
    """For `fallen_steps`: the robot is on the floor while its pelvis is below this height, in metres."""
    model: Annotated[str | None, rlx.Location(), rlx.Fixed()] = None
    """An MJCF file of the G1 to use in place of the built-in model. Its drives and floor are replaced."""
    gains: Annotated[Literal["hard_waist", "soft_waist"], rlx.Fixed()] = "hard_waist"
    """The set of PD gains. A policy works only with the set that it was trained with."""
    legacy_angular_velocity: Annotated[bool, rlx.Fixed()] = False
    """Puts the world-frame, unscaled angular velocity in the `state` of clips, as the published weights expect."""
