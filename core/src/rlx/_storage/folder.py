"""A run's folder and the files in it that people read."""

import csv
import io
import itertools
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import filelock
from pydantic import BaseModel

from rlx._errors import InputError, notify
from rlx._kinds.component import State
from rlx._kinds.evaluator import Evaluation
from rlx._registry import installed, run_path
from rlx._storage.checkpoints import MANIFEST, Checkpoint, Checkpoints, serial
from rlx._storage.files import finite, replace_file, replace_json, writing
from rlx._storage.migrations import FIRST_FORMAT, FORMAT, OldRun, migrate_recipe, require_known
from rlx._yaml import to_yaml


class InputRecord(BaseModel):
    """The content of `inputs.json`. Files are listed by the dotted key of their setting, each with its hash."""

    files: dict[str, dict[str, str]] = {}
    earlier_files: list[dict[str, dict[str, str]]] = []
    """What `files` was before each resume that changed it."""
    copies: dict[str, str] = {}
    """The path that stands in for the setting's own, from the folder of this record."""
    derived: dict[str, Any] = {}
    """The env's `derived_settings`."""


class RunFolder:
    """Knows where everything is. Only rank 0 writes through it."""

    def __init__(self, path: Path, chosen: str | None = None) -> None:
        self.path = path
        self.recipe_file, self.provenance_file = path / "recipe.yaml", path / "provenance.json"
        self.summary_file, self.metrics_file = path / "summary.json", path / "metrics.jsonl"
        self.checkpoints, self.kept_inputs = Checkpoints(path / "checkpoints"), path / "kept_inputs"
        self.chosen = chosen
        """The name of the checkpoint that the user pointed at, if not at the run."""

    @classmethod
    def find(cls, given: str | os.PathLike[str]) -> "RunFolder":
        """An existing run, from its name or folder, one of its checkpoints, or `RUN/checkpoints/best`."""
        folder = cls(path := _absolute(run_path(given)))
        # The path as it is written has the last word, since `checkpoints` may be a link that leads out of the run.
        for place in (path, Path(os.path.expanduser(given)).absolute()):
            if place.parent.name == "checkpoints" and (place.name == "best" or os.path.isfile(place / MANIFEST)):
                folder = cls(_absolute(place.parents[1]), place.name)
        if not os.path.isfile(folder.recipe_file):
            reason = "it has no recipe.yaml" if os.path.exists(path) else "there is no such folder"
            raise InputError(f"{os.fspath(given)} is not a run: {reason}")
        return folder

    @classmethod
    @contextmanager
    def claim(cls, out: str | os.PathLike[str] | None, recipe: dict[str, Any]) -> Iterator["RunFolder"]:
        """A locked folder for a new run, with its recipe. If the run never starts, nothing is left behind."""
        if out == "":  # Most likely a shell variable that was not set.
            raise InputError("--out is empty; name a folder, or leave it out for a new one under runs/")
        is_new = out is None or not os.path.exists(_absolute(out))
        try:
            folder = cls(_new_folder(recipe["name"]) if out is None else _absolute(out))
            folder.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the run folder {error.filename}: {error.strerror}") from None
        files = (folder.recipe_file, folder.summary_file, folder.provenance_file, folder.metrics_file)
        subfolders = (folder.checkpoints.folder, folder.kept_inputs)
        with folder.lock():
            if taken := [path.name for path in (*files, *subfolders) if path.exists()]:
                raise InputError(f"{folder.path} already holds a run ({taken[0]}); use `rlx resume`, or another --out")
            try:
                folder.write_recipe(recipe)
                yield folder
            finally:
                if not folder.summary_file.exists():
                    for path in subfolders:
                        shutil.rmtree(path, ignore_errors=True)
                    with suppress(OSError):
                        for path in (*files, folder.path / ".lock"):
                            path.unlink(missing_ok=True)
                        if is_new:
                            folder.path.rmdir()

    def lock(self) -> Any:
        """A context manager. The operating system holds the lock, so it ends with the process however that dies."""
        try:
            return filelock.FileLock(self.path / ".lock", timeout=0).acquire()
        except filelock.Timeout:
            raise InputError(f"another process is writing the run in {self.path}; stop it or wait for it") from None
        except OSError as error:
            raise InputError(f"cannot write in {self.path}: {error.strerror}") from None

    def checkpoint_with(self, part: str) -> Checkpoint:
        """The chosen checkpoint, or else the latest, with this one part verified."""
        if not (checkpoint := self._whole(part)):
            self._require_checkpoints()
            raise InputError(f"{self.path} has no checkpoint yet")
        if not checkpoint.has(part):
            advice = "; a replay is saved only with train.save_replay=true" if part.startswith("buffers.") else ""
            raise InputError(f"{checkpoint.folder} does not hold {part}{advice}")
        return checkpoint

    def starting_point(self, ranks: int) -> Checkpoint | None:
        """The whole checkpoint from which a resume goes on, if the run has saved any."""
        self.checkpoints.finish_saving()
        if not self.chosen:
            self._require_checkpoints()
        if not (checkpoint := self._whole()):
            return None
        if not checkpoint.has("loop"):
            problem = "holds weights alone"
        elif checkpoint not in self.checkpoints.series():
            problem = "was set aside"
        elif checkpoint.manifest["ranks"] != ranks:
            problem = f"was saved by {checkpoint.manifest['ranks']} process(es), and a resume needs as many"
        else:
            return checkpoint
        raise InputError(f"{checkpoint.folder} {problem}; to start a new run from its weights, use train.init_from")

    def go_back_to(self, checkpoint: Checkpoint) -> None:
        """Sets aside the later checkpoints and damaged best ones, and deletes nothing."""
        if self.chosen and self.metrics_file.exists():
            names = (self.path / f"metrics.abandoned-{number}.jsonl" for number in itertools.count(1))
            replace_file(copy := next(name for name in names if not name.exists()), self.metrics_file.read_bytes())
            notify(f"the metrics so far are kept in {copy}, and later checkpoints as NAME.abandoned")
        for later in itertools.takewhile(lambda each: each != checkpoint, self.checkpoints.series()):
            later.set_aside("abandoned" if self.chosen else "damaged")
        for best in self.checkpoints.series("best"):
            if fault := best.fault():
                best.set_aside("damaged")
                notify(f"{fault}, so it no longer counts as the best")

    def _whole(self, part: str | None = None) -> Checkpoint | None:
        """The chosen checkpoint, or else the newest in which this part, by default every part, is whole."""
        candidates, faults = self.checkpoints.series(self.chosen or "step"), list[str]()
        if self.chosen == "best" and not candidates:
            raise InputError(f"{self.path} has no best checkpoint; train.best_metric keeps one")
        for checkpoint in candidates or ([Checkpoint(self.checkpoints.folder / self.chosen)] if self.chosen else []):
            if not (fault := checkpoint.fault(part)):
                if faults:
                    notify(f"{'; '.join(faults)}. Using {checkpoint.folder.name} instead")
                return checkpoint
            faults.append(fault)
        if faults:
            raise InputError(f"{'' if self.chosen else 'no whole checkpoint is left: '}{'; '.join(faults)}")
        return None

    def _require_checkpoints(self) -> None:
        """Refuses a run that has saved more than is there now, as when the disk of its checkpoints is not mounted."""
        summary, present = self.read_summary(), self.checkpoints.series()
        saved, is_finished = summary.get("checkpoint"), summary.get("status") == "finished"
        if present and saved and serial(present[0].folder) < serial(Path(saved)):
            advice = f"Put it back, or go back with `rlx resume {shlex.quote(str(present[0].folder))}`"
            raise InputError(f"{self.path / saved} is missing, though the run saved it. {advice}")
        # Every run saves before its first step.
        if not present and (saved or is_finished or any(row.get("step") for row in self.read_metrics())):
            place = os.path.realpath(self.checkpoints.folder)
            raise InputError(f"the run saved checkpoints, and there are none in {place}; put them back or mount them")

    def write_recipe(self, recipe: dict[str, Any]) -> None:
        replace_file(self.recipe_file, to_yaml({"format": FORMAT} | recipe).encode())

    def write_provenance(self) -> dict[str, str]:
        """Package versions, and the git state of the working directory."""
        facts = {"python": platform.python_version(), "platform": platform.platform()}
        facts |= installed().versions | installed().library_versions
        with suppress(OSError, subprocess.SubprocessError):
            facts["git_commit"] = _git("rev-parse", "HEAD")
            facts["git_dirty"] = "true" if _git("status", "--porcelain", "--untracked-files=no") else "false"
        replace_json(self.provenance_file, facts)
        return facts

    def migrated(self, recipe: dict[str, Any], is_stored: bool) -> dict[str, Any]:
        """A recipe of this folder in today's format. One that no run stored, and that has no number, is current."""
        number = recipe.pop("format", FIRST_FORMAT if is_stored else FORMAT)
        require_known(number, self.recipe_file)
        if number < FORMAT and all(isinstance(recipe.get(section), dict) for section in ("env", "agent")):
            copies = {key: self.kept_inputs / at for key, at in (self.read_inputs() or InputRecord()).copies.items()}
            migrate_recipe(OldRun(recipe=recipe, folder=self.path, copies=copies, state=self._stored_state), number)
        return recipe

    def _stored_state(self, part: str) -> State:
        for checkpoint in self.checkpoints.series():
            with suppress(InputError):
                return checkpoint.read_stored(part)
        return {}

    def read_inputs(self) -> InputRecord | None:
        file = self.kept_inputs / "inputs.json"
        try:
            return InputRecord.model_validate_json(file.read_bytes()) if file.exists() else None
        except (OSError, ValueError):
            raise InputError(f"{file} is damaged; restore it, or remove it to use the files as they are") from None

    def write_inputs(self, record: InputRecord) -> None:
        with writing(self.kept_inputs):
            self.kept_inputs.mkdir(exist_ok=True)
        replace_json(self.kept_inputs / "inputs.json", record.model_dump(mode="json"))

    def read_summary(self) -> dict[str, Any]:
        """Empty if the file is missing or damaged."""
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self.summary_file.read_bytes()))
        return {}

    def append_metrics(self, step: int, metrics: Mapping[str, float]) -> int:
        """Returns the new length of the file."""
        with writing(self.metrics_file), self.metrics_file.open("ab") as file:
            file.write(json.dumps({"step": step, **finite(metrics)}).encode() + b"\n")
            return file.tell()

    def cut_metrics(self, length: int) -> None:
        """Forgets the rows that came after a checkpoint."""
        with writing(self.metrics_file), self.metrics_file.open("ab") as file:
            file.truncate(min(length, file.tell()))

    def read_metrics(self) -> list[dict[str, Any]]:
        rows = []
        for line in self.metrics_file.read_bytes().splitlines() if self.metrics_file.exists() else []:
            with suppress(ValueError):  # A kill can leave half a row.
                rows.append(json.loads(line))
        return rows


def named_metrics(evaluations: Mapping[str, Evaluation]) -> dict[str, float]:
    """The metrics of each evaluator under their full names."""
    return {f"eval/{key}/{name}": float(x) for key, each in evaluations.items() for name, x in each.metrics.items()}


def write_evaluation(folder: Path, evaluation: Evaluation) -> list[Path]:
    """Writes the table and files of an evaluation, and returns their paths."""
    files = {folder / Path(name).name: content for name, content in evaluation.files.items()}
    if columns := list(dict.fromkeys(column for row in evaluation.table for column in row)):
        rows: list[Any] = [columns, *([row.get(column, "") for column in columns] for row in evaluation.table)]
        csv.writer(text := io.StringIO()).writerows(map(_as_text, row) for row in rows)
        files[folder / "table.csv"] = text.getvalue().encode(errors="replace")
    for path, content in files.items():
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
    return list(files)


def _as_text(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+@-]", cell) else cell


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _new_folder(name: str) -> Path:
    slug = re.sub(r"[^\w-]+", "_", name).strip("_-")[:60] or "run"
    stem = _absolute("runs") / f"{slug}-{datetime.now():%Y%m%d-%H%M%S}"
    stem.parent.mkdir(exist_ok=True)
    for count in itertools.count(1):
        with suppress(FileExistsError):
            (path := Path(f"{stem}-{count}") if count > 1 else stem).mkdir()
            break
    return path


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.check_output(command, stderr=subprocess.DEVNULL, errors="replace", timeout=5).strip()
