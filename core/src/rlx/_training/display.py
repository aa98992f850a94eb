"""What a person sees of a run: its progress, live in a terminal or as occasional lines, and a closing summary."""

import os
import shlex
from collections import deque
from collections.abc import Mapping
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from rlx._planning import Plan
from rlx._registry import installed
from rlx._training.position import Schedule


class Progress:
    """Draws from the training thread, so that what it costs shows in `speed/overhead_share`."""

    def __init__(self, name: str, schedule: Schedule, visible: bool) -> None:
        self.name, self.schedule, self.position = name, schedule, schedule.position
        self._console = Console(stderr=True, quiet=not visible, soft_wrap=True)
        self._is_live = visible and self._console.is_terminal and not self._console.is_dumb_terminal
        self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        self.display = self._live if self._is_live else nullcontext()
        self._interval, self._quiet_until = 1 if self._is_live else 30, 0.0
        self._samples = deque[tuple[float, ...]](maxlen=1 + 60 // self._interval)
        """Of the last minute of training, from which the rates are computed."""

    def tick(self) -> None:
        """Cheap enough to call at every step."""
        now = self.position
        if not self._samples or now.seconds >= self._samples[-1][0] + self._interval:
            self._samples.append((now.seconds, now.env_steps, now.updates, self.schedule.fraction_done()))
            self.show("")
            if not self._is_live and len(self._samples) > 1:
                self._console.print(Text(self._status()))

    def show(self, activity: str) -> None:
        """Redraws the live display, with what the run is busy with."""
        if self._is_live:
            bar = ProgressBar(total=1, completed=self.schedule.fraction_done(), width=24)
            lines = Text(f"  {self.name}  {activity}", "bold"), Text(self._status()), Text(self._evaluation(), "cyan")
            self._live.update(Group(bar, *lines), refresh=True)

    def evaluated(self) -> None:
        """A log has no live display to hold the last evaluation, so it gets a line, at most every five seconds."""
        if not self._is_live and self.position.seconds >= self._quiet_until:
            self._quiet_until = self.position.seconds + 5
            self._console.print(Text(f"step {self.schedule.step:,}  {self._evaluation()}"))

    def _status(self) -> str:
        position, done, samples = self.position, self.schedule.fraction_done(), self._samples or [(0, 0, 0, 0)]
        seconds, *gains = (last - first for first, last in zip(samples[0], samples[-1], strict=True))
        steps, updates, pace = (gain / max(seconds, 1e-9) for gain in gains)
        text = "" if self.schedule.offline else f"{position.env_steps:,} env steps ({steps:,.0f}/s)  "
        text += f"{position.updates:,} updates ({updates:,.1f}/s)  {timedelta(seconds=round(position.seconds))} elapsed"
        return f"{done:.0%}  {text}" + (f", {timedelta(seconds=round((1 - done) / pace))} left" if pace > 1e-9 else "")

    def _evaluation(self) -> str:
        last = self.position.last
        return "  ".join(f"{name.removeprefix('eval/')} {last[name]:.4g}" for name in _headlines(last, 4))


def closing_text(plan: Plan, folder: Path, summary: Mapping[str, Any], suggested: Mapping[str, str]) -> str:
    """How the run went, where it is, and what to do next."""
    first, last = summary["first"], summary["last"]
    steps = "" if plan.report.offline else f"{summary['env_steps']:,} env steps and "
    duration = timedelta(seconds=round(summary["seconds"]))
    lines = [f"{summary['status'].capitalize()} after {steps}{summary['updates']:,} updates, in {duration}."]
    lines += _columns({name: f"{first[name]:.4g} -> {last[name]:.4g}" for name in _headlines(last, 10)})
    if more := sum(name.startswith("eval/") for name in last) - len(lines[1:]):
        lines.append(f"  and {more} more in summary.json")
    if best := summary.get("best"):
        lines.append(f"The best {best['metric']} was {best['value']:.4g}, at step {best['step']:,}.")
    place = os.path.relpath(folder) if folder.is_relative_to(Path.cwd()) else str(folder)
    # A command starts another process, which lacks a notebook's code.
    commands = _columns({**({} if plan.recipe.local_code else _commands(plan, place, summary)), **suggested})
    return "\n".join([*lines, f"The run is in {place}", *(["Next:", *commands] if commands else [])])


def _commands(plan: Plan, place: str, summary: Mapping[str, Any]) -> dict[str, str]:
    recipe = plan.recipe
    run, trust = shlex.quote(place), " --trust-code" if recipe.code else ""
    offered = installed().hook.rlx_next_steps(env_type=recipe.choices["env"].component)
    commands = {f"rlx {name} {run}{trust}": purpose for steps in offered for name, purpose in steps.items()}
    if summary["status"] != "finished":
        return {f"rlx resume {run}{trust}": "go on from the last checkpoint"} | commands
    if recipe.group("evaluator"):
        commands[f"rlx eval {run}{trust}"] = "evaluate it again"
    if "best" in summary:
        commands[f"rlx eval {run}/checkpoints/best{trust}"] = "evaluate the best weights"
    budgets = {key: getattr(recipe.train, key) for key in ("env_steps", "updates", "minutes")}
    longer = " ".join(f"train.{key}={2 * value or 1000}" for key, value in budgets.items() if value is not None)
    if recipe.shares:  # A resume would go on at the last learning rates.
        return commands | {f"rlx run {run}/recipe.yaml {longer}": "train anew, twice as long"}
    return commands | {f"rlx resume {run}{trust} {longer}": "train for longer"}


def _headlines(metrics: Mapping[str, float], limit: int) -> list[str]:
    """The first few metrics of each evaluator, without spreads."""
    by_evaluator: dict[str, list[str]] = {}
    for name in metrics:
        if name.startswith("eval/") and not name.endswith("_std"):
            by_evaluator.setdefault(name.split("/")[1], []).append(name)
    return [name for own in by_evaluator.values() for name in own[: max(1, limit // len(by_evaluator))]]


def _columns(rows: Mapping[str, str]) -> list[str]:
    return [f"  {left:<{max(map(len, rows))}}  {right}" for left, right in rows.items()]
