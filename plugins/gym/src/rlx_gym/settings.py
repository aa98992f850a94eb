"""The settings of this plugin's components."""

from typing import Annotated

from pydantic import Field, JsonValue, PositiveFloat, PositiveInt

import rlx


class GymnasiumSettings(rlx.EnvSettings):
    """Any registered Gymnasium env with continuous actions."""

    id: Annotated[str, rlx.Code(), rlx.Fixed()]
    """What `gymnasium.make` takes, such as `Pendulum-v1`. The form `module:Name-v0` first imports the module."""
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Passed on to `gymnasium.make`."""
    episode_steps: PositiveInt | None = None
    """Steps after which an episode is truncated. Null keeps the limit that the env is registered with."""
    unbounded_action_scale: Annotated[PositiveFloat, rlx.Fixed()] = 1.0
    """Half the width of the range that is used for an action that lacks a bound."""


class ReturnsSettings(rlx.Settings):
    """The mean return of whole episodes."""

    episodes: PositiveInt = 10
    """Episodes in each evaluation. They start from the same states every time."""
    episode_steps: PositiveInt | None = None
    """Cuts episodes short after this many steps. Required if the env has no limit of its own."""
    num_envs: PositiveInt = 256
    """The most episodes that run at once."""
