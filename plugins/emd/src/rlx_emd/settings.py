"""The settings of the tracking evaluator and of the curriculum."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

import rlx


class TrackingSettings(rlx.Settings):
    """Scores how well the agent follows each demonstration."""

    motions: Annotated[str | None, rlx.Location()] = None
    """Files to score instead of the env's own clips. Such scores never feed a prioritizer."""
    window: PositiveInt = 8
    """Frames ahead that a step's prompt averages. `rlx prompt` goes by it too."""
    decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Weight of each frame in that window, relative to the one before."""
    fall_penalty: NonNegativeFloat = 0.0
    """Added to the score that a prioritizer gets for a clip which the robot does not complete. `emd` stays as it is."""
    travel_penalty: NonNegativeFloat = 0.0
    """Likewise for a clip that moves, times the share of its travel that the robot misses."""
    wrong_prompts: bool = False
    """A control: prompt each episode with another clip than the one it is scored on."""
    num_envs: PositiveInt = 256
    """The most clips that are played at once."""
    video: bool = False
    """Films the clips of the lowest and the highest EMD beside their references, as `best.gif` and `worst.gif`."""


class EMDSettings(rlx.Settings):
    """Weights from u = scale * clamp(score, low, high)."""

    mode: Literal["lin", "exp", "bin"] = "bin"
    """`lin` weighs by u and `exp` by 2^u; `bin` gives every occupied value of floor(u) the same total."""
    low: NonNegativeFloat = 0.5
    """Scores below this count as this."""
    high: PositiveFloat = 5.0
    """Scores above this count as this."""
    scale: PositiveFloat = 2.0
    """Multiplies the clamped score."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) must not be above high ({self.high})")
        return self
