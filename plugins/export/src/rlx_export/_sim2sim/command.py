"""`rlx sim2sim`. It imports its work when it runs, so that `rlx --help` stays quick."""

import json
import sys
from importlib.util import find_spec
from typing import Annotated

import typer

import rlx


def sim2sim(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="What rlx export --deploy wrote.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Another model of the G1: MJCF, URDF, or a folder with a scene file."),
    ] = None,
    prompt: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Try only this prompt of DIR.", show_default=False)
    ] = None,
    trials: Annotated[int, typer.Option(metavar="N", help="Trials for each prompt.")] = 10,
    seconds: Annotated[float, typer.Option(metavar="S", help="The length of a trial. A motion may end sooner.")] = 20.0,
    delay: Annotated[
        float | None,
        typer.Option(metavar="MS", help="Milliseconds until an action reaches the drives, in place of 0 to 20."),
    ] = None,
    friction: Annotated[
        float | None, typer.Option(metavar="X", help="Sliding friction, in place of 0.5 to 1.25.")
    ] = None,
    mass: Annotated[float, typer.Option(metavar="X", help="The largest share by which a link's mass is off.")] = 0.1,
    push: Annotated[
        float, typer.Option(metavar="M/S", help="The most that a push adds to the speed, along x and along y.")
    ] = 0.5,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes delays, masses, friction and pushes.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON, with every trial and joint.")] = False,
) -> None:
    """Try an exported G1 policy before hardware: in plain MuJoCo, with delay, other masses and friction, and pushes."""
    for option, value, least, most in (
        ("trials", trials, 1, 100_000),
        ("seconds", seconds, 0.02, 3600),
        ("delay", delay, 0, 1000),
        ("friction", friction, 0.01, 10),
        ("mass", mass, 0, 0.9),
        ("push", push, 0, 100),
        ("seed", seed, 0, 2**64 - 1),
    ):
        if value is not None and not least <= value <= most:
            raise rlx.InputError(f"--{option} must be from {least} to {most}, not {value}")
    if not find_spec("onnxruntime"):
        raise rlx.InputError("sim2sim needs ONNX Runtime; run `pip install onnxruntime`")
    from rich.console import Console
    from rich.progress import track

    from rlx_export._sim2sim import report
    from rlx_export._sim2sim.folder import read_folder
    from rlx_export._sim2sim.scene import build_scene, model_file
    from rlx_export._sim2sim.trials import Conditions, run_trial

    exported = read_folder(folder)
    config, chosen = exported.config, exported.choose(prompt or ())
    file = exported.training_model() if model is None else model_file(model)
    scene = build_scene(file, config)
    conditions = Conditions(seconds=seconds, delay_ms=delay, friction=friction, mass=mass, push=push, seed=seed)
    notes = report.notices(config, scene, conditions, is_own_model=model is None)
    for note in notes:
        print(f"note: {note}", file=sys.stderr)

    results, console = [], Console(stderr=True)
    for each in chosen:
        numbers = track(range(trials), "Trials", console=console, transient=True, disable=not console.is_terminal)
        done = (run_trial(exported.controller, scene, each, conditions, number) for number in numbers)
        results.append(report.summary(config, scene, each, done))
    whole = report.whole(config, file, conditions, notes, results)
    print(json.dumps(whole, indent=2) if as_json else report.as_text(whole))
