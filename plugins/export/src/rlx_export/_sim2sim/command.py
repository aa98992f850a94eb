"""`rlx sim2sim`."""

import json
from typing import Annotated, Any

import typer

import rlx_export
from rlx_export._checks import require_libraries

_CONDITIONS = ("seconds", "delay", "friction", "mass", "push", "noise", "payload", "terrain", "runtime", "seed")


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def sim2sim(
    context: typer.Context,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="What rlx export --deploy wrote.")],
    model: Annotated[str | None, _option("FILE", "Another model: MJCF, URDF, or a folder with a scene file.")] = None,
    prompt: Annotated[list[str] | None, _option("NAME", "Try only this prompt of DIR.")] = None,
    trials: Annotated[int, _option("N", "Trials for each prompt.")] = 10,
    seconds: Annotated[float, _option("S", "The length of a trial. A motion may end sooner.")] = 20.0,
    delay: Annotated[float | None, _option("MS", "Milliseconds until an action arrives, in place of 0 to 20.")] = None,
    friction: Annotated[float | None, _option("X", "Sliding friction, in place of 0.5 to 1.25.")] = None,
    mass: Annotated[float, _option("X", "The largest share by which a link's mass is off.")] = 0.1,
    push: Annotated[float, _option("M/S", "The most that a push adds to the speed, along x and along y.")] = 0.5,
    noise: Annotated[float, _option("X", "The sensors' noise, as a multiple of training's.")] = 1.0,
    payload: Annotated[str | None, _option("KG", "As env.payload, in place of that of training.")] = None,
    terrain: Annotated[str | None, _option("KIND", "As env.terrain, in place of that of training.")] = None,
    runtime: Annotated[str, _option("NAME", "Whose conventions the controller follows: rlx or bfm-zero.")] = "rlx",
    seed: Annotated[int, _option("N", "Fixes delays, masses, friction, pushes and noise.")] = 0,
    video: Annotated[str | None, _option("FILE", "Film a trial of each prompt, as MP4 or GIF.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON, with every trial and joint.")] = False,
) -> None:
    """Try an exported legged robot in plain MuJoCo. Exits with 1 on a fall or on sustained excess torque."""
    require_libraries("onnxruntime")
    from rlx_export._sim2sim.report import as_text

    conditions = {name: context.params[name] for name in _CONDITIONS if context.params[name] is not None}
    report = rlx_export.Sim2Sim(folder, model, **conditions).report(prompt or (), trials, video)
    print(json.dumps(report, indent=2) if as_json else as_text(report))
    if not report["passed"]:
        raise typer.Exit(1)
