"""A prompt, with what it takes to score it."""

from dataclasses import dataclass, field
from typing import Literal

import rlx
from rlx_prompts._rewards import Reward


@dataclass(frozen=True, kw_only=True, eq=False)
class Prompt:
    """What a `Prompter` makes and plays."""

    kind: Literal["reward", "goal", "track"]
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
