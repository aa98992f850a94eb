"""Sorts runs into groups that differ in nothing but the seed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import rlx
from rlx_mlflow.text import as_text, flatten

_NO_EFFECT = ("seed", "name", "mlflow")


@dataclass
class Group:
    """Runs of one experiment."""

    settings: dict[str, Any]
    runs: list[rlx.Run] = field(default_factory=list)
    differences: dict[str, Any] = field(default_factory=dict)
    """The settings that tell it from the other groups."""

    @property
    def seeds(self) -> list[int]:
        return [run.recipe["seed"] for run in self.runs]

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={as_text(value)}" for key, value in self.differences.items()) or "all runs"


def group_runs(runs: Sequence[rlx.Run]) -> list[Group]:
    by_settings: dict[str, Group] = {}
    for run in sorted(runs, key=lambda run: run.recipe["seed"]):
        settings = flatten({key: value for key, value in run.recipe.items() if key not in _NO_EFFECT})
        # A run that stopped early would drag down the figure of those that finished.
        settings["status"] = run.summary["status"]
        by_settings.setdefault(json.dumps(settings, sort_keys=True, default=str), Group(settings)).runs.append(run)
    groups = list(by_settings.values())
    keys = [key for key in dict.fromkeys(key for group in groups for key in group.settings) if _differs(key, groups)]
    for group in groups:
        group.differences = {key: group.settings[key] for key in keys if key in group.settings}
    return sorted(groups, key=lambda group: [_order(group.settings.get(key)) for key in keys])


def _differs(key: str, groups: Sequence[Group]) -> bool:
    """Whether to show a setting. One that some groups lack just because their component is another says nothing new."""
    having = [group for group in groups if key in group.settings]
    if len({as_text(group.settings[key]) for group in having}) > 1:
        return True
    parts = key.split(".")
    for depth in range(len(parts) - 1, 0, -1):
        type_key = ".".join([*parts[:depth], "type"])
        if type_key != key and type_key in having[0].settings:
            types = {group.settings.get(type_key) for group in having}
            return any(key not in group.settings and group.settings.get(type_key) in types for group in groups)
    return len(having) < len(groups)


def _order(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (float("inf"), as_text(value))
