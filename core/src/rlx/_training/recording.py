"""Carries a run's results to its folder and its listeners. On other ranks than 0 it does nothing."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rlx._errors import InputError
from rlx._kinds.evaluator import Evaluation
from rlx._kinds.listener import Listener, RunInfo
from rlx._messages import cause, notify
from rlx._provenance import provenance
from rlx._recipes.schema import Recipe
from rlx._registry import Registry
from rlx._storage.checkpoints import DamagedError
from rlx._storage.folder import RunFolder
from rlx._training.position import Position


class Recorder:
    """A listener that fails after its start is reported once, and training goes on."""

    def __init__(self, recipe: Recipe, folder: RunFolder, position: Position, is_active: bool) -> None:
        self.recipe = recipe
        self.folder = folder
        self.position = position
        self.is_active = is_active
        self._listeners: dict[str, Listener] = {}
        self._summaries: dict[str, Any] = {}
        self._reported: set[str] = set()

    def start(self, registry: Registry, resumed_at: int | None) -> None:
        facts = provenance(registry)
        with suppress(InputError):
            # Kept even for a listener that is absent now, so that it finds its record when it is back.
            previous = self.folder.read_summary()
            self._summaries = {key: value for key, value in previous.items() if key not in _OWN_KEYS}
        earlier = self.folder.recipe_file.read_bytes() if self.folder.recipe_file.exists() else None
        self.folder.write_recipe(self.recipe.public, facts)
        try:
            for name in self.recipe.listeners:
                run = RunInfo(
                    name=self.recipe.public["name"],
                    folder=self.folder.path,
                    recipe=self.recipe.public,
                    provenance=facts,
                    resumed_at=resumed_at,
                    previous=self._summaries.get(name),
                )
                self._start_listener(registry, name, run)
        except InputError:
            self._tell("on_end", "failed")
            self._tell("close")
            if earlier is not None:
                self.folder.restore_recipe(earlier)
            raise
        self.folder.cut_metrics(self.position.metrics_bytes)
        self.write_summary()

    def metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        if self.is_active and metrics:
            self.position.first = {**self.position.first, **metrics} | self.position.first
            self.position.last |= metrics
            self.position.metrics_bytes = self.folder.append_metrics(step, metrics)
            self._tell("on_metrics", step, metrics)

    def evaluation(self, step: int, evaluator: str, evaluation: Evaluation) -> None:
        if self.is_active:
            self.folder.write_evaluation(evaluator, evaluation)
            self._tell("on_evaluation", step, evaluator, evaluation)

    def best(self) -> dict[str, Any] | None:
        """The metric, value and step of the best checkpoint, if it was chosen as the recipe now asks."""
        train = self.recipe.train
        for checkpoint in self.folder.checkpoints.series("best"):
            with suppress(DamagedError):
                best = checkpoint.manifest.get("best") or {}
                if (best.get("metric"), best.get("mode")) == (train.best_metric, train.best_mode):
                    return {**best, "checkpoint": f"checkpoints/{checkpoint.folder.name}"}
        return None

    def write_summary(self, status: str = "interrupted", error: str | None = None) -> dict[str, Any]:
        """While the run lasts its status is `interrupted`, which is what a kill must leave behind."""
        if not self.is_active:
            return {}
        self._summaries |= {name: dict(value) for name, value in self._tell("summary").items() if value}
        position = self.position
        summary: dict[str, Any] = {
            "status": status,
            **({"error": self.recipe.scrub(error)} if error else {}),
            "env_steps": position.env_steps,
            "updates": position.updates,
            "seconds": round(position.seconds, 3),
            **self._summaries,
            **({"checkpoint": f"checkpoints/{name}"} if (name := self.folder.checkpoints.newest_name()) else {}),
            **({"best": best} if (best := self.best()) else {}),
            "first": position.first,
            "last": position.last,
        }
        self.folder.write_summary(summary)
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

    def _start_listener(self, registry: Registry, name: str, run: RunInfo) -> None:
        try:
            self._listeners[name] = registry.component("listener", name)(self.recipe.listeners[name], run)
        except InputError as error:
            raise InputError(self.recipe.scrub(str(error))) from None
        except Exception as error:
            advice = "To train without it, name its plugin in RLX_DISABLE_PLUGINS"
            raise InputError(self.recipe.scrub(f"the listener {name} cannot start: {cause(error)}. {advice}")) from None

    def _tell(self, event: str, *arguments: Any) -> dict[str, Any]:
        answers = {}
        for name, listener in self._listeners.items():
            try:
                answers[name] = getattr(listener, event)(*arguments)
            except Exception as error:
                if name not in self._reported:
                    self._reported.add(name)
                    notify(self.recipe.scrub(f"the listener {name} failed in {event}; the run goes on: {cause(error)}"))
        return answers


_OWN_KEYS = ("status", "error", "env_steps", "updates", "seconds", "checkpoint", "best", "first", "last")
