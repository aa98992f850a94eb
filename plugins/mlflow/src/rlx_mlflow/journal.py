"""A run's `mlflow/` folder, which holds all that MLflow is sent, so that any store can be filled from it.

Training only appends to local files here, so it never waits for a server, and neither an outage nor a kill loses data.
"""

import itertools
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import rlx

Event = dict[str, Any]
"""One line of the journal. It has `time` in milliseconds and any of `start`, `params`, `tags`, `metrics`, `status`."""

STATUS = {"finished": "FINISHED", "interrupted": "KILLED", "failed": "FAILED"}


@dataclass
class Receipt:
    """How much of the journal one store has taken."""

    uri: str | None = None
    run_id: str | None = None
    offset: int = 0
    folder: str | None = None


class Journal:
    """Events in `journal.jsonl`, artifacts in `outbox/` and then `sent/`, and a receipt in `receipt.json`."""

    def __init__(self, run_folder: Path) -> None:
        self.run_folder = Path(os.path.realpath(run_folder))
        self.folder = self.run_folder / "mlflow"
        self.file = self.folder / "journal.jsonl"
        self.outbox = self.folder / "outbox"
        self.sent = self.folder / "sent"

    def append(self, event: Event) -> None:
        # The line break comes first as well, to close a line that a kill or a full disk cut short.
        with self.file.open("ab") as file:
            file.write(b"\n" + json.dumps(event).encode() + b"\n")

    def read(self, offset: int = 0) -> Iterator[tuple[Event, int]]:
        """The whole events from a byte offset on, each with the offset after it."""
        if not self.file.exists():
            return
        with self.file.open("rb") as file:
            file.seek(offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                offset += len(line)
                if line.endswith(b"}\n"):
                    try:
                        yield json.loads(line), offset
                    except ValueError:
                        continue

    def flush(self) -> None:
        """A journal that a power cut had left shorter than the store's record would be taken for a copy."""
        with suppress(OSError), self.file.open("rb") as file:
            os.fsync(file.fileno())

    def starts(self) -> list[Event]:
        """Where each start and resume was told to log: `uri`, `id`, `name`, `experiment` and `parent`."""
        return [event["start"] for event, _ in self.read() if "start" in event]

    def latest_start(self) -> Event | None:
        return next(reversed(self.starts()), None)

    def first_id(self) -> str | None:
        return next((event["start"]["id"] for event, _ in self.read() if "start" in event), None)

    def begin_anew(self, rows: Iterable[dict[str, Any]], step: int) -> None:
        """Starts another MLflow run with these rows of metrics, and sets aside the artifacts from after `step`."""
        aside = next(path for n in itertools.count(1) if not (path := self.folder / f"abandoned-{n}").exists())
        aside.mkdir()
        shutil.copy(self.file, aside)
        for folder in (*self.sent.glob("eval/*/*"), *self.outbox.glob("eval/*/*")):
            if int(folder.name) > step:
                os.renames(folder, aside / folder.relative_to(self.folder))
        new_id, now = uuid.uuid4().hex, time.time_ns() // 1_000_000
        events = [event | {"start": event["start"] | {"id": new_id}} for event, _ in self.read() if "start" in event]
        events += [metrics_event(row) | {"time": now} for row in rows]
        rlx.replace_file(self.file, "".join(f"{json.dumps(event)}\n" for event in events).encode())

    def stage(self, name: str, content: bytes) -> None:
        """Queues an artifact under a relative path."""
        self._write(self.outbox / name, content, "staging")

    def keep(self, name: str) -> None:
        """Takes an artifact off the queue."""
        (self.sent / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(self.outbox / name, self.sent / name)

    def last_receipt(self) -> Receipt:
        """It may be of another store, or have come along with a copy of the folder."""
        try:
            return Receipt(**json.loads((self.folder / "receipt.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return Receipt()

    def receipt(self, uri: str) -> Receipt:
        """What the store at a public URI has taken from this folder, which for a new one is nothing."""
        receipt = self.last_receipt()
        return receipt if receipt.uri == uri and receipt.folder in (None, str(self.run_folder)) else Receipt(uri)

    def save(self, receipt: Receipt) -> None:
        self._write(self.folder / "receipt.json", json.dumps(asdict(receipt)).encode(), "receipt")

    def is_sent(self, uri: str) -> bool:
        return next(self.read(self.receipt(uri).offset), None) is None and not files_under(self.outbox)

    def sender_lock(self) -> FileLock:
        return FileLock(self.folder / "sender.lock")

    @contextmanager
    def unless_sending(self) -> Iterator[bool]:
        """Yields whether the run has no sender of its own at work, and if so keeps any from starting."""
        with ExitStack() as stack:
            idle = True
            try:
                stack.enter_context(self.sender_lock().acquire(blocking=False))
            except OSError as error:  # A read-only folder cannot be locked, and has no sender.
                idle = not isinstance(error, Timeout)
            yield idle

    def _write(self, path: Path, content: bytes, draft_name: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{draft_name}.tmp"
        draft.write_bytes(content)
        os.replace(draft, path)


def metrics_event(row: dict[str, Any]) -> Event:
    """From a row of `metrics.jsonl`."""
    metrics = {name: float("nan") if value is None else value for name, value in row.items() if name != "step"}
    return {"step": row["step"], "metrics": metrics}


def files_under(folder: Path) -> dict[str, Path]:
    """By their relative paths, which are their names as artifacts."""
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
