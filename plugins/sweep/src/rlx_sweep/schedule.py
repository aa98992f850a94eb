"""Hands jobs to Ray."""

from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from rlx_sweep.supervision import Supervisor
from rlx_sweep.worker import Job, Outcome, work


class Scheduler(Supervisor):
    """Runs jobs on the connected cluster, each with the same CPUs and GPUs."""

    def __init__(self, cpus: int, gpus: float, retries: int, tell: Callable[[str], None]) -> None:
        super().__init__(retries, tell)
        # One process per run, so that none inherits another's memory, threads or GPU.
        self._task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_calls=1, max_retries=0)(work)
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        fitting = [node for node in nodes if node.get("CPU", 0) >= cpus and node.get("GPU", 0) >= gpus]
        self._most_memory = max((int(node.get("memory", 0)) for node in fitting), default=0)
        self._pending: dict[Any, Job] = {}
        self.fits = bool(fitting)
        """Whether any living node is large enough for one run."""

    def _submit(self, job: Job) -> None:
        # Reserved so that no more runs start than fit. Asking for more than any node has would wait for ever.
        self._pending[self._task.options(memory=min(job.memory_bytes, self._most_memory) or None).remote(job)] = job

    def _ended(self) -> list[tuple[Job, Outcome]]:
        ready = ray.wait(list(self._pending), timeout=0.5)[0]
        return [(self._pending.pop(reference), _outcome(reference)) for reference in ready]

    def _cancel(self) -> None:
        for reference in reversed(self._pending):  # Those that wait first, or they would take the freed places.
            ray.cancel(reference)


def _outcome(reference: Any) -> Outcome:
    try:
        outcome: Outcome = ray.get(reference)
    except RayTaskError as error:
        return Outcome("failed", f"{type(error.cause).__name__}: {error.cause}")
    except RayError as error:
        return Outcome("interrupted", f"its worker was lost ({type(error).__name__})")
    return outcome
