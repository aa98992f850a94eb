"""Settings of the cheetah tasks."""

from typing import Annotated

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

import rlx

__all__ = ["CheetahSettings"]


class CheetahSettings(rlx.EnvSettings):
    """What both tasks can be told."""

    episode_steps: PositiveInt = 1000
    """Steps of 0.05 s in an episode."""
    safe_distance: PositiveFloat | None = None
    """Metres that every torso must stay behind the wall. By default 9 for one cheetah and 5 for two."""
    standardize: Annotated[bool, rlx.Fixed()] = True
    """Whether each agent's observation is shifted and scaled by its own mean and spread, as the benchmark does."""
    threads: NonNegativeInt = 0
    """Threads for the physics. 0 uses the run's share of the cores."""
