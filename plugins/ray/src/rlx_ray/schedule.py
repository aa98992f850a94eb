"""Hands jobs to Ray, and sees each to an outcome."""

import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from rlx_ray.worker import Job, Outcome, work

# Wrappers such as make pass on a Ctrl-C that the terminal has already delivered.
_ECHO_SECONDS = 1.0


class Scheduler:
    """Runs jobs on the connected cluster, each with the same CPUs and GPUs."""

    def __init__(self, cpus: int, gpus: float, retries: int, tell: Callable[[str], None]) -> None:
        self._retries = retries
        self._tell = tell
        # One process per run, so that none inherits another's memory, threads or GPU.
        self._task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_calls=1, max_retries=0)(work)
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        fitting = [node for node in nodes if node.get("CPU", 0) >= cpus and node.get("GPU", 0) >= gpus]
        self._most_memory = max((int(node.get("memory", 0)) for node in fitting), default=0)
        self._signal_time = 0.0
        self.fits = bool(fitting)
        """Whether any living node is large enough for one run."""
        self.signal: int | None = None
        """The signal that stopped the sweep."""

    def outcomes(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        """Each job's outcome as it comes. After Ctrl-C or SIGTERM, the runs save and stop."""
        pending = {self._submit(job): job for job in jobs}
        losses: Counter[str] = Counter()
        cancelled = False
        with self._hearing_signals():
            while pending:
                if self.signal and not cancelled:
                    cancelled = True
                    for reference in reversed(pending):  # Those that wait first, or they would take the freed places.
                        ray.cancel(reference)
                    self._tell("Stopping: the runs are saving. Ctrl-C again does not wait for them.")
                for reference in ray.wait(list(pending), timeout=0.5)[0]:
                    job = pending.pop(reference)
                    outcome = _outcome(reference)
                    if job.is_finished():
                        yield job, Outcome("finished")
                    elif cancelled:
                        yield job, Outcome("interrupted")
                    elif outcome.status != "interrupted":
                        yield job, outcome
                    elif losses[job.digest] < self._retries:
                        losses[job.digest] += 1
                        self._tell(f"{'resuming':<13}{job.label}: {outcome.reason}")
                        pending[self._submit(job)] = job
                    else:
                        yield job, Outcome("failed", f"{outcome.reason}, with no retries left")

    def _submit(self, job: Job) -> Any:
        # Reserved so that no more runs start than fit. Asking for more than any node has would wait for ever.
        return self._task.options(memory=min(job.memory_bytes, self._most_memory) or None).remote(job)

    @contextmanager
    def _hearing_signals(self) -> Iterator[None]:
        before = {number: signal.signal(number, self._hear) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _hear(self, number: int, _: object) -> None:
        if self.signal is None:
            self.signal, self._signal_time = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() > self._signal_time + _ECHO_SECONDS:
            raise KeyboardInterrupt


def _outcome(reference: Any) -> Outcome:
    try:
        outcome: Outcome = ray.get(reference)
    except RayTaskError as error:
        return Outcome("failed", f"{type(error.cause).__name__}: {error.cause}")
    except RayError as error:
        return Outcome("interrupted", f"its worker was lost ({type(error).__name__})")
    return outcome
