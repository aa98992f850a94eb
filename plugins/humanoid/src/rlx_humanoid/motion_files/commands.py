"""The `rlx motions` commands. Each imports its work when it runs, so that `rlx --help` stays quick."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import rlx

if TYPE_CHECKING:
    from rlx_motions import Motion, Skeleton

Source = Annotated[
    str,
    typer.Argument(
        metavar="PATH", help="A motion file, a folder, a quoted glob, or the built-in `starter` or `starter_gaits`."
    ),
]
Model = Annotated[str | None, typer.Option(metavar="FILE", help="The MJCF or URDF of a robot other than the G1.")]
Fps = Annotated[float | None, typer.Option(help="Frame rate of files that store none.")]
Quaternion = Annotated[str | None, typer.Option(metavar="xyzw|wxyz", help="Order of the base's unlabelled quaternion.")]
Angles = Annotated[str | None, typer.Option(metavar="radians|degrees", help="Unit of the angles.")]
Lengths = Annotated[str | None, typer.Option(metavar="m|cm|mm", help="Unit of the base's position.")]
JointOrder = Annotated[str | None, typer.Option(metavar="mujoco|isaac|swapped_sides", help="Order of unnamed joints.")]
Joints23 = Annotated[str | None, typer.Option(metavar="no_wrists|unitree", help="Which joints 23 unnamed columns are.")]
Up = Annotated[str | None, typer.Option(metavar="z|y", help="The axis that points up.")]
EmptyRows = Annotated[str | None, typer.Option(metavar="refuse|skip", help="What to do with rows without values.")]


def register(app: typer.Typer) -> None:
    """Adds `motions` to the program."""
    motions = typer.Typer(help="Inspect, convert and download motion files.", no_args_is_help=True)
    for command in (info, convert, fetch):
        motions.command()(command)
    app.add_typer(motions, name="motions")


def info(
    context: typer.Context,
    source: Source,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list with one object for each clip.")] = False,
    model: Model = None,
    fps: Fps = None,
    quaternion: Quaternion = None,
    angles: Angles = None,
    lengths: Lengths = None,
    joint_order: JointOrder = None,
    joints_23: Joints23 = None,
    up: Up = None,
    empty_rows: EmptyRows = None,
) -> None:
    """Show the clips as rlx reads them, and what is suspect in them."""
    motions = _read(source, _skeleton(model), context.params)
    summaries = [_summary(motion) for motion in motions]
    if as_json:
        typer.echo(json.dumps(summaries, indent=2))
    else:
        _print_table(summaries)


def convert(
    context: typer.Context,
    source: Source,
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="A folder, or for a single clip a name that ends in .npz.")
    ],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    model: Model = None,
    fps: Fps = None,
    quaternion: Quaternion = None,
    angles: Angles = None,
    lengths: Lengths = None,
    joint_order: JointOrder = None,
    joints_23: Joints23 = None,
    up: Up = None,
    empty_rows: EmptyRows = None,
) -> None:
    """Write each clip as a plain NPZ file that states its rate, units and orders."""
    from rlx_motions import write_motions

    robot = _skeleton(model)
    for file in write_motions(
        _read(source, robot, context.params), robot.joint_names, out.expanduser(), overwrite=overwrite
    ):
        typer.echo(file)


def fetch(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The motion set: lafan1.")],
    out: Annotated[Path | None, typer.Option(help="Where to put it.", show_default="motions/NAME")] = None,
    repository: Annotated[str | None, typer.Option(help="Another copy on Hugging Face, as owner/name.")] = None,
) -> None:
    """Download a public motion set from Hugging Face, and show its licence."""
    from . import fetching

    folder = fetching.fetch(name, (out or Path("motions", name)).expanduser(), repository, _say)
    motions = _read(str(folder), _skeleton(None), {})
    _say(f"{len(motions)} clips are ready. Give this folder as env.motions:")
    typer.echo(folder)


def _say(message: str) -> None:
    typer.echo(message, err=True)


def _skeleton(model: str | None) -> "Skeleton":
    from rlx_humanoid.description import SKELETON

    if model is None:
        return SKELETON
    from rlx_legged.assembly import assemble
    from rlx_legged.settings import LeggedSettings

    return assemble(LeggedSettings(model=model)).robot.skeleton


def _read(source: str, robot: "Skeleton", flags: dict[str, Any]) -> "list[Motion]":
    """Reads with those of a command's flags that are named after a field of `ReadOptions`."""
    from pydantic import ValidationError

    from rlx_humanoid.libraries import library_motions
    from rlx_humanoid.settings import LIBRARIES
    from rlx_motions import ReadOptions, read_motions

    try:
        options = ReadOptions(**{name: flags[name] for name in ReadOptions.model_fields if flags.get(name) is not None})
    except ValidationError as error:
        mistakes = [f"--{str(e['loc'][0]).replace('_', '-')} is {e['input']!r}. {e['msg']}." for e in error.errors()]
        raise rlx.InputError("\n".join(mistakes)) from None
    if source in LIBRARIES and not flags.get("model"):
        return library_motions(source)
    motions = read_motions(source, robot, options)
    for motion in motions:
        for notice in motion.notices:
            _say(f"note: {notice}")
    return motions


def _summary(motion: "Motion") -> dict[str, Any]:
    qpos = motion.qpos
    return {
        "name": motion.name,
        "frames": len(qpos),
        "fps": float(motion.fps),
        "seconds": (len(qpos) - 1) / motion.fps,
        "mean_root_height": float(qpos[:, 2].mean()),
        "mean_upright": float((1 - 2 * (qpos[:, 4] ** 2 + qpos[:, 5] ** 2)).mean()),
        "mean_joint_angles": qpos[:, 7:].mean(axis=0).tolist(),
    }


def _print_table(summaries: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    formats = {"frames": ",", "fps": ".4g", "seconds": ".1f", "mean_root_height": ".3f", "mean_upright": ".3f"}
    headings = ("frames", "fps", "seconds", "height (m)", "upright")
    table = Table(Column("clip", overflow="fold"), *(Column(name, justify="right") for name in headings), box=None)
    for summary in summaries:
        table.add_row(Text(summary["name"]), *(format(summary[key], spec) for key, spec in formats.items()))
    if len(summaries) > 1:
        frames, seconds = (sum(summary[key] for summary in summaries) for key in ("frames", "seconds"))
        table.add_row(f"{len(summaries)} clips", f"{frames:,}", "", f"{seconds:.1f}", style="bold")
    Console().print(table)
