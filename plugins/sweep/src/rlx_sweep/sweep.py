"""`rlx sweep` and `rlx.sweep`."""

import json
import os
import re
import secrets
import shlex
import signal
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

import rlx
from rlx_sweep import cluster, grid, local
from rlx_sweep.supervision import Supervisor
from rlx_sweep.worker import Job, Outcome, train


@dataclass(frozen=True)
class Workers:
    """Where the runs are done, and what each gets."""

    is_local: bool
    address: str | None
    cpus: int
    gpus: float
    retries: int

    def check(self) -> None:
        for name, value, least in (("cpus", self.cpus, 1), ("retries", self.retries, 0)):
            if not isinstance(value, int) or value < least:
                raise rlx.InputError(f"--{name}: give a whole number of at least {least}, not {value!r}")
        if not (0 <= self.gpus <= 1 or (self.gpus > 1 and self.gpus % 1 == 0)):
            raise rlx.InputError(f"--gpus: give a whole number or a share of one GPU, not {self.gpus}")
        if not self.is_local:
            cluster.require_ray()
        elif self.address is not None:
            raise rlx.InputError("--local runs on this machine and --address on a cluster; give one of them")
        else:
            local.places(self.cpus, self.gpus)


def run_sweep(recipe: str | Mapping[str, Any], overrides: grid.Grid, out: Path | None, workers: Workers) -> list[Job]:
    """Returns once every run is finished. Ctrl-C and SIGTERM end it as they end `rlx.run`."""
    workers.check()
    points = grid.expand(recipe, overrides)
    in_turn = any(point.needs_this_process for point in points)
    if in_turn and not workers.is_local:
        raise rlx.InputError("Ray's workers cannot import code that only this process has; move it to a module")
    out = out or Path("runs", "sweep-" + re.sub(r"[^\w.-]+", "-", points[0].report.recipe["name"]))
    out = Path(os.path.expanduser(out))
    jobs = _jobs(recipe, points, out.absolute(), _environment(workers.cpus, workers.gpus))
    for notice in dict.fromkeys(notice for point in points for notice in point.report.notices):
        typer.echo(f"note: {notice}", err=True)
    missing = [job for job in jobs if not job.is_finished()]
    counts = Counter(finished=len(jobs) - len(missing))
    typer.echo(f"Runs in {out}: {counts['finished']} already finished, {len(missing)} to do")

    if missing:
        try:
            # Closed at once, since a notebook keeps the frames of an exception, and with them the workers.
            with closing(_in_turn(missing) if in_turn else _on_workers(missing, workers)) as outcomes:
                for job, outcome in outcomes:
                    counts[outcome.status] += 1
                    log = "" if in_turn else f"\n             see {job.log}"
                    why = f": {outcome.reason}{log}" if outcome.status == "failed" else ""
                    typer.echo(f"{outcome.status:<13}{job.label}{why}")
        except (KeyboardInterrupt, SystemExit):
            typer.echo("Stopped. The same command goes on from here.")
            raise

    if counts["finished"] < len(jobs):
        tally = ", ".join(f"{count} {status}" for status, count in counts.items())
        raise rlx.RunError(f"{tally}. The same command goes on with the runs that did not finish.")
    typer.echo("Every run is finished.")
    if "mlflow" in points[0].report.recipe:
        typer.echo(f"Next: rlx compare {shlex.quote(str(out))}")
    return jobs


def _in_turn(jobs: Sequence[Job]) -> Generator[tuple[Job, Outcome], None, None]:
    typer.echo("They run one after another in this process. To run several at once, move the code to a module.")
    for job in jobs:
        yield job, train(job)


def _on_workers(jobs: Sequence[Job], workers: Workers) -> Generator[tuple[Job, Outcome], None, None]:
    with _scheduler(workers) as scheduler:
        yield from scheduler.outcomes(jobs)
    if scheduler.signal:
        raise KeyboardInterrupt if scheduler.signal == signal.SIGINT else SystemExit(128 + scheduler.signal)


@contextmanager
def _scheduler(workers: Workers) -> Iterator[Supervisor]:
    if workers.is_local:
        yield local.LocalScheduler(workers.cpus, workers.gpus, workers.retries, typer.echo)
        return
    with cluster.connected(workers.address):
        from rlx_sweep.schedule import Scheduler

        scheduler = Scheduler(workers.cpus, workers.gpus, workers.retries, typer.echo)
        if not scheduler.fits:
            needs = f"{workers.cpus} CPU(s) and {workers.gpus:g} GPU(s)"
            if workers.address is None:
                raise rlx.InputError(f"this machine does not have {needs} for a run; lower --cpus or --gpus")
            typer.echo(f"No node has {needs} now; waiting for one.", err=True)
        yield scheduler


def _environment(cpus: int, gpus: float) -> dict[str, str]:
    # A cluster's workers have their node's environment, but should log where this shell would.
    environment = {key: value for key, value in os.environ.items() if key.startswith(("MLFLOW_", "RLX_"))}
    # Ray only counts CPUs, and shows every GPU to a task that asked for none.
    return environment | {"RLX_CORES": str(cpus)} | ({} if gpus else {"CUDA_VISIBLE_DEVICES": ""})


def _jobs(
    recipe: str | Mapping[str, Any], points: Sequence[grid.Point], out: Path, environment: dict[str, str]
) -> list[Job]:
    name = _open_folder(out)
    jobs = []
    for point in points:
        overrides = point.overrides
        if "mlflow" in point.report.recipe and not point.report.recipe["mlflow"].get("parent"):
            overrides += (f"mlflow.parent='{name}'",)
        folder = point.folder(out)
        label, memory = point.label or folder.name, sum(point.report.memory_bytes.values())
        jobs.append(Job(recipe, overrides, folder, label, point.digest, memory, Path.cwd(), environment))
    return jobs


def _open_folder(out: Path) -> str:
    """Returns the sweep's name, which stays the same for as long as its folder exists."""
    if (out / "recipe.yaml").exists() and (out / "summary.json").exists():
        raise rlx.InputError(f"--out: {out} is a run; a sweep needs a folder of its own")
    file = out / "sweep.json"
    try:
        (out / "logs").mkdir(parents=True, exist_ok=True)
        if not file.exists():
            name = re.sub(r"[^\w.-]+", "-", out.name)[:200] + "-" + secrets.token_hex(3)
            file.write_text(json.dumps({"name": name}))
        return str(json.loads(file.read_bytes())["name"])
    except OSError as error:
        raise rlx.InputError(f"--out: cannot use {out}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise rlx.InputError(f"{file} is damaged; delete it, which loses no run") from error
