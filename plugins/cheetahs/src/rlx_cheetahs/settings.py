"""Settings of the cheetah tasks."""

from typing import Annotated, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

import rlx


class CheetahSettings(rlx.EnvSettings):
    """The settings of both tasks."""

    episode_steps: PositiveInt = 1000
    """Steps of 0.05 s in an episode."""
    drills: tuple[tuple[NonNegativeFloat, PositiveInt], ...] = ()
    """An aid to training: pairs of the wall's clock at the start, in seconds, and the most steps in an episode.

    The environments take them in turn. Score without them: `evaluators.safety.env: {drills: []}`.
    """
    tilt_cost: NonNegativeFloat = 0.0
    """An aid to training, against gaits on the nose or the back: this times 1 - cos(pitch) is taken off the reward."""
    safe_distance: PositiveFloat | None = None
    """Metres that every torso must stay behind the wall. By default 9 for one cheetah and 5 for two."""
    constraint_scale: Annotated[PositiveFloat, rlx.Fixed()] = 1.0
    """Factor on the constraint's slope, 1 / `safe_distance` per metre. It does not change which states are safe."""
    scaling: Annotated[Literal["standardize", "constants", "none"], rlx.Fixed()] = "standardize"
    """`standardize` shifts and scales each agent's observation by its own mean and spread, as the benchmark does.
    `constants` brings each observed number to a size of about 1."""
    threads: NonNegativeInt = 0
    """Threads for the physics. 0 uses the run's share of the cores."""
