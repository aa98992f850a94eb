"""`rlx prompt`."""

import json
import math
import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import rlx

_KINDS = ("reward", "goal", "track", "load")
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
    goal: Annotated[list[str] | None, _repeated("POSE", "A goal, or a frame as MOTION_FRAME or FILE_FRAME.")] = None,
    track: Annotated[list[str] | None, _repeated("MOTION", "A motion by name, or a file that holds one.")] = None,
    load: Annotated[list[str] | None, _repeated("FILE", "The prompts that --save wrote for these weights.")] = None,
    steps: Annotated[
        list[int] | None, _repeated("N", "How long to play: once for all prompts, or once for each.")
    ] = None,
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
        int | None,
        typer.Option(
            metavar="N",
            help="Frames ahead that a tracking prompt averages; by default as in the run's evaluator, or 8.",
        ),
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
    from rlx.video_tools import require_pictures
    from rlx_prompts import _saved
    from rlx_prompts._prompter import Prompter, lasting, video_destination

    values = {kind: iter(given or ()) for kind, given in zip(_KINDS, (reward, goal, track, load), strict=True)}
    chain = [(kind, next(values[kind])) for kind in context.meta[_CHAIN]]
    if bool(chain) == list_names:
        raise rlx.InputError("give a prompt with --reward, --goal, --track or --load; or --list alone, for their names")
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
        if video_path:
            require_pictures(opened.make_env)
        links = {}
        for index, (kind, value) in enumerate(chain):
            if kind == "goal":
                links[index] = [prompter.goal(value, lengths[index])]
            elif kind == "track":
                links[index] = [prompter.track(value, lengths[index], window=window, decay=decay)]
            elif kind == "load":
                links[index] = prompter.load(value, lengths[index], trust_code=trust_code)
        # Rewards take longest, so they come after every other mistake could show, and all at once.
        if reward:
            places = [index for index in range(len(chain)) if index not in links]
            longest = max(lengths[index] or 0 for index in places) or None
            inferred = prompter.rewards(reward, longest, weighted=weighted, best_of=best_of)
            for index, each in zip(places, inferred, strict=True):
                links[index] = [lasting(each, lengths[index] or each.steps)]
        prompts = [each for index in sorted(links) for each in links[index]]
        if save is not None:
            prompter.save(save, *prompts)
        result = prompter.play(*prompts, video=video_path)
        for written in filter(None, (save, video)):
            print(f"Wrote {written}.")

    if not as_json:
        print(result)
        return
    rows = [
        {"kind": each.kind, "name": each.name, "steps": each.steps}
        | {name: value if math.isfinite(value) else None for name, value in scores.items()}
        for each, scores in zip(prompts, result.scores, strict=True)
    ]
    print(
        json.dumps(
            {"prompts": rows, "episodes": episodes, "seed": seed, "weights_hash": prompter.weights_hash}, indent=2
        )
    )


def _lengths(steps: list[int], prompts: int) -> list[int | None]:
    if any(count < 1 for count in steps):
        raise rlx.InputError(f"--steps must be at least 1, not {min(steps)}")
    if len(steps) not in (0, 1, prompts):
        raise rlx.InputError(f"give --steps once, or once for each prompt: there are {len(steps)} for {prompts}")
    return list(steps) if len(steps) > 1 else [next(iter(steps), None)] * prompts
