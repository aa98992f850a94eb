"""Where a run stands, what is due there, and where its time has gone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter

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

    def __init__(self, train: TrainSettings, position: Position, offline: bool) -> None:
        self.position, self.offline = position, offline
        steps, seconds = None if offline else train.env_steps, train.minutes and train.minutes * 60
        self._budgets = {"env_steps": steps, "updates": train.updates, "seconds": seconds}
        # Where only minutes bound the run, its length in steps is unknown.
        guess = 10 * (train.eval_every or (2000 if offline else 40_000))
        length = (train.updates if offline else train.env_steps) or guess
        self.checkpoint_every = train.checkpoint_every or max(1, min(length // 10, train.eval_every or length))
        self.log_every = train.log_every or max(1, length // 200)

    @property
    def step(self) -> int:
        """What intervals count, and what metrics are logged against."""
        return self.position.updates if self.offline else self.position.env_steps

    def is_due(self, last: int | None, every: int | None) -> bool:
        """Whether a multiple of `every` has been reached since `last`. What never happened is due."""
        return last is None or (every is not None and self.step // every > last // every)

    def is_spent(self) -> bool:
        """Whether a budget of steps or updates is used up."""
        return self._share("updates") >= 1 or (self._share("env_steps") >= 1 and not self.position.updates_owed)

    def fraction_done(self) -> float:
        return min(1.0, max(map(self._share, self._budgets)))

    def _share(self, name: str) -> float:
        budget = self._budgets[name]
        return getattr(self.position, name) / budget if budget else float(budget == 0)


class Stopwatch:
    """Gives the `speed/` metrics. Time that no component and no checkpoint accounts for is the core's overhead."""

    def __init__(self, position: Position) -> None:
        self.position = position
        self.spent = dict.fromkeys(("collect", "update", "evaluate", "checkpoint"), 0.0)
        self._started, self._earlier_seconds = perf_counter(), position.seconds
        self._lap = (0.0, position.env_steps, position.updates)

    def advance(self) -> None:
        """Brings the position's seconds up to date."""
        self.position.seconds = self._earlier_seconds + perf_counter() - self._started

    @contextmanager
    def timing(self, account: str) -> Iterator[None]:
        """Time that is spent in an inner `timing` counts only there."""
        started = perf_counter() - sum(self.spent.values())
        yield
        self.spent[account] += perf_counter() - sum(self.spent.values()) - started

    def metrics(self) -> dict[str, float]:
        """Rates since the last call, without evaluations and checkpoints; shares since this process began to train."""
        position, spent, elapsed = self.position, self.spent, max(perf_counter() - self._started, 1e-9)
        lap = (elapsed - spent["evaluate"] - spent["checkpoint"], position.env_steps, position.updates)
        seconds, env_steps, updates = (now - before for now, before in zip(lap, self._lap, strict=True))
        self._lap = lap
        counts = {"env_steps": env_steps, "updates": updates} if position.env_steps else {"updates": updates}
        rates = {f"speed/{name}_per_second": count / max(seconds, 1e-9) for name, count in counts.items()}
        spent = spent | {"overhead": elapsed - sum(spent.values())}
        return rates | {f"speed/{name}_share": part / elapsed for name, part in spent.items()}
