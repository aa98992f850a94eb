"""Where a run stands, and what is due there."""

from dataclasses import dataclass, field

from rlx._recipes.schema import TrainSettings


@dataclass
class Position:
    """All that the loop itself remembers. It is saved with every checkpoint."""

    env_steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    updates_owed: int = 0
    """Asked for after the last env step and not yet run, so that a run can stop between any two updates."""
    updates_deferred: int = 0
    """With `train.overlap`: asked for after the last env step, and to be run during the next."""
    nonfinite_streak: int = 0
    evaluation_step: int | None = None
    """Of the last scheduled evaluation."""
    evaluated_at: list[int] | None = None
    """The env steps and updates at the last evaluation of any sort."""
    log_step: int = 0
    sums: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    """With `sums`, the metrics of the updates since `log_step`."""
    priorities: dict[str, float] = field(default_factory=dict)
    first: dict[str, float] = field(default_factory=dict)
    last: dict[str, float] = field(default_factory=dict)
    metrics_bytes: int = 0
    budget: dict[str, int | None] | None = None
    """The `Budget` with which training began."""


class Schedule:
    """The intervals and budgets of a run. None of its intervals reads the clock."""

    def __init__(self, train: TrainSettings, offline: bool) -> None:
        self.offline = offline
        self.env_steps = None if offline else train.env_steps
        self.updates = train.updates
        self.seconds = train.minutes * 60 if train.minutes else None
        # Where only minutes bound the run, its length in steps is unknown.
        length = (self.updates if offline else self.env_steps) or 10 * (
            train.eval_every or (2000 if offline else 40_000)
        )
        self.eval_every = train.eval_every
        self.checkpoint_every = train.checkpoint_every or max(1, length // 10)
        if train.eval_every and not train.checkpoint_every:
            self.checkpoint_every = min(self.checkpoint_every, train.eval_every)
        self.log_every = train.log_every or max(1, length // 200)

    def step(self, position: Position) -> int:
        """What intervals count, and what metrics are logged against."""
        return position.updates if self.offline else position.env_steps

    def is_due(self, position: Position, last: int | None, every: int | None) -> bool:
        """Whether a multiple of `every` has been reached since `last`. What never happened is due."""
        return last is None or (every is not None and self.step(position) // every > last // every)

    def is_spent(self, position: Position) -> bool:
        """Whether a budget of steps or updates is used up."""
        if self.updates is not None and position.updates >= self.updates:
            return True
        return self.env_steps is not None and position.env_steps >= self.env_steps and not position.updates_owed

    def fraction_done(self, position: Position) -> float:
        budgets = (
            (position.env_steps, self.env_steps),
            (position.updates, self.updates),
            (position.seconds, self.seconds),
        )
        return min(1.0, max(done / budget if budget else 1.0 for done, budget in budgets if budget is not None))
