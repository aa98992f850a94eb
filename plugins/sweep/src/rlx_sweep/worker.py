"""What a worker does: brings one run to its end, from wherever it stands."""

import json
import os
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rlx
from rlx_sweep.grid import digest


@dataclass(frozen=True)
class Job:
    """All that a worker needs, on any node."""

    recipe: str | Mapping[str, Any]
    overrides: tuple[str, ...]
    folder: Path
    label: str
    digest: str
    memory_bytes: int
    working_folder: Path
    environment: Mapping[str, str]

    @property
    def log(self) -> Path:
        return self.folder.parent / "logs" / f"{self.folder.name}.log"

    def is_finished(self) -> bool:
        try:
            return bool(json.loads((self.folder / "summary.json").read_bytes())["status"] == "finished")
        except (OSError, ValueError, KeyError):
            return False

    def is_unchanged(self) -> bool:
        """Whether the stored recipe is the one that was asked for, and so names no other code."""
        return digest(rlx.load(self.folder).recipe) == self.digest


@dataclass(frozen=True)
class Outcome:
    """`finished`, `interrupted` or `failed`, and why."""

    status: str
    reason: str = ""


def work(job: Job) -> Outcome:
    """Takes over its process: the working folder, the environment and the output."""
    for folder in (job.working_folder, job.log.parent):
        if not folder.is_dir():
            return Outcome("failed", f"a node cannot see {folder}; every node needs it, under the same path")
    os.chdir(job.working_folder)
    os.environ.update(job.environment)
    with job.log.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    return train(job)


def train(job: Job) -> Outcome:
    """Starts or resumes the run in this process, as it is."""
    if job.is_finished():
        return Outcome("finished")
    try:
        if (job.folder / "recipe.yaml").exists():
            if not job.is_unchanged():
                return Outcome("failed", f"its stored recipe was changed; go on with `rlx resume {job.folder}`")
            # The stored recipe has no secrets, so where to log is said again. Its code is what the user just named.
            run = rlx.resume(job.folder, [item for item in job.overrides if item.startswith("mlflow")], trust_code=True)
        else:
            run = rlx.run(job.recipe, job.overrides, job.folder)
    except (rlx.InputError, rlx.RunError) as error:
        print(error, file=sys.stderr, flush=True)
        return Outcome("failed", str(error))
    except Exception as error:
        traceback.print_exc()
        return Outcome("failed", f"{type(error).__name__}: {error}")
    if run.summary["status"] == "finished":
        return Outcome("finished")
    return Outcome("interrupted", "its worker was told to stop")
