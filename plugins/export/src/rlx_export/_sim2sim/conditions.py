"""The options of `rlx sim2sim` that shape its trials."""

from typing import Any, Literal

import yaml
from pydantic import ConfigDict, Field, ValidationInfo, field_validator

from rlx_export._sim2sim.folder import Keys
from rlx_legged import Payload, Terrain

DELAYS_MS, FRICTIONS = (0, 20), (0.5, 1.25)


class Conditions(Keys):
    """A delay or friction of None is drawn for each trial."""

    model_config = ConfigDict(extra="forbid")

    seconds: float = Field(20.0, ge=0.02, le=3600)
    delay_ms: float | None = Field(None, ge=0, le=1000, validation_alias="delay")
    friction: float | None = Field(None, ge=0.01, le=10)
    mass: float = Field(0.1, ge=0, le=0.9)
    push: float = Field(0.5, ge=0, le=100)
    noise: float = Field(1.0, ge=0, le=100)
    payload: Payload | None
    terrain: Terrain
    runtime: Literal["rlx", "bfm-zero"] = "rlx"
    seed: int = Field(0, ge=0)

    @field_validator("payload", "terrain", mode="before")
    @classmethod
    def _as_in_a_recipe(cls, value: Any, info: ValidationInfo) -> Any:
        try:
            value = yaml.safe_load(value) if isinstance(value, str) else value
        except yaml.YAMLError:
            raise ValueError(f"{value} is not valid YAML") from None
        is_short = isinstance(value, str | int | float)
        return {"mass" if info.field_name == "payload" else "kind": value} if is_short else value
