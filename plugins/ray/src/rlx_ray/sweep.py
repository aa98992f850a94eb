"""`rlx sweep`."""

import json
import os
import re
import secrets
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import typer

import rlx
from rlx_ray import cluster, grid
from rlx_ray.worker import Job


def run_sweep(
    recipe: str, overrides: Sequence[str], out: Path | None, address: str | None, cpus: int, gpus: float, retries: int
) -> None:
    cluster.require_ray()
    if not (gpus <= 1 or gpus.is_integer()):
        raise rlx.InputError(f"--gpus: give a whole number or a share of one GPU, not {gpus}")
    points = grid.expand(recipe, overrides)
    out = out or Path("runs", "sweep-" + re.sub(r"[^\w.-]+", "-", points[0].report.recipe["name"]))
    out = Path(os.path.expanduser(out))
    jobs = _jobs(recipe, points, out.absolute(), _environment(cpus, gpus))
    for notice in dict.fromkeys(notice for point in points for notice in point.report.notices):
        typer.echo(f"note: {notice}", err=True)
    missing = [job for job in jobs if not job.is_finished()]
    counts = Counter(finished=len(jobs) - len(missing))
    typer.echo(f"Runs in {out}: {counts['finished']} already finished, {len(missing)} to do")

    if missing:
        with cluster.connected(address):
            from rlx_ray.schedule import Scheduler

            scheduler = Scheduler(cpus, gpus, retries, typer.echo)
            if not scheduler.fits:
                needs = f"{cpus} CPU(s) and {gpus:g} GPU(s)"
                if address is None:
                    raise rlx.InputError(f"this machine does not have {needs} for a run; lower --cpus or --gpus")
                typer.echo(f"No node has {needs} now; waiting for one.", err=True)
            for job, outcome in scheduler.outcomes(missing):
                counts[outcome.status] += 1
                why = f": {outcome.reason}\n             see {job.log}" if outcome.status == "failed" else ""
                typer.echo(f"{outcome.status:<13}{job.label}{why}")
        if scheduler.signal:
            typer.echo("Stopped. The same command goes on from here.")
            raise typer.Exit(128 + scheduler.signal)

    if counts["finished"] < len(jobs):
        tally = ", ".join(f"{count} {status}" for status, count in counts.items())
        raise rlx.RunError(f"{tally}. The same command goes on with the runs that did not finish.")
    typer.echo("Every run is finished.")
    if "mlflow" in points[0].report.recipe:
        typer.echo(f"Next: rlx compare {shlex.quote(str(out))}")


def _environment(cpus: int, gpus: float) -> dict[str, str]:
    # A cluster's workers have their node's environment, but should log where this shell would.
    environment = {key: value for key, value in os.environ.items() if key.startswith(("MLFLOW_", "RLX_"))}
    # Ray only counts CPUs, and shows every GPU to a task that asked for none.
    return environment | {"RLX_CORES": str(cpus)} | ({} if gpus else {"CUDA_VISIBLE_DEVICES": ""})


def _jobs(recipe: str, points: Sequence[grid.Point], out: Path, environment: dict[str, str]) -> list[Job]:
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
