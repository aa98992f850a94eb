"""A run's folder and the files in it that people read."""

import csv
import io
import itertools
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import filelock

from rlx._errors import InputError
from rlx._kinds.component import State
from rlx._kinds.evaluator import Evaluation
from rlx._kinds.migration import OldRun
from rlx._storage.checkpoints import MANIFEST, Checkpoint, Checkpoints, DamagedError
from rlx._storage.files import finite, replace_file, replace_json, writing
from rlx._storage.inputs import KeptInputs, Record
from rlx._storage.migrations import FIRST_FORMAT, FORMAT, migrate_recipe, require_known
from rlx._yaml.writing import to_yaml


class RunFolder:
    """Knows where everything is. Only rank 0 writes through it."""

    def __init__(self, path: Path, chosen: str | None = None) -> None:
        self.path = path
        self.recipe_file = path / "recipe.yaml"
        self.summary_file = path / "summary.json"
        self.provenance_file = path / "provenance.json"
        self.metrics_file = path / "metrics.jsonl"
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.kept_inputs = KeptInputs(path / "kept_inputs")
        self.chosen = chosen
        """The name of the checkpoint that the user pointed at, if not at the run."""

    @classmethod
    def find(cls, given: str | os.PathLike[str]) -> "RunFolder":
        """An existing run, from its folder, one of its checkpoints, or `RUN/checkpoints/best`."""
        path = _absolute(given)
        folder = cls(path)
        # As it is spelt has the last word, since `checkpoints` may be a link that leads out of the run.
        for place in (path, Path(os.path.expanduser(given)).absolute()):
            if place.parent.name == "checkpoints" and (place.name == "best" or os.path.isfile(place / MANIFEST)):
                folder = cls(_absolute(place.parents[1]), place.name)
        if not os.path.isfile(folder.recipe_file):
            reason = "it has no recipe.yaml" if os.path.exists(path) else "there is no such folder"
            raise InputError(f"{os.fspath(given)} is not a run: {reason}")
        return folder

    @classmethod
    @contextmanager
    def claim(cls, out: str | os.PathLike[str] | None, name: str) -> Iterator["RunFolder"]:
        """A locked folder for a new run. If the run never starts, nothing is left behind."""
        if out == "":  # Most likely a shell variable that was not set.
            raise InputError("--out is empty; name a folder, or leave it out for a new one under runs/")
        is_new = out is None or not os.path.exists(_absolute(out))
        try:
            folder = cls(_new_folder(name) if out is None else _absolute(out))
            folder.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the run folder {error.filename}: {error.strerror}") from None
        own = (folder.recipe_file, folder.summary_file, folder.provenance_file, folder.metrics_file)
        subfolders = (folder.checkpoints.folder, folder.kept_inputs.folder)
        with folder.lock():
            if not any(path.exists() for path in (*own, folder.checkpoints.folder)):
                folder.kept_inputs.remove_leftovers()
            if taken := [path.name for path in (*own, *subfolders) if path.exists()]:
                raise InputError(f"{folder.path} already holds a run ({taken[0]}); use `rlx resume`, or another --out")
            try:
                yield folder
            finally:
                if not folder.summary_file.exists():
                    for path in subfolders:
                        shutil.rmtree(path, ignore_errors=True)
                    with suppress(OSError):
                        for path in (*own, folder.path / ".lock"):
                            path.unlink(missing_ok=True)
                        if is_new:
                            folder.path.rmdir()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held by the operating system, so it ends with the process however that dies."""
        lock = filelock.FileLock(self.path / ".lock", timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another process is writing the run in {self.path}; stop it or wait for it") from None
        except OSError as error:
            raise InputError(f"cannot write in {self.path}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def checkpoint_with(self, part: str) -> Checkpoint:
        """The chosen checkpoint, or else the latest, with this one part verified."""
        if self.chosen in (None, "best"):
            checkpoint = self.checkpoints.latest([part], self.chosen or "step")
        else:
            checkpoint = Checkpoint(self.checkpoints.folder / str(self.chosen))
            checkpoint.verify([part])
        if checkpoint is None:
            if not self.checkpoints.series():
                self.require_checkpoints()
            lack = "no best checkpoint; train.best_metric keeps one" if self.chosen else "no checkpoint yet"
            raise InputError(f"{self.path} has {lack}")
        if not checkpoint.has(part):
            advice = "; a replay is saved only with train.save_replay=true" if part.startswith("buffers.") else ""
            raise InputError(f"{checkpoint.folder} does not hold {part}{advice}")
        return checkpoint

    def require_checkpoints(self) -> None:
        """Refuses a run that has saved more than is there now, as when the disk of its checkpoints is not mounted."""
        summary: dict[str, Any] = {}
        with suppress(InputError):
            summary = self.read_summary()
        place, recorded = self.checkpoints.folder, summary.get("checkpoint")
        if newest := self.checkpoints.newest_name():
            if recorded and not self.checkpoints.reaches(Path(str(recorded)).name):
                raise InputError(
                    f"{self.path / str(recorded)} is missing, though the run saved it. Put it back, "
                    f"or go back to an earlier one with `rlx resume {shlex.quote(str(place / newest))}`"
                )
            return
        # Every run saves before its first step.
        if recorded or summary.get("status") == "finished" or any(row.get("step") for row in self.read_metrics()):
            where = f"{place} (a link to {os.readlink(place)})" if place.is_symlink() else place
            raise InputError(f"the run saved checkpoints, and there are none in {where}; put them back or mount them")

    def write_recipe(self, recipe: dict[str, Any], provenance: Mapping[str, str]) -> None:
        replace_file(self.recipe_file, to_yaml({"format": FORMAT} | recipe).encode())
        replace_json(self.provenance_file, provenance)

    def migrated(self, recipe: dict[str, Any], is_stored: bool = True) -> dict[str, Any]:
        """A recipe of this folder in today's format. One that no run stored, and that has no number, is current."""
        number = recipe.pop("format", FIRST_FORMAT if is_stored else FORMAT)
        require_known(number, self.recipe_file)
        if number < FORMAT and all(isinstance(recipe.get(section), dict) for section in ("env", "agent")):
            kept = self.kept_inputs
            copies = {key: kept.folder / path for key, path in (kept.read() or Record()).copies.items()}
            migrate_recipe(OldRun(recipe=recipe, folder=self.path, copies=copies, state=self._stored_state), number)
        return recipe

    def _stored_state(self, part: str) -> State:
        for checkpoint in self.checkpoints.series():
            with suppress(DamagedError):
                return checkpoint.read_stored(part)
        return {}

    def restore_recipe(self, content: bytes) -> None:
        replace_file(self.recipe_file, content)

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        replace_json(self.summary_file, summary)

    def read_summary(self) -> dict[str, Any]:
        try:
            summary = json.loads(self.summary_file.read_bytes())
        except (OSError, ValueError):
            summary = None
        if not isinstance(summary, dict):
            raise InputError(f"{self.summary_file} is missing or damaged; `rlx resume` writes it anew")
        return summary

    def append_metrics(self, step: int, metrics: Mapping[str, float]) -> int:
        """Returns the new length of the file."""
        with writing(self.metrics_file), self.metrics_file.open("ab") as file:
            file.write(json.dumps({"step": step, **finite(metrics)}).encode() + b"\n")
            return file.tell()

    def cut_metrics(self, length: int) -> None:
        """Forgets the rows that came after a checkpoint."""
        with writing(self.metrics_file), self.metrics_file.open("ab") as file:
            file.truncate(min(length, file.tell()))

    def copy_metrics(self) -> Path:
        """Keeps the rows as they are, under a name of their own."""
        names = (self.path / f"metrics.abandoned-{number}.jsonl" for number in itertools.count(1))
        copy = next(name for name in names if not name.exists())
        replace_file(copy, self.metrics_file.read_bytes() if self.metrics_file.exists() else b"")
        return copy

    def read_metrics(self) -> list[dict[str, Any]]:
        rows = []
        for line in self.metrics_file.read_bytes().splitlines() if self.metrics_file.exists() else []:
            # A kill can leave half a row.
            with suppress(ValueError):
                rows.append(json.loads(line))
        return rows

    def write_evaluation(self, evaluator: str, evaluation: Evaluation) -> None:
        write_evaluation(self.path / "evaluations" / evaluator, evaluation)


def write_evaluation(folder: Path, evaluation: Evaluation) -> list[Path]:
    """Writes the table and files of an evaluation, and returns their paths."""
    files = {folder / Path(name).name: content for name, content in evaluation.files.items()}
    if evaluation.table:
        files[folder / "table.csv"] = _csv(evaluation.table)
    for path, content in files.items():
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
    return list(files)


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _new_folder(name: str) -> Path:
    slug = re.sub(r"[^\w-]+", "_", name).strip("_-")[:60] or "run"
    stem = f"{slug}-{datetime.now():%Y%m%d-%H%M%S}"
    for suffix in itertools.chain([""], (f"-{count}" for count in range(2, 10_000))):
        path = _absolute("runs") / f"{stem}{suffix}"
        path.parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _csv(table: Sequence[Mapping[str, Any]]) -> bytes:
    columns = list(dict.fromkeys(column for row in table for column in row))
    text = io.StringIO()
    rows = [columns, *([row.get(column, "") for column in columns] for row in table)]
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue().encode(errors="replace")


def _as_text(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+@-]", cell) else cell
