"""Runs jobs in processes of this machine, without Ray."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

import rlx
from rlx_sweep._sweep.job import Job, work


class LocalPool:
    """Starts a process for each job, as many at once as the cores, the GPUs and the memory allow."""

    def __init__(self, cpus: int, gpus: float) -> None:
        self._cpus = cpus
        self._free = _places(cpus, gpus)
        self._memory = rlx.memory_limit()
        self._waiting: list[Job] = []
        self._workers: list[_Worker] = []

    def __len__(self) -> int:
        return len(self._waiting) + len(self._workers)

    def submit(self, job: Job) -> None:
        self._waiting.append(job)

    def ended(self) -> list[tuple[Job, str | None]]:
        while self._waiting and self._free and self._has_memory_for(self._waiting[0]):
            self._workers.append(_Worker(self._waiting.pop(0), self._cpus, self._free.pop(0)))
        time.sleep(0.1)
        ended = [worker for worker in self._workers if worker.process.poll() is not None]
        self._workers = [worker for worker in self._workers if worker not in ended]
        self._free += [worker.gpus for worker in ended]
        return [(worker.job, worker.join()) for worker in ended]

    def cancel(self) -> None:
        self._waiting.clear()
        for worker in self._workers:
            worker.stop_lock.release()

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()
            worker.join()

    def _has_memory_for(self, job: Job) -> bool:
        """A run that is too large even alone is started, so that it says what to make smaller."""
        reserved = sum(worker.job.memory_bytes for worker in self._workers)
        return not self._workers or reserved + job.memory_bytes <= self._memory


def _places(cpus: int, gpus: float) -> list[str]:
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
        self.stop_lock = _stop_lock(job)
        self.stop_lock.acquire()
        with job.log.open("ab") as log, tempfile.TemporaryFile() as request:
            pickle.dump((sys.path, job), request)
            request.seek(0)
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                env={"OMP_NUM_THREADS": str(cpus), **os.environ, "CUDA_VISIBLE_DEVICES": gpus},
                stdin=request,
                stdout=self._answer,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the sweep, which passes it on once.
            )

    def join(self) -> str | None:
        """Cleans up after the process, and returns why its run failed, if it did."""
        self.process.wait()
        self.stop_lock.release()
        Path(self.stop_lock.lock_file).unlink(missing_ok=True)
        with self._answer as answer:
            answer.seek(0)
            return answer.read().decode(errors="replace") or None


def _stop_lock(job: Job) -> FileLock:
    return FileLock(job.folder.with_name(f".{job.folder.name}.lock"))


def _stop_with_the_sweep(job: Job) -> None:
    with _stop_lock(job).acquire(poll_interval=0.2):
        signal.raise_signal(signal.SIGTERM)


def _serve() -> None:
    """Does one job. Only the sweep's own pickle is read."""
    # Before training has begun, an exception clears the run's folder away, and the default action would not.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    answer = os.dup(1)
    sys.path[:], job = pickle.load(sys.stdin.buffer)
    with suppress(KeyboardInterrupt):
        threading.Thread(target=_stop_with_the_sweep, args=(job,), daemon=True).start()
        os.write(answer, (work(job) or "").encode(errors="replace"))


if __name__ == "__main__":
    _serve()
