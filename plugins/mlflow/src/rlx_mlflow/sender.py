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

import rlx
from rlx_mlflow import failures, ownership, uris
from rlx_mlflow.journal import Event, Journal, Receipt, files_under
from rlx_mlflow.store import Store
from rlx_mlflow.text import as_key

T = TypeVar("T")

_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 30.0
_PAUSE_AFTER_REFUSAL_SECONDS = 600.0  # Only a person can end one, such as by restoring an experiment.
# MLflow's limits for one request.
_METRICS_PER_BATCH = 1000
_PARAMS_PER_BATCH = 100


class Sender:
    """Sends each event at least once. MLflow ignores a point that it already has, so a retry repeats nothing."""

    def __init__(self, journal: Journal, uri: str, copy_in: str | None = None) -> None:
        """With `copy_in` the run is only shown, as a new one in that experiment, and its folder is left as it is."""
        self._journal = journal
        self._uri = uri
        self._copy_in = copy_in
        self._store: Store | None = None
        self._offset = 0
        self._unchecked: dict[str, Path] = {}
        self._id: str | None = None
        self.run_id = ""
        self.restored = False

    def deliver(self, last: bool) -> None:
        """Sends all that the store lacks, and raises if it cannot."""
        # After a failure the store is opened anew, since it may be another by then.
        store, self._store = self._store, None
        if store is None or store.is_gone() or self._journal.first_id() != self._id:
            if self._journal.latest_start() is None:
                return
            store = self._open()

        points: list[Metric] = []
        event: Event = {}
        offset = self._offset
        for event, offset in self._journal.read(self._offset):
            for name, value in event.get("metrics", {}).items():
                points.append(Metric(as_key(name), value, event["time"], event["step"]))
            if "status" in event or len(points) >= _METRICS_PER_BATCH:
                self._send(store, points, event, offset)
                points = []
        if points:
            self._send(store, points, event, offset)

        if last and store.client.get_run(self.run_id).info.status == "RUNNING":
            store.client.set_terminated(self.run_id, "KILLED")  # The run died without a word.
        # Artifacts come last: a store that refuses them still gets the metrics.
        self._send_artifacts(store)
        self._store = store

    def _open(self) -> Store:
        store, journal = Store(self._uri), self._journal
        receipt, self._id = journal.last_receipt(), journal.first_id()
        run = None if self._copy_in else store.find_run(journal)
        self._unchecked = {}
        if run:
            if run.info.lifecycle_stage != "active":
                if self.run_id:
                    raise rlx.RunError("it was deleted there; `rlx sync` brings it back once it has ended")
                self.restored = True
            store.take_over(run, journal.run_folder)
        else:
            if not self._copy_in:
                store.abandon(journal)
            run = store.create_run(journal, self._copy_in)
            if orphaned := store.orphaned_artifacts(receipt.run_id):
                self._unchecked = files_under(orphaned)
        self._unchecked |= files_under(journal.sent)
        self.run_id = run.info.run_id
        self._advance(ownership.offset_of(run))
        return store

    def _advance(self, offset: int) -> None:
        self._offset = offset
        if not self._copy_in:
            with suppress(OSError):  # The store has the count too, so a read-only folder can be sent.
                self._journal.save(Receipt(uris.public(self._uri), self.run_id, offset, str(self._journal.run_folder)))

    def _send_artifacts(self, store: Store) -> None:
        def upload(name: str, file: Path) -> None:
            store.client.log_artifact(self.run_id, str(file), name.rpartition("/")[0] or None)

        folders = {name.rpartition("/")[0] or None for name in self._unchecked}
        present = {info.path for folder in folders for info in store.client.list_artifacts(self.run_id, folder)}
        for name, file in self._unchecked.items():
            if name not in present:
                upload(name, file)
        self._unchecked = {}
        for name, file in files_under(self._journal.outbox).items():
            if self._copy_in:
                with suppress(FileNotFoundError):  # The run's own sender has just moved it.
                    upload(name, file)
            else:
                upload(name, file)
                with suppress(OSError):
                    self._journal.keep(name)

    def _send(self, store: Store, points: list[Metric], event: Event, offset: int) -> None:
        client, run_id, prefix = store.client, self.run_id, event.get("prefix", "")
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
        self._journal.flush()
        client.set_tag(run_id, ownership.SENT, ownership.mark(event, offset), synchronous=True)
        self._advance(offset)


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
        failed, refused = 0, False
        while True:
            last = ended.is_set()
            try:
                sender.deliver(last)
            except Exception as error:
                was_refused, refused = refused, not failures.may_pass(error, uri)
                if not failed or (refused and not was_refused):
                    verb = "cannot take" if refused else "is not taking"
                    say(f"{verb} this run, which waits in its folder: {failures.reason(error, uri)}")
                failed += 1
            else:
                if failed:
                    say("is back, and has caught up.")
                failed, refused = 0, False
            if last:
                return
            pause = min(_PAUSE_SECONDS * max(failed, 1), _LONGEST_PAUSE_SECONDS)
            # A first failure may be chance, such as a store that was deleted in the middle of a request.
            ended.wait(_PAUSE_AFTER_REFUSAL_SECONDS if refused and failed > 1 else pause)


def main() -> None:
    # A scheduler signals every process of a job, and the run's last events come after that.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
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
