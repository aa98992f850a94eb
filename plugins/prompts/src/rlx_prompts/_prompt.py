"""A prompt, with what it takes to score it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import rlx
from rlx_prompts._rewards import Reward
from rlx_prompts._steering import choose_velocity


@dataclass(frozen=True, kw_only=True, eq=False)
class Prompt:
    """What a `Prompter` makes and plays."""

    kind: Literal["reward", "goal", "track", "go-to"]
    name: str
    steps: int
    """For how long it is played."""
    vectors: rlx.Array = field(repr=False)
    """What the actor is given: one row for all steps, or one for each step of a motion."""
    weights_hash: str = field(default="", repr=False)
    """The hash of the only weights that understand it."""
    reference: rlx.Array | None = field(default=None, repr=False)
    """Physics states: one row for a goal, and `steps + 1` for a motion."""
    reward: Reward | None = field(default=None, repr=False)
    place: tuple[float, float] | None = None
    """The x and y to go to. `vectors` then has a row for each velocity that the robot is steered with."""

    def targets(self, env: Any) -> dict[str, float]:
        """Whichever of `forward_speed`, `sideways_speed`, `turn_rate` and `height` it asks of this env's robot."""
        if self.reward is None:
            return {}
        ones, asked = dict.fromkeys(self.reward.parts, 1.0), self.reward.targets(env)
        # Only a factor of the whole reward must be met; a term of a sum need not.
        factors = [name for name in asked if self.reward.formula(ones | {name: 0}) == 0 < self.reward.formula(ones)]
        return {key: value for name in factors for key, value in asked[name].items()}

    @property
    def motion(self) -> rlx.Array | None:
        """The `reference`, if it is a motion's."""
        return self.reference if self.kind == "track" else None

    def at(self, step: int, env: Any, states: rlx.Array) -> rlx.Array:
        """The vector for this step, or one for each robot if it depends on their physics states."""
        rows = choose_velocity(env, states, self.place) if self.place else min(step, len(self.vectors) - 1)
        return self.vectors[rows]

    def lasting(self, steps: int) -> Self:
        """The same prompt for this many steps. A motion can only be cut short."""
        if self.motion is None:
            return replace(self, steps=steps)
        steps = min(steps, self.steps)
        return replace(self, steps=steps, vectors=self.vectors[:steps], reference=self.motion[: steps + 1])
