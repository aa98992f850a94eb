"""Sees each job to its end: resumes those whose workers are lost, and stops them all on a signal."""

import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import typer

from rlx_sweep._sweep.cluster import RayPool
from rlx_sweep._sweep.job import Job
from rlx_sweep._sweep.local import LocalPool

# Wrappers such as make pass on a Ctrl-C that the terminal has already delivered.
_ECHO_SECONDS = 1.0


def supervise(pool: LocalPool | RayPool, jobs: Sequence[Job], retries: int) -> None:
    """On Ctrl-C or SIGTERM the runs save and stop, and then this raises as `rlx.run` does."""
    losses: Counter[str] = Counter()
    is_stopping = False
    with closing(pool):
        for job in jobs:
            pool.submit(job)
        with _deferred_signals() as signals:
            while len(pool):
                if signals and not is_stopping:
                    is_stopping = True
                    pool.cancel()
                    typer.echo("Stopping: the runs are saving. Ctrl-C again does not wait for them.")
                for job, failure in pool.ended():
                    losses[job.folder.name] += 1
                    if job.is_finished():
                        announce(job, "finished")
                    elif signals:
                        announce(job, "interrupted")
                    elif failure is None and losses[job.folder.name] <= retries:
                        announce(job, "resuming", "its worker was lost")
                        pool.submit(job)
                    else:
                        why = failure or "its worker was lost, with no retries left"
                        announce(job, "failed", f"{why}\n{'':13}see {job.log}")
    if signals:
        raise KeyboardInterrupt if signals[0] == signal.SIGINT else SystemExit(128 + signals[0])


def announce(job: Job, status: str, why: str | None = None) -> None:
    typer.echo(f"{status:<13}{job.point.label or job.folder.name}{f': {why}' if why else ''}")


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collects the signals that come. Only a second Ctrl-C raises."""
    numbers: list[int] = []
    times: list[float] = []

    def hear(number: int, _: object) -> None:
        numbers.append(number)
        times.append(time.monotonic())
        if number == signal.SIGINT and times[-1] > times[0] + _ECHO_SECONDS:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ():
            stack.callback(signal.signal, number, signal.signal(number, hear))
        yield numbers
