"""Carries a run's results to its folder and its listeners. On other ranks than 0 it does nothing."""

import math
from collections.abc import Mapping
from typing import Any

from rlx._errors import InputError, cause, notify
from rlx._kinds.component import Group
from rlx._kinds.evaluator import Evaluation
from rlx._kinds.listener import RunInfo
from rlx._recipes.schema import Recipe
from rlx._registry import installed
from rlx._storage.files import replace_file, replace_json
from rlx._storage.folder import RunFolder, named_metrics, write_evaluation
from rlx._training.position import Position

_OWN_KEYS = ("status", "error", "env_steps", "updates", "seconds", "checkpoint", "best", "first", "last")


class Recorder:
    """A listener that fails after its start is reported once, and training goes on."""

    def __init__(self, recipe: Recipe, folder: RunFolder, position: Position, group: Group) -> None:
        self.recipe, self.folder, self.position, self.is_active = recipe, folder, position, group.rank == 0
        self._listeners: dict[str, Any] = {}
        self._reported: set[str] = set()
        # Kept even for a listener that is absent now, so that it finds its record when it is back.
        self._summaries = {key: value for key, value in folder.read_summary().items() if key not in _OWN_KEYS}

    def start(self, resumed_at: int | None) -> None:
        public, earlier = self.recipe.public, self.folder.recipe_file.read_bytes()
        self.folder.write_recipe(public)
        facts = self.folder.write_provenance()
        run: Any = {"name": public["name"], "folder": self.folder.path, "recipe": public, "provenance": facts}
        for name, settings in self.recipe.listeners.items():
            info = RunInfo(**run, resumed_at=resumed_at, previous=self._summaries.get(name))
            try:
                self._listeners[name] = installed().component("listener", name)(settings, info)
            except Exception as error:
                self._tell("on_end", "failed")
                self._tell("close")
                replace_file(self.folder.recipe_file, earlier)
                advice = "To train without it, name its plugin in RLX_DISABLE_PLUGINS"
                failure = f"the listener {name} cannot start: {cause(error)}. {advice}"
                raise InputError(error if isinstance(error, InputError) else failure) from None
        self.folder.cut_metrics(self.position.metrics_bytes)
        self.write_summary()

    def metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        if self.is_active and metrics:
            self.position.first = {**self.position.first, **metrics} | self.position.first
            self.position.last |= metrics
            self.position.metrics_bytes = self.folder.append_metrics(step, metrics)
            self._tell("on_metrics", step, metrics)

    def evaluations(self, step: int, evaluations: Mapping[str, Evaluation]) -> None:
        self.metrics(step, named_metrics(evaluations))
        for key, evaluation in evaluations.items() if self.is_active else ():
            write_evaluation(self.folder.path / "evaluations" / key, evaluation)
            self._tell("on_evaluation", step, key, evaluation)

    def is_best(self, value: float) -> bool:
        """Whether this value of `train.best_metric` beats that of the best checkpoint."""
        best, sign = self._best(), 1 if self.recipe.train.best_mode == "max" else -1
        return math.isfinite(value) and (best is None or sign * value > sign * best["value"])

    def write_summary(self, status: str = "interrupted", error: str | None = None) -> dict[str, Any]:
        """While the run lasts its status is `interrupted`, which is what a kill must leave behind."""
        if not self.is_active:
            return {}
        self._summaries |= {name: dict(value) for name, value in self._tell("summary").items() if value}
        position, newest = self.position, self.folder.checkpoints.series()[:1]
        summary = {
            "status": status,
            "error": error,
            "env_steps": position.env_steps,
            "updates": position.updates,
            "seconds": round(position.seconds, 3),
            **self._summaries,
            "checkpoint": f"checkpoints/{newest[0].folder.name}" if newest else None,
            "best": self._best(),
            "first": position.first,
            "last": position.last,
        }
        summary = {key: value for key, value in summary.items() if value is not None}
        replace_json(self.folder.summary_file, summary)
        return summary

    def end(self, status: str, error: str | None = None) -> tuple[dict[str, Any], dict[str, str]]:
        """Returns the summary, and the commands that the listeners suggest."""
        try:
            # Written first too, so that listeners can read it and a slow one cannot cost it.
            self.write_summary(status, error)
        finally:
            self._tell("on_end", status)
        try:
            suggested = {command: why for steps in self._tell("next_steps").values() for command, why in steps.items()}
            return self.write_summary(status, error), suggested
        finally:
            self._tell("close")

    def _best(self) -> dict[str, Any] | None:
        """The metric, value and step of the best checkpoint, if it was chosen as the recipe now asks."""
        for checkpoint in self.folder.checkpoints.series("best"):
            best = checkpoint.manifest.get("best")
            if best and (best["metric"], best["mode"]) == (self.recipe.train.best_metric, self.recipe.train.best_mode):
                return {**best, "checkpoint": f"checkpoints/{checkpoint.folder.name}"}
        return None

    def _tell(self, event: str, *arguments: Any) -> dict[str, Any]:
        answers = {}
        for name, listener in self._listeners.items():
            try:
                answers[name] = getattr(listener, event)(*arguments)
            except Exception as error:
                if name not in self._reported:
                    self._reported.add(name)
                    notify(f"the listener {name} failed in {event}; the run goes on: {cause(error)}")
        return answers
