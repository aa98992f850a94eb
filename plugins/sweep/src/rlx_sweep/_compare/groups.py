"""Sorts runs into groups: those that the user named, and those that differ in nothing but the seed."""

import hashlib
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from rlx_sweep._compare.reading import StoredRun
from rlx_sweep._runs import as_text

KEY = re.compile(r"\{([\w.-]+)\}")


@dataclass
class Group:
    """Runs of one experiment."""

    name: str | None
    settings: dict[str, Any]
    """Those that all its runs have."""
    rank: int
    """The place of its name among the arguments."""
    runs: list[StoredRun] = field(default_factory=list)
    differences: dict[str, Any] = field(default_factory=dict)
    """The settings that tell it from the other groups."""

    @property
    def seeds(self) -> list[int]:
        return [run.settings["seed"] for run in self.runs]

    @property
    def label(self) -> str:
        differences = ", ".join(f"{key}={as_text(value)}" for key, value in self.differences.items())
        return self.name or differences or "all runs"


def filled(template: str, run: StoredRun) -> str | None:
    """With the run's value in place of each `{dotted.key}`, or None if it lacks one."""
    if any(run.settings.get(key) is None for key in KEY.findall(template)):
        return None
    return KEY.sub(lambda key: as_text(run.settings[key[1]]), template)


def group_runs(runs: Sequence[tuple[str | None, StoredRun]], across: Collection[str] = ()) -> list[Group]:
    """Named groups come first, as they were given. The keys in `across` choose a column, and so split no group."""
    found: dict[tuple[str | None, str], Group] = {}
    templates = [*dict.fromkeys(template for template, _ in runs if template), None]
    for template, run in sorted(runs, key=lambda pair: pair[1].settings["seed"]):
        settings = {key: value for key, value in _settings(run).items() if key not in (*across, "python_path")}
        # A run that stopped early would drag down the figure of those that finished.
        settings["status"] = status = run.summary["status"]
        name = (filled(template, run) or template) if template else None
        if name and status != "finished":
            name += f" ({status})"
        identity = (name, "" if name else json.dumps(settings, sort_keys=True, default=str))
        group = found.setdefault(identity, Group(name, settings, templates.index(template or None)))
        group.settings = {key: value for key, value in group.settings.items() if (key, value) in settings.items()}
        group.runs.append(run)

    groups = list(found.values())
    keys = [key for key in dict.fromkeys(key for group in groups for key in group.settings) if _differs(key, groups)]
    for group in groups:
        group.differences = {key: group.settings[key] for key in keys if key in group.settings}
    return sorted(groups, key=lambda group: (group.rank, [_order(group.settings.get(key)) for key in keys]))


def differing_settings(runs: Sequence[StoredRun]) -> list[str]:
    settings = list(map(_settings, runs))
    keys = dict.fromkeys(key for own in settings for key in own)
    return [key for key in keys if any(own.get(key) != settings[0].get(key) for own in settings)]


def _settings(run: StoredRun) -> dict[str, Any]:
    """With a digest of each input, as a file may have been edited between two runs."""
    digests = {
        f"{key} (content)": hashlib.sha256("".join(sorted(files.values())).encode()).hexdigest()[:8]
        for key, files in run.inputs.items()
    }
    return {key: value for key, value in run.settings.items() if key not in ("seed", "name")} | digests


def _differs(key: str, groups: Sequence[Group]) -> bool:
    """Whether to show a setting. One that only follows from another `type` or another path says nothing new."""
    having = [group for group in groups if key in group.settings]
    if key.endswith(" (content)"):
        pairs = {(group.settings.get(key.removesuffix(" (content)")), group.settings[key]) for group in having}
        return len(pairs) > len({path for path, _ in pairs})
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
