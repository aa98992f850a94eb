"""Listeners, which hear a run's events on rank 0."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlx._kinds.component import Component
from rlx._kinds.evaluator import Evaluation


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """The run that a listener hears."""

    name: str
    folder: Path
    recipe: Mapping[str, Any]
    """As in the folder's `recipe.yaml`: resolved, and free of secrets."""
    provenance: Mapping[str, str]
    """Package versions and the state of the code."""
    resumed_at: int | None = None
    """The step of the checkpoint that the run goes on from."""
    previous: Mapping[str, Any] | None = None
    """On a resume, this listener's last `summary`."""


class Listener(Component):
    """Records or shows a run. A `step` is `env_steps`, or `updates` in an offline run.

    Checkpoints do not hold its `state_dict`. What it needs on a resume goes in `summary`.
    """

    def __init__(self, settings: Any, run: RunInfo) -> None:
        """Called when the run is about to start. It may still refuse its settings with `InputError`."""

    def on_metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        """Hears `train/`, `speed/` and `eval/` metrics."""

    def on_evaluation(self, step: int, evaluator: str, evaluation: Evaluation) -> None:
        """Hears tables and files. Where a prioritizer follows this evaluator, the rows have a `priority`."""

    def on_end(self, status: str) -> None:
        """`status` is `finished`, `interrupted` or `failed`."""

    def summary(self) -> Mapping[str, Any]:
        """JSON values for `summary.json`, where they stand under the listener's name."""
        return {}

    def next_steps(self) -> Mapping[str, str]:
        """Commands to suggest when the run ends, each with its purpose."""
        return {}
