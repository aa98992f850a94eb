"""A run's `mlflow/` folder, where everything waits until MLflow has taken it.

Training only appends to local files here, so it never waits for a server, and neither an outage nor a kill loses data.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

Event = dict[str, Any]
"""One line of the journal. It has `time` in milliseconds and any of `start`, `params`, `tags`, `metrics`, `status`."""


@dataclass
class Receipt:
    """How much of the journal one store has taken."""

    uri: str | None = None
    run_id: str | None = None
    offset: int = 0


class Journal:
    """Events in `journal.jsonl`, artifacts in `outbox/` and the sender's receipt in `receipt.json`."""

    def __init__(self, run_folder: Path) -> None:
        self.run_folder = run_folder.absolute()
        self.folder = self.run_folder / "mlflow"
        self.file = self.folder / "journal.jsonl"
        self.outbox = self.folder / "outbox"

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

    def latest_start(self) -> Event | None:
        """Where the run was last told to log: its `uri`, `id`, `name`, `experiment` and `parent`."""
        starts = [event["start"] for event, _ in self.read() if "start" in event]
        return starts[-1] if starts else None

    def stage(self, name: str, content: bytes) -> None:
        """Queues an artifact under a relative path."""
        self._write(self.outbox / name, content, "staging")

    def staged(self) -> list[Path]:
        return sorted(path for path in self.outbox.rglob("*") if path.is_file())

    def receipt(self, uri: str) -> Receipt:
        """What the store at a public URI has taken, which for a new one is nothing."""
        try:
            receipt = Receipt(**json.loads((self.folder / "receipt.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return Receipt(uri)
        return receipt if receipt.uri == uri else Receipt(uri)

    def save(self, receipt: Receipt) -> None:
        self._write(self.folder / "receipt.json", json.dumps(asdict(receipt)).encode(), "receipt")

    def is_sent(self, uri: str) -> bool:
        return next(self.read(self.receipt(uri).offset), None) is None and not self.staged()

    def sender_lock(self) -> FileLock:
        return FileLock(self.folder / "sender.lock")

    def _write(self, path: Path, content: bytes, draft_name: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{draft_name}.tmp"
        draft.write_bytes(content)
        os.replace(draft, path)
