"""Sees each job to an outcome, on whatever workers: resumes those that are lost, and stops them all on a signal."""

import signal
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rlx_sweep.worker import Job, Outcome

# Wrappers such as make pass on a Ctrl-C that the terminal has already delivered.
_ECHO_SECONDS = 1.0


class Supervisor(ABC):
    """A subclass provides the workers."""

    def __init__(self, retries: int, tell: Callable[[str], None]) -> None:
        self._retries = retries
        self._tell = tell
        self._signal_time = 0.0
        self.signal: int | None = None
        """The signal that stopped the sweep."""

    def outcomes(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        """Each job's outcome as it comes. After Ctrl-C or SIGTERM, the runs save and stop."""
        for job in jobs:
            self._submit(job)
        left = len(jobs)
        losses: Counter[str] = Counter()
        cancelled = False
        with self._hearing_signals():
            while left:
                if self.signal and not cancelled:
                    cancelled = True
                    self._cancel()
                    self._tell("Stopping: the runs are saving. Ctrl-C again does not wait for them.")
                for job, outcome in self._ended():
                    left -= 1
                    if job.is_finished():
                        yield job, Outcome("finished")
                    elif cancelled:
                        yield job, Outcome("interrupted")
                    elif outcome.status != "interrupted":
                        yield job, outcome
                    elif losses[job.digest] < self._retries:
                        losses[job.digest] += 1
                        self._tell(f"{'resuming':<13}{job.label}: {outcome.reason}")
                        self._submit(job)
                        left += 1
                    else:
                        yield job, Outcome("failed", f"{outcome.reason}, with no retries left")

    @abstractmethod
    def _submit(self, job: Job) -> None:
        """Lets a job start when there is room for it."""

    @abstractmethod
    def _ended(self) -> list[tuple[Job, Outcome]]:
        """Waits a moment for jobs to end. Each submission is reported once, even if it was cancelled."""

    @abstractmethod
    def _cancel(self) -> None:
        """Starts no more jobs, and asks the others to save and stop."""

    @contextmanager
    def _hearing_signals(self) -> Iterator[None]:
        heard = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, self._hear) for number in heard}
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
