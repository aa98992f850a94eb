"""The few lines that end a run: how it went, where it is, and what to do next."""

import os
import shlex
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rlx._catalogue import VIEWER
from rlx._messages import duration_text, headline_metrics, number_text
from rlx._planning import Plan

_METRICS_SHOWN = 10


def closing_text(
    plan: Plan, folder: Path, summary: Mapping[str, Any], suggested: Mapping[str, str], packages: Collection[str]
) -> str:
    steps = "" if plan.report.offline else f"{summary['env_steps']:,} env steps and "
    lines = [
        f"{summary['status'].capitalize()} after {steps}{summary['updates']:,} updates, "
        f"in {duration_text(summary['seconds'])}."
    ]
    names = headline_metrics(summary["last"], _METRICS_SHOWN)
    lines += _columns(
        {name: " -> ".join(number_text(summary[end][name]) for end in ("first", "last")) for name in names}
    )
    if more := sum(name.startswith("eval/") for name in summary["last"]) - len(names):
        lines.append(f"  and {more} more in summary.json")
    if best := summary.get("best"):
        lines.append(f"The best {best['metric']} was {number_text(best['value'])}, at step {best['step']:,}.")
    place = os.path.relpath(folder) if folder.is_relative_to(Path.cwd()) else str(folder)
    can_play = VIEWER in packages and hasattr(plan.recipe.env.component, "picture")
    lines += [f"The run is in {place}", "Next:", *_columns({**_commands(plan, place, summary, can_play), **suggested})]
    return "\n".join(lines)


def _commands(plan: Plan, place: str, summary: Mapping[str, Any], can_play: bool) -> dict[str, str]:
    recipe = plan.recipe
    spell = partial(_as_python if recipe.needs_this_process else _as_command, recipe.names_code)
    commands = {spell("play", place): "try it live, in a browser"} if can_play and not recipe.needs_this_process else {}
    if summary["status"] != "finished":
        return {spell("resume", place): "go on from the last checkpoint"} | commands
    if recipe.evaluators:
        commands[spell("eval", place)] = "evaluate it again"
    if "best" in summary:
        commands[spell("eval", os.path.join(place, "checkpoints", "best"))] = "evaluate the best weights"
    keys = ("updates", "minutes") if plan.report.offline else ("env_steps", "updates", "minutes")
    budgets = {key: getattr(recipe.train, key) for key in keys}
    longer = [f"train.{key}={2 * value or 1000}" for key, value in budgets.items() if value is not None]
    if recipe.shares:
        # A resume would go on at the last learning rates.
        return commands | {spell("run", os.path.join(place, "recipe.yaml"), *longer): "train anew, twice as long"}
    return commands | {spell("resume", place, *longer): "train for longer"}


def _as_command(needs_trust: bool, command: str, run: str, *overrides: str) -> str:
    return shlex.join(
        ["rlx", command, run, *(["--trust-code"] if needs_trust and command != "run" else []), *overrides]
    )


def _as_python(needs_trust: bool, command: str, run: str, *overrides: str) -> str:
    """A command would start another process, which lacks a notebook's code."""
    arguments = repr(run) + (f", {list(overrides)}" if overrides else "")
    arguments += ", trust_code=True" if needs_trust and command != "run" else ""
    return f"rlx.load({arguments}).evaluate()" if command == "eval" else f"rlx.{command}({arguments})"


def _columns(rows: Mapping[str, str]) -> list[str]:
    width = max(map(len, rows), default=0)
    return [f"  {left:<{width}}  {right}" for left, right in rows.items()]
