"""From a grid to finished runs in one folder."""

import json
import os
import re
import secrets
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

import rlx
from rlx_sweep._runs import listeners
from rlx_sweep._sweep.cluster import RayPool
from rlx_sweep._sweep.grid import Grid, Point, expand
from rlx_sweep._sweep.job import Job, train
from rlx_sweep._sweep.local import LocalPool
from rlx_sweep._sweep.supervision import announce, supervise


def sweep(
    recipe: str | os.PathLike[str] | Mapping[str, Any],
    grid: Grid = (),
    out: str | os.PathLike[str] | None = None,
    *,
    address: str | None = None,
    cpus: int = 1,
    gpus: float = 0,
    retries: int = 3,
) -> list[rlx.Run]:
    """Trains every combination of the values, as `rlx sweep --local` does, or on the Ray cluster at `address`.

    `grid` is a list of `key=a,b`, or a mapping from dotted keys to lists of values. A value that is no list applies
    to every run. The runs are returned in the order of the grid. If one fails, the others go on, and then this raises
    `RunError`.
    """
    jobs = run_sweep(rlx.to_plain(recipe), grid, out, address is None, address, cpus, gpus, retries)
    return [rlx.load(job.folder, trust_code=job.is_unchanged()) for job in jobs]


def run_sweep(
    recipe: Any, grid: Grid, out: Any, is_local: bool, address: str | None, cpus: int, gpus: float, retries: int
) -> list[Job]:
    """Returns once every run is finished."""
    if not isinstance(cpus, int) or cpus < 1:
        raise rlx.InputError(f"--cpus: give a whole number of at least 1, not {cpus!r}")
    if gpus < 0 or (gpus > 1 and gpus % 1):
        raise rlx.InputError(f"--gpus: give a whole number or a share of one GPU, not {gpus}")
    if is_local and address is not None:
        raise rlx.InputError("--local runs on this machine and --address on a cluster; give one of them")
    pool = LocalPool(cpus, gpus) if is_local else RayPool(address, cpus, gpus)
    points = expand(recipe, grid)
    reports = [point.report for point in points.values()]
    needs_this_process = any("__main__:" in str(report.recipe) for report in reports)
    if needs_this_process and not is_local:
        raise rlx.InputError("Ray's workers cannot import code that only this process has; move it to a module")
    for notice in dict.fromkeys(notice for report in reports for notice in report.notices):
        rlx.notify(notice)

    out = Path(os.path.expanduser(out or Path("runs", f"sweep-{_slug(reports[0].recipe['name'])}")))
    _open_folder(out)
    environment = _environment(reports[0].recipe, cpus, gpus)
    jobs = [Job(recipe, point, _folder(out, point, key), Path.cwd(), environment) for key, point in points.items()]
    missing = [job for job in jobs if not job.is_finished()]
    typer.echo(f"Runs in {out}: {len(jobs) - len(missing)} already finished, {len(missing)} to do")
    try:
        if needs_this_process:
            typer.echo("They run one after another in this process. To run several at once, move the code to a module.")
            for job in missing:
                failure = train(job)
                announce(job, "failed" if failure else "finished", failure)
        else:
            supervise(pool, missing, retries)
    except (KeyboardInterrupt, SystemExit):
        typer.echo("Stopped. The same command goes on from here.")
        raise
    if failed := sum(not job.is_finished() for job in missing):
        raise rlx.RunError(f"{len(jobs) - failed} finished, {failed} failed. The same command tries those again.")
    typer.echo(f"Every run is finished.\nNext: rlx compare {shlex.quote(str(out))}")
    return jobs


def _environment(recipe: Mapping[str, Any], cpus: int, gpus: float) -> dict[str, str]:
    # A cluster's workers have their node's environment, but should log where this shell would.
    prefixes = tuple(f"{name.upper()}_" for name in ("rlx", *listeners(recipe)))
    environment = {key: value for key, value in os.environ.items() if key.startswith(prefixes)}
    # Ray only counts CPUs, and shows every GPU to a task that asked for none.
    return environment | {"RLX_CORES": str(cpus)} | ({} if gpus else {"CUDA_VISIBLE_DEVICES": ""})


def _folder(out: Path, point: Point, digest: str) -> Path:
    """An earlier sweep may have varied other keys, so an existing folder is known by its digest alone."""
    return next(out.glob(f"*-{digest}/"), out / f"{_slug(point.label)}-{digest}").absolute()


def _slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:80] or "run"


def _open_folder(out: Path) -> None:
    """Gives the sweep a name, by which listeners can group its runs."""
    if (out / "recipe.yaml").exists() and (out / "summary.json").exists():
        raise rlx.InputError(f"--out: {out} is a run; a sweep needs a folder of its own")
    try:
        (out / "logs").mkdir(parents=True, exist_ok=True)
        if not (out / "sweep.json").exists():
            (out / "sweep.json").write_text(json.dumps({"name": f"{_slug(out.name)}-{secrets.token_hex(3)}"}))
    except OSError as error:
        raise rlx.InputError(f"--out: cannot use {out}: {error.strerror}") from error
