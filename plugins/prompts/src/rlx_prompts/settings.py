"""The settings of the evaluators."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, field_validator

import rlx


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names or len(set(names)) < len(names):
        raise ValueError("name at least one, and none twice")
    return names


Names = Annotated[tuple[str, ...], AfterValidator(_distinct)]


class ScoringSettings(rlx.Settings):
    """How each prompt is played."""

    episodes: PositiveInt = 10
    """Episodes for each prompt."""
    episode_steps: PositiveInt | None = None
    """Steps of an episode. Null takes the env's own: 500 for the G1."""
    seed: NonNegativeInt = 0
    """Fixes starts, dynamics and noise, whatever the run's seed, so that all runs meet the same episodes."""
    env: Annotated[dict[str, Any], rlx.Code()] = Field(default={})
    """Settings of the env to replace while scoring, such as the G1's `{randomize: false}`."""
    video: bool = False
    """Films the first episode of the best and of the worst item, as `best.gif` and `worst.gif`."""

    @field_validator("env")
    @classmethod
    def _leaves_the_count(cls, env: dict[str, Any]) -> dict[str, Any]:
        if taken := {"num_envs", "seed"} & set(env):
            raise ValueError(f"{min(taken)} is set by this evaluator's own episodes and seed")
        return env


class RewardTasksSettings(ScoringSettings):
    """Infers a prompt for each reward, and sums that reward over episodes."""

    tasks: Annotated[Names | None, rlx.Code()] = None
    """Tasks, their products and weighted sums, or `module:function`. Null takes the env's standard tasks."""
    weighted: bool = True
    """Leans on the most rewarding states, by softmax(10 r)."""
    best_of: PositiveInt = 1
    """Tries this many prompts for a task, on episodes other than the scored ones, and keeps the best."""
    fresh_states: PositiveInt = 50_000
    """States to collect for inference if the agent has kept none."""


class GoalsSettings(ScoringSettings):
    """Prompts with each goal, and measures the distance from its pose."""

    goals: Names | None = None
    """The env's goals by name, or frames as `MOTION_FRAME`. Null takes its standard goals."""
    motions: Annotated[str | None, rlx.Location()] = None
    """Files in which to find the goals, in place of the env's own clips."""


class RecoverySettings(ScoringSettings):
    """Drops the robot on its back, its front and each side, and prompts it only to stand."""

    task: Annotated[str | None, rlx.Code()] = "velocity=0,0,0"
    """The reward that asks it to stand. With null, the standing pose is given as a goal."""
    episodes: PositiveInt = 10
    """Episodes for each way of lying."""
    video: bool = False
    """Films the first episode of each, as `back.gif` and so on."""
    fresh_states: PositiveInt = 50_000
    """States to collect for inference if the agent has kept none."""
