"""`rlx prompt`."""

import json
import math
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

import rlx

if TYPE_CHECKING:
    from rlx_prompts import Prompt, Result

_KINDS = ("reward", "velocity", "go_to", "goal", "track", "load")
_CHAIN = "rlx_prompts.chain"


class ChainCommand(TyperCommand):
    """Notes the order of the prompts, which is lost once each option has gathered its own values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(args=list(args))[2]
        ctx.meta[_CHAIN] = [option.name for option in given if option.name in _KINDS]
        return super().parse_args(ctx, args)


def _repeated(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def prompt(
    context: typer.Context,
    run: Annotated[str, typer.Argument(metavar="RUN", help="The folder of a run, or one of its checkpoints.")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, such as the G1's env.randomize=false."),
    ] = None,
    reward: Annotated[
        list[str] | None, _repeated("TASK", "A task, a module:function, or products and weighted sums of them.")
    ] = None,
    velocity: Annotated[list[str] | None, _repeated("VX,VY,WZ", "m/s ahead and to the left, and rad/s.")] = None,
    go_to: Annotated[list[str] | None, _repeated("X,Y", "A place, in metres ahead and left of the start.")] = None,
    goal: Annotated[list[str] | None, _repeated("POSE", "A goal, or a frame as MOTION_FRAME or FILE_FRAME.")] = None,
    track: Annotated[list[str] | None, _repeated("MOTION", "A motion by name, or a file that holds one.")] = None,
    load: Annotated[list[str] | None, _repeated("FILE", "The prompts that --save wrote for these weights.")] = None,
    steps: Annotated[
        list[int] | None, _repeated("N", "How long to play: once for all prompts, or once for each.")
    ] = None,
    blend: Annotated[bool, typer.Option("--blend", help="Fade each prompt in from the one before.")] = False,
    refine: Annotated[int, typer.Option(metavar="N", min=0, help="Search N rounds for better prompts.")] = 0,
    video: Annotated[str | None, typer.Option(metavar="FILE", help="Film the first episode, as MP4 or GIF.")] = None,
    save: Annotated[str | None, typer.Option(metavar="FILE", help="Keep the prompts, as safetensors.")] = None,
    motions: Annotated[
        str | None, typer.Option(metavar="PATH", help="Files in which to find goals and motions by name.")
    ] = None,
    episodes: Annotated[int, typer.Option(metavar="N", help="Episodes that a score averages.")] = 10,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes starts, dynamics and noise.")] = 0,
    best_of: Annotated[int, typer.Option(metavar="N", help="Try N prompts for a reward, and keep the best.")] = 1,
    weighted: Annotated[bool, typer.Option(help="Infer a reward's prompt mostly from its best states.")] = True,
    window: Annotated[
        int | None, typer.Option(metavar="N", help="Frames that a tracking prompt averages: as in training, or 8.")
    ] = None,
    decay: Annotated[
        float | None, typer.Option(metavar="X", help="Weight of each, relative to the one before.")
    ] = None,
    list_names: Annotated[bool, typer.Option("--list", help="Only name the tasks, goals and motions.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON.")] = False,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Import the code that the stored recipe or a loaded prompt names.")
    ] = False,
) -> None:
    """Make a trained agent do a new task, and score it. Several prompts play one after another, in the order given."""
    from rlx_prompts import _saved
    from rlx_prompts._prompter import Prompter, velocity_task
    from rlx_prompts._rewards import numbers
    from rlx_prompts._video import video_destination

    velocities = [velocity_task(numbers(text, "--velocity", "VX,VY,WZ")) for text in velocity or ()]
    places = [numbers(text, "--go-to", "X,Y") for text in go_to or ()]
    given: Any = dict(zip(_KINDS, (reward, velocities, places, goal, track, load), strict=True))
    values = {kind: iter(own or ()) for kind, own in given.items()}
    chain = [(kind.replace("velocity", "reward"), next(values[kind])) for kind in context.meta[_CHAIN]]
    if bool(chain) == list_names:
        raise rlx.InputError(
            "give a prompt with --reward, --velocity, --go-to, --goal, --track or --load; or --list alone, for names"
        )
    if blend and len(chain) < 2 and not load:
        raise rlx.InputError("--blend passes from one prompt to the next, so give at least two")
    if places and (refine or save):
        raise rlx.InputError("--go-to steers the robot step by step, so it has no prompt to --refine or --save")
    lengths = _lengths(steps or [], len(chain))
    video_path = None if video is None else video_destination(video)
    if save is not None and _saved.destination(save) == video_path:
        raise rlx.InputError(f"--save and --video both name {save}")
    if "" not in sys.path and (trust_code or any(":" in task for task in reward or ())):
        # Last, so that a stray file cannot stand in for an installed package.
        sys.path.append("")

    with redirect_stdout(sys.stderr):
        opened = rlx.load(run, overrides or (), trust_code=trust_code)
        prompter = context.with_resource(Prompter(opened, episodes=episodes, seed=seed, motions=motions))
    if list_names:
        names = prompter.names()
        lines = [f"--{kind} {name}" for kind in names for name in names[kind]]
        print(json.dumps(names, indent=2) if as_json else "\n".join(lines) or "The env has no tasks, goals or motions.")
        return

    with redirect_stdout(sys.stderr):
        for kind, value in chain:
            if kind in ("reward", "goal", "track"):
                prompter.check(kind, value)
        if video_path:
            from rlx_protocols import video_tools

            video_tools.require_pictures(opened.make_env)
        makers: dict[str, Callable[[Any, int | None], list[Prompt]]] = {
            "reward": lambda task, steps: [prompter.reward(task, steps, weighted=weighted, best_of=best_of)],
            "go_to": lambda place, steps: [prompter.go_to(place[0], place[1], steps)],
            "goal": lambda pose, steps: [prompter.goal(pose, steps)],
            "track": lambda motion, steps: [prompter.track(motion, steps, window=window, decay=decay)],
            "load": lambda file, steps: prompter.load(file, steps, trust_code=trust_code),
        }
        prompts = [each for (kind, value), n in zip(chain, lengths, strict=True) for each in makers[kind](value, n)]
        before = prompter.play(*prompts, blend=blend) if refine else None
        if refine:
            prompts = [prompter.refine(each, refine) for each in prompts]
        if save is not None:
            prompter.save(save, *prompts)
        result = prompter.play(*prompts, video=video_path, blend=blend)
        for written in filter(None, (save, video)):
            print(f"Wrote {written}.")

    if as_json:
        report = {"prompts": _rows(result)} | ({"before": _rows(before)} if before else {})
        print(
            json.dumps({**report, "episodes": episodes, "seed": seed, "weights_hash": prompter.weights_hash}, indent=2)
        )
    else:
        print(f"Before refining:\n{before}\nAfter:\n{result}" if before else result)


def _rows(result: "Result") -> list[dict[str, Any]]:
    return [
        {"kind": each.kind, "name": each.name, "steps": each.steps}
        | {name: value if math.isfinite(value) else None for name, value in scores.items()}
        for each, scores in zip(result.prompts, result.scores, strict=True)
    ]


def _lengths(steps: list[int], prompts: int) -> list[int | None]:
    if any(count < 1 for count in steps):
        raise rlx.InputError(f"--steps must be at least 1, not {min(steps)}")
    if len(steps) not in (0, 1, prompts):
        raise rlx.InputError(f"give --steps once, or once for each prompt: there are {len(steps)} for {prompts}")
    return list(steps) if len(steps) > 1 else [next(iter(steps), None)] * prompts
