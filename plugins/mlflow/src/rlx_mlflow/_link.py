"""A run's `mlflow/` folder: where the run is mirrored, and how far. Nothing here imports MLflow."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import rlx
from rlx_mlflow import _database, _migrations, _uris

ID_TAG = "rlx.id"
FOLDER_TAG = "rlx.folder"
TEMPORARY = "temporary"
"""The `uri` of a link that only shows a run, and leaves no receipt."""


@dataclass(frozen=True)
class Link:
    """What `link.json` holds. The listener writes it, and whoever mirrors the run writes `receipt.json`."""

    folder: Path
    id: str
    """Finds the run in a store. A copy of the folder has the same."""
    uri: str
    experiment: str
    parent: str | None = None
    given: str | None = None
    """The recipe's `mlflow.uri`. Neither URI has its secrets."""
    resumes: int = 0

    @classmethod
    def read(cls, folder: Path) -> "Link | None":
        """None for a run that had MLflow turned off."""
        fields = read_json(folder / "mlflow/link.json") or _migrations.link_fields(folder / "mlflow")
        return cls(folder.resolve(), **fields) if fields else None

    def write(self) -> None:
        fields = {key: value for key, value in asdict(self).items() if key != "folder"}
        (self.folder / "mlflow").mkdir(exist_ok=True)
        rlx.replace_file(self.folder / "mlflow/link.json", json.dumps(fields).encode())

    def store(self) -> str:
        """The URI with its secrets. A SQLite file that was moved or copied along with the run is found nearby."""
        if file := _uris.database_file(self.uri):
            for near in (above.joinpath(*file.parts[-depth:]) for above in self.folder.parents for depth in (1, 2)):
                if self.id in _database.tag_values(near, ID_TAG):
                    return _uris.sqlite_uri(near, like=self.uri)
        return _uris.choose(self.given if file and not os.path.isdir(file.parent) else self.uri)

    def receipt(self, uri: str | None = None) -> dict[str, Any]:
        """Has `run_id`, and the `stamp` of an ended run. With `uri`, only if that store gave it to this folder."""
        receipt = read_json(self.folder / "mlflow/receipt.json")
        is_own = uri is None or (receipt.get("uri"), receipt.get("folder")) == (_uris.public(uri), str(self.folder))
        return receipt if is_own else {}

    def write_receipt(self, uri: str, run_id: str, stamp: str | None) -> None:
        receipt = {"uri": _uris.public(uri), "folder": str(self.folder), "run_id": run_id, "stamp": stamp}
        if self.uri != TEMPORARY and receipt != self.receipt() and os.access(self.folder / "mlflow", os.W_OK):
            rlx.replace_file(self.folder / "mlflow/receipt.json", json.dumps(receipt).encode())

    def stamp(self) -> str:
        """Changes when the folder has something new to mirror."""
        files = [*self.folder.glob("recipe.yaml"), *self.folder.glob("metrics.jsonl"), *self.folder.glob("eval/*")]
        changed = max((file.stat().st_mtime_ns for file in files), default=0)
        return f"{read_json(self.folder / 'summary.json').get('status')} {changed}"

    @contextmanager
    def lock(self, wait: bool = False) -> Iterator[bool]:
        """Lets one process at a time mirror the run, and yields whether it is this one."""
        with ExitStack() as stack:
            is_free = True
            try:
                if (self.folder / "mlflow").is_dir():
                    stack.enter_context(FileLock(self.folder / "mlflow/sender.lock", blocking=wait))
            except OSError as error:  # A read-only folder cannot be locked, and has no sender.
                is_free = not isinstance(error, Timeout)
            yield is_free


def read_json(file: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError):
        return {}
