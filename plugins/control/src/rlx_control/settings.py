"""The settings of the walker and the cheetah."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

import rlx
from rlx_world.settings import Columns


class _ControlSettings(rlx.EnvSettings):
    task: str | None = None
    reward: Annotated[str, rlx.Code()] | None = None
    """In place of `task`: `module:function` of (model, state, action), giving one number per world."""
    episode_steps: PositiveInt = 1000
    """Actions after which an episode is truncated. Reward tasks are scored for 1,000 steps whatever this is."""
    subgroups: Annotated[dict[str, Columns], rlx.Fixed()] = Field(default={})
    """Further observation groups, each made of some columns of `state`, as in `{torso: [0, 1, 14]}`."""
    threads: NonNegativeInt = 0
    """0 uses the run's share of the cores. Results do not depend on it."""

    @model_validator(mode="after")
    def _one_reward(self) -> Self:
        if self.task and self.reward:
            raise ValueError("give either `task` or `reward`, not both")
        return self


class WalkerSettings(_ControlSettings):
    """A planar biped."""

    task: Literal["stand", "walk", "run", "spin", "flip"] | None = None
    """The reward task that is also the env's reward. With null, that reward is zero."""


class CheetahSettings(_ControlSettings):
    """A planar runner with a front and a back leg."""

    task: Literal["walk", "run", "walk_backward", "run_backward"] | None = None
    """The reward task that is also the env's reward. With null, that reward is zero."""
