"""The process that delivers a run's journal to MLflow. It ends when standard input does, however the run ended."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from mlflow.entities import Metric, Param, RunTag

from rlx_mlflow import uris
from rlx_mlflow.journal import Event, Journal
from rlx_mlflow.store import Store
from rlx_mlflow.text import as_key

T = TypeVar("T")

_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 30.0
# MLflow's limits for one request.
_METRICS_PER_BATCH = 1000
_PARAMS_PER_BATCH = 100


class Sender:
    """Sends each event at least once. MLflow ignores a point that it already has, so a retry repeats nothing."""

    def __init__(self, journal: Journal, uri: str) -> None:
        self._journal = journal
        self._uri = uri
        self._store: Store | None = None
        self._receipt = journal.receipt(uris.public(uri))

    def deliver(self, last: bool) -> None:
        """Sends all that is waiting, and raises if it cannot."""
        store = self._store = self._store or Store(self._uri)
        if self._receipt.run_id is None:
            start = self._journal.latest_start()
            if start is None:
                return
            first, _ = next(self._journal.read())
            self._receipt.run_id = store.open_run(start, first["time"], self._journal.run_folder.parent)
            self._journal.save(self._receipt)
        run_id = self._receipt.run_id

        points: list[Metric] = []
        offset = self._receipt.offset
        for event, offset in self._journal.read(self._receipt.offset):
            for name, value in event.get("metrics", {}).items():
                points.append(Metric(as_key(name), value, event["time"], event["step"]))
            if "status" in event or len(points) >= _METRICS_PER_BATCH:
                self._send(store, run_id, points, event, offset)
                points = []
        if points:
            self._send(store, run_id, points, {}, offset)

        if last and (info := store.client.get_run(run_id).info).status == "RUNNING":
            store.client.set_terminated(info.run_id, "KILLED")  # The run died without a word.
        # Artifacts come last: a store that refuses them still gets the metrics.
        for file in self._journal.staged():
            folder = file.parent.relative_to(self._journal.outbox)
            store.client.log_artifact(run_id, str(file), folder.as_posix() if folder.parts else None)
            file.unlink()

    def _send(self, store: Store, run_id: str, points: list[Metric], event: Event, offset: int) -> None:
        client, prefix = store.client, event.get("prefix", "")
        params = [Param(as_key(prefix + key), value) for key, value in event.get("params", {}).items()]
        tags = [RunTag(as_key(prefix + key), value) for key, value in event.get("tags", {}).items()]
        for some_points in _batches(points, _METRICS_PER_BATCH):
            client.log_batch(run_id, metrics=some_points, synchronous=True)
        for some_params in _batches(params, _PARAMS_PER_BATCH):
            client.log_batch(run_id, params=some_params, synchronous=True)
        for some_tags in _batches(tags, _PARAMS_PER_BATCH):
            client.log_batch(run_id, tags=some_tags, synchronous=True)
        if event.get("status") == "RUNNING":
            client.update_run(run_id, "RUNNING")
        elif "status" in event:
            client.set_terminated(run_id, event["status"], event["time"])
        self._receipt.offset = offset
        self._journal.save(self._receipt)


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def follow(journal: Journal, uri: str, ended: threading.Event, tell: int) -> None:
    """Delivers until the run has ended, and writes news of outages to the file descriptor `tell`."""

    def say(message: str) -> None:
        with suppress(OSError):  # Nobody is listening after a kill.
            os.write(tell, f"MLflow at {uris.public(uri)} {message}\n".encode(errors="replace"))

    # After a kill and a quick resume, the old sender may still be finishing.
    with journal.sender_lock():
        sender = Sender(journal, uri)
        failures = 0
        while True:
            last = ended.is_set()
            try:
                sender.deliver(last)
            except Exception as error:
                if not failures:
                    say(f"is not taking this run, which waits in its folder: {_reason(error, uri)}")
                failures += 1
            else:
                if failures:
                    say("is back, and has caught up.")
                failures = 0
            if last:
                return
            ended.wait(min(_PAUSE_SECONDS * max(failures, 1), _LONGEST_PAUSE_SECONDS))


def _reason(error: BaseException, uri: str) -> str:
    """The root cause, such as a refused connection, without the layers that libraries wrap around it."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return " ".join(uris.scrub(str(error) or type(error).__name__, uri).split())[:300]


def main() -> None:
    # A scheduler signals every process of a job, and the run's last events come after that.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    tell = os.dup(1)
    os.dup2(2, 1)  # MLflow prints links of its own.
    ended = threading.Event()

    def wait_for_the_end() -> None:
        os.read(0, 1)
        ended.set()

    threading.Thread(target=wait_for_the_end, daemon=True).start()
    follow(Journal(Path(sys.argv[1])), os.environ["MLFLOW_TRACKING_URI"], ended, tell)


if __name__ == "__main__":
    main()
