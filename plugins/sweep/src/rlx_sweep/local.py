"""Runs jobs in processes of this machine, without Ray."""

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock

import rlx
from rlx_sweep.supervision import Supervisor
from rlx_sweep.worker import Job, Outcome, work


class LocalScheduler(Supervisor):
    """Starts a process for each job, as many at once as the cores, the GPUs and the memory allow."""

    def __init__(self, cpus: int, gpus: float, retries: int, tell: Callable[[str], None]) -> None:
        super().__init__(retries, tell)
        self._cpus = cpus
        self._free = places(cpus, gpus)
        self._memory = rlx.memory_limit()
        self._waiting: deque[Job] = deque()
        self._dropped: list[Job] = []
        self._workers: list[_Worker] = []

    def outcomes(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        try:
            yield from super().outcomes(jobs)
        finally:
            for worker in self._workers:
                worker.process.kill()
                worker.outcome()

    def _submit(self, job: Job) -> None:
        self._waiting.append(job)

    def _ended(self) -> list[tuple[Job, Outcome]]:
        while self._waiting and self._free and self._has_memory_for(self._waiting[0]) and not self.signal:
            self._workers.append(_Worker(self._waiting.popleft(), self._cpus, self._free.pop(0)))
        time.sleep(0.1)
        ended = [(job, Outcome("interrupted")) for job in self._dropped]
        self._dropped.clear()
        for worker in [worker for worker in self._workers if worker.process.poll() is not None]:
            self._workers.remove(worker)
            self._free.append(worker.gpus)
            ended.append((worker.job, worker.outcome()))
        return ended

    def _cancel(self) -> None:
        self._dropped += self._waiting
        self._waiting.clear()
        for worker in self._workers:
            worker.stop()

    def _has_memory_for(self, job: Job) -> bool:
        """A run that is too large even alone is started, so that it says what to make smaller."""
        reserved = sum(worker.job.memory_bytes for worker in self._workers)
        return not self._workers or reserved + job.memory_bytes <= self._memory


def places(cpus: int, gpus: float) -> list[str]:
    """For each run that this machine can do at once, its `CUDA_VISIBLE_DEVICES`."""
    cores = rlx.usable_cores()
    if cpus > cores:
        raise rlx.InputError(f"--cpus: a run cannot have {cpus}, as only {cores} can be used here")
    if not gpus:
        return [""] * (cores // cpus)
    devices = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(",", " ").split()
    if gpus > len(devices):
        raise rlx.InputError(
            f"--gpus: a local sweep shares out the GPUs that CUDA_VISIBLE_DEVICES lists, such as 0,1; "
            f"it lists {len(devices)}, and a run needs {gpus:g}"
        )
    if gpus < 1:
        return (devices * int(min(1 / gpus, cores)))[: cores // cpus]
    each = int(gpus)
    return [",".join(devices[end - each : end]) for end in range(each, len(devices) + 1, each)][: cores // cpus]


class _Worker:
    def __init__(self, job: Job, cpus: int, gpus: str) -> None:
        self.job, self.gpus = job, gpus
        self._answer = tempfile.TemporaryFile()  # noqa: SIM115
        # The worker stops when it can take this lock. That works on Windows too, and if the sweep is killed.
        self._lock = _stop_lock(job)
        try:
            self._lock.acquire()
            with job.log.open("ab") as log:
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    env={"OMP_NUM_THREADS": str(cpus), **os.environ},
                    stdin=subprocess.PIPE,
                    stdout=self._answer,
                    stderr=log,
                    start_new_session=True,  # Ctrl-C is for the sweep, which passes it on once.
                )
        except OSError as error:
            raise rlx.RunError(f"cannot start the run {job.label}: {error}") from error
        assert self.process.stdin
        with suppress(BrokenPipeError):  # The outcome says that it died.
            pickle.dump(sys.path, self.process.stdin)
            pickle.dump(replace(job, environment={**job.environment, "CUDA_VISIBLE_DEVICES": gpus}), self.process.stdin)
            self.process.stdin.flush()

    def stop(self) -> None:
        self._lock.release()

    def outcome(self) -> Outcome:
        self.process.communicate()
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)
        with self._answer as answer:
            answer.seek(0)
            with suppress(ValueError):
                return Outcome(**json.load(answer))
        return Outcome("interrupted", f"its worker was lost (exit status {self.process.returncode})")


def _serve() -> None:
    """Does one job. Only the sweep's own pickles are read."""
    # Before training has begun, an exception clears the run's folder away, and the default action would not.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        sys.path[:] = pickle.load(sys.stdin.buffer)
        job = pickle.load(sys.stdin.buffer)
        try:
            threading.Thread(target=_stop_with_the_sweep, args=(job,), daemon=True).start()
            outcome = work(job)
        except KeyboardInterrupt:
            outcome = Outcome("interrupted", "its worker was told to stop")
        json.dump(asdict(outcome), answer)


def _stop_lock(job: Job) -> FileLock:
    return FileLock(job.folder.with_name(f".{job.folder.name}.lock"))


def _stop_with_the_sweep(job: Job) -> None:
    with _stop_lock(job).acquire(poll_interval=0.2):
        signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    _serve()
