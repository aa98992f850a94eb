"""Shows how a run is going: live in a terminal, and as an occasional line elsewhere."""

from collections import deque
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rlx._messages import duration_text, headline_metrics, number_text
from rlx._training.position import Position, Schedule

_LIVE_SECONDS = 1.0
_LINE_SECONDS = 30.0
_RATE_SECONDS = 60.0
_METRICS_SHOWN = 4


class Progress:
    """Draws from the training thread, so that what it costs shows in `speed/overhead_share`."""

    def __init__(self, name: str, position: Position, schedule: Schedule, visible: bool) -> None:
        self.name = name
        self.position = position
        self.schedule = schedule
        self._console = Console(stderr=True, quiet=not visible, markup=False, emoji=False, highlight=False)
        is_live = visible and self._console.is_terminal and not self._console.is_dumb_terminal
        self._live = (
            Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False) if is_live else None
        )
        self._samples = deque([self._sample()])
        self._started = position.seconds
        self._next = position.seconds + (0 if is_live else _LINE_SECONDS)
        self._evaluation_line_at = -_LINE_SECONDS

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()

    def tick(self) -> None:
        """Cheap enough to call at every step."""
        if self.position.seconds < self._next:
            return
        self._next = self.position.seconds + (_LIVE_SECONDS if self._live else _LINE_SECONDS)
        self._samples.append(self._sample())
        while len(self._samples) > 2 and self._samples[1][0] < self.position.seconds - _RATE_SECONDS:
            self._samples.popleft()
        if self._live:
            self.show("")
        else:
            self._console.print(f"{self._fraction():.0%}  {self._counts()}  {self._times()}", soft_wrap=True)

    def show(self, activity: str) -> None:
        """Redraws the live display, with what the run is busy with."""
        if self._live:
            top = Table.grid(padding=(0, 2))
            bar = ProgressBar(total=1, completed=self._fraction(), width=24)
            top.add_row(Text(self.name, "bold"), bar, Text(f"{self._fraction():.0%}  {self._times()}"), Text(activity))
            self._live.update(Group(top, Text(self._counts()), Text(self._evaluation(), "cyan")), refresh=True)

    def evaluated(self) -> None:
        """A log has no live display to hold the last evaluation, so it gets a line."""
        if self._samples[0][1:3] == self._sample()[1:3]:
            # Training has yet to begin, and this time would make the first estimates absurd.
            self._samples = deque([self._sample()])
            self._next += self.position.seconds - self._started + (_LIVE_SECONDS if self._live else 0)
        if not self._live and self.position.seconds - self._evaluation_line_at >= _LINE_SECONDS / 6:
            self._evaluation_line_at = self.position.seconds
            self._console.print(f"step {self.schedule.step(self.position):,}  {self._evaluation()}", soft_wrap=True)

    def _fraction(self) -> float:
        return self.schedule.fraction_done(self.position)

    def _sample(self) -> tuple[float, int, int, float]:
        return self.position.seconds, self.position.env_steps, self.position.updates, self._fraction()

    def _rate(self, column: int) -> float:
        first, last = self._samples[0], self._samples[-1]
        return (last[column] - first[column]) / max(last[0] - first[0], 1e-9)

    def _counts(self) -> str:
        updates = f"{self.position.updates:,} updates ({self._rate(2):,.1f}/s)"
        steps = f"{self.position.env_steps:,} env steps ({self._rate(1):,.0f}/s)"
        return updates if self.schedule.offline else f"{steps}  {updates}"

    def _times(self) -> str:
        elapsed = f"{duration_text(self.position.seconds)} elapsed"
        if self._rate(3) <= 0:
            return elapsed
        left = (1 - self._fraction()) / self._rate(3)
        if self.schedule.seconds:
            left = min(left, max(0, self.schedule.seconds - self.position.seconds))
        return f"{elapsed}, {duration_text(left)} left"

    def _evaluation(self) -> str:
        last = self.position.last
        shown = headline_metrics(last, _METRICS_SHOWN)
        return "  ".join(f"{name.removeprefix('eval/')} {number_text(last[name])}" for name in shown)
