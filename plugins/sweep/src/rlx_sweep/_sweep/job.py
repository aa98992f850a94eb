"""What a worker does: brings one run to its end, from wherever it stands."""

import json
import os
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rlx
from rlx_sweep._runs import listeners
from rlx_sweep._sweep.grid import Point, digest


@dataclass(frozen=True)
class Job:
    """All that a worker needs, on any node."""

    recipe: str | Mapping[str, Any]
    point: Point
    folder: Path
    working_folder: Path
    environment: Mapping[str, str]

    @property
    def log(self) -> Path:
        return self.folder.parent / "logs" / f"{self.folder.name}.log"

    @property
    def memory_bytes(self) -> int:
        return sum(self.point.report.memory_bytes.values())

    def is_finished(self) -> bool:
        try:
            return bool(json.loads((self.folder / "summary.json").read_bytes())["status"] == "finished")
        except (OSError, ValueError, KeyError):
            return False

    def is_unchanged(self) -> bool:
        """Whether the stored recipe is the one that was asked for, and so names no other code."""
        return digest(rlx.load(self.folder).recipe) == digest(self.point.report.recipe)


def work(job: Job) -> str | None:
    """As `train`, in a process that it takes over: the working folder, the environment and the output."""
    for folder in (job.working_folder, job.log.parent):
        if not folder.is_dir():
            return f"a node cannot see {folder}; every node needs it, under the same path"
    os.chdir(job.working_folder)
    os.environ.update(job.environment)
    with job.log.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    return train(job)


def train(job: Job) -> str | None:
    """Starts or resumes the run. If it fails, returns why."""
    try:
        if not (job.folder / "recipe.yaml").exists():
            rlx.run(job.recipe, job.point.overrides, job.folder)
        elif job.is_unchanged():
            # A stored recipe has no secrets, so the listeners get their settings again.
            sections = tuple(listeners(job.point.report.recipe))
            rlx.resume(job.folder, [item for item in job.point.overrides if item.startswith(sections)], trust_code=True)
        else:
            return f"its stored recipe was changed; go on with `rlx resume {job.folder}`"
    except Exception as error:
        traceback.print_exc()
        return str(error) if isinstance(error, rlx.InputError | rlx.RunError) else f"{type(error).__name__}: {error}"
    return None
