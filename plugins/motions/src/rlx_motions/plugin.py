"""The `rlx motions` commands. Each imports its work when it runs, so that `rlx --help` stays quick.

Other packages give the robots, in the entry-point group `rlx.motions`: a `DefaultRobot` named `default` and, under
the name of an env, a function from a model file to its `Skeleton`.
"""

import inspect
import json
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any

import typer

import rlx
import rlx_motions

_Source = Annotated[
    str, typer.Argument(metavar="PATH", help="A motion file, a folder, a quoted glob, or a library such as `starter`.")
]
_READING_FLAGS = {
    "model": ("FILE", "The MJCF or URDF of a robot other than the default one."),
    "env": ("legged|mujoco", "The env as which to read that model. The default is legged."),
    "fps": ("FLOAT", "Frame rate of files that store none."),
    "quaternion": ("xyzw|wxyz", "Order of the base's unlabelled quaternion."),
    "angles": ("radians|degrees", "Unit of the angles."),
    "lengths": ("m|cm|mm", "Unit of the base's position."),
    "joint_order": ("mujoco|isaac|swapped_sides", "Order of unnamed joints."),
    "joints_23": ("no_wrists|unitree", "Which joints 23 unnamed columns are."),
    "up": ("z|y", "The axis that points up."),
    "empty_rows": ("refuse|skip", "What to do with rows without values."),
}


@rlx.hookimpl
def rlx_commands(app: typer.Typer) -> None:
    motions = typer.Typer(help="Inspect, convert and download motion files.", no_args_is_help=True)
    for command in (info, convert, fetch):
        motions.command()(command)
    app.add_typer(motions, name="motions")


def _with_reading_flags(command: Any) -> Callable[..., None]:
    """Shows Typer an option for each of the flags, in place of the command's `**flags`."""
    *parameters, _ = inspect.signature(command).parameters.values()
    for name, (metavar, text) in _READING_FLAGS.items():
        kind: Any = float if name == "fps" else str
        option = Annotated[kind | None, typer.Option(metavar=metavar, help=text)]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option))
    command.__signature__ = inspect.Signature(parameters)
    return command


@_with_reading_flags
def info(
    source: _Source,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list with one object for each clip.")] = False,
    **flags: Any,
) -> None:
    """Show the clips as rlx reads them, and what is suspect in them."""
    motions, robot = _read(source, **flags)
    summaries = [_summary(motion, floats=3 in robot.quaternions) for motion in motions]
    if as_json:
        typer.echo(json.dumps(summaries, indent=2))
    else:
        _print_table(summaries)


@_with_reading_flags
def convert(
    source: _Source,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A folder, or for one clip a name that ends in .npz.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    **flags: Any,
) -> None:
    """Write each clip as a plain NPZ file that states its rate, units and orders."""
    motions, robot = _read(source, **flags)
    for file in rlx_motions.write_motions(motions, robot.joint_names, out.expanduser(), overwrite=overwrite):
        typer.echo(file)


def fetch(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The motion set, such as lafan1.")],
    out: Annotated[Path | None, typer.Option(help="Where to put it.", show_default="motions/NAME")] = None,
    repository: Annotated[str | None, typer.Option(help="Another copy on Hugging Face, as owner/name.")] = None,
) -> None:
    """Download a public motion set from Hugging Face, and show its licence."""
    if name not in (sets := _offered("default").downloads):
        raise rlx.InputError(f"There is no motion set named {name!r}. There is: {', '.join(sets)}.")
    from rlx_motions._fetching import download

    _say(sets[name].terms)
    out = (out or Path("motions", name)).expanduser()
    download(repository or sets[name].repository, sets[name].folder, out, _say)
    _say(f"{len(_read(str(out / sets[name].folder))[0])} clips are ready. Give this folder as env.motions:")
    typer.echo(out / sets[name].folder)


def _say(message: str) -> None:
    typer.echo(message, err=True)


def _offered(name: str) -> Any:
    if name not in (points := entry_points(group="rlx.motions")).names:
        envs = " or ".join(sorted(points.names - {"default"})) or "that of a plugin with robots"
        raise rlx.InputError(f"No {name} robot is installed. Give --model, with --env {envs}.")
    return points[name].load()


def _read(source: str, model: str | None = None, env: str | None = None, **flags: Any) -> tuple[list[Any], Any]:
    """The motions, and the robot's skeleton."""
    from pydantic import ValidationError

    try:
        options = rlx_motions.ReadOptions(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        mistakes = [f"--{str(e['loc'][0]).replace('_', '-')} is {e['input']!r}. {e['msg']}." for e in error.errors()]
        raise rlx.InputError("\n".join(mistakes)) from None
    if env == "default" or (env and model is None):
        raise rlx.InputError("--env takes the name of an env, and needs --model.")
    if model is None and source in (default := _offered("default")).libraries:
        return default.libraries[source](source), default.skeleton
    robot = default.skeleton if model is None else _offered(env or "legged")(model)
    motions = rlx_motions.read_motions(source, robot, options)
    for notice in (notice for motion in motions for notice in motion.notices):
        _say(f"note: {notice}")
    return motions, robot


def _summary(motion: "rlx_motions.Motion", floats: bool) -> dict[str, Any]:
    qpos, frames = motion.qpos, len(motion.qpos)
    summary = {"name": motion.name, "frames": frames, "fps": float(motion.fps), "seconds": (frames - 1) / motion.fps}
    if floats:
        summary["mean_root_height"] = float(qpos[:, 2].mean())
        summary["mean_upright"] = float((1 - 2 * (qpos[:, 4] ** 2 + qpos[:, 5] ** 2)).mean())
    return summary | {"mean_joint_angles": qpos[:, 7 * floats :].mean(axis=0).tolist()}


def _print_table(summaries: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    formats = {"frames": ",", "fps": ".4g", "seconds": ".1f", "mean_root_height": ".3f", "mean_upright": ".3f"}
    formats = {key: spec for key, spec in formats.items() if key in summaries[0]}
    headings = ("frames", "fps", "seconds", "height (m)", "upright")[: len(formats)]
    table = Table(Column("clip", overflow="fold"), *(Column(name, justify="right") for name in headings), box=None)
    for summary in summaries:
        table.add_row(Text(summary["name"]), *(format(summary[key], spec) for key, spec in formats.items()))
    if len(summaries) > 1:
        frames, seconds = (sum(summary[key] for summary in summaries) for key in ("frames", "seconds"))
        table.add_row(f"{len(summaries)} clips", f"{frames:,}", "", f"{seconds:.1f}", style="bold")
    Console().print(table)
