"""`rlx export`."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import rlx


def _prompts(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"With --deploy: {text}", show_default=False)


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The folder of a run, or one of its checkpoints.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, such as device=cpu.")
    ] = None,
    onnx: Annotated[str | None, typer.Option(metavar="FILE", help="Write one ONNX file.")] = None,
    deploy: Annotated[
        str | None, typer.Option(metavar="DIR", help="Write a folder: policy.onnx with one input, prompts and YAML.")
    ] = None,
    reward: Annotated[list[str] | None, _prompts("TASK", "add a reward's prompt, as in rlx prompt.")] = None,
    goal: Annotated[list[str] | None, _prompts("POSE", "add a goal's prompt.")] = None,
    track: Annotated[list[str] | None, _prompts("MOTION", "add a motion's prompts.")] = None,
    load: Annotated[list[str] | None, _prompts("FILE", "add the prompts that rlx prompt --save wrote.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="With --deploy: replace an export even if prompts or edits are lost.")
    ] = False,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Import the code that the stored recipe or a loaded prompt names.")
    ] = False,
) -> None:
    """Write the policy, with its prompt encoder or search for a budget, in ONNX, for a robot's runtime."""
    if (onnx is None) == (deploy is None):
        raise rlx.InputError("give either --onnx FILE or --deploy DIR")
    if deploy is None and (reward or goal or track or load):
        raise rlx.InputError("a file of --onnx holds no prompts; use --deploy DIR, or rlx prompt --save")
    if "" not in sys.path and ((trust_code and load) or any(":" in task for task in reward or ())):
        # Last, so that a stray file cannot stand in for an installed package.
        sys.path.append("")
    opened = rlx.load(run, overrides or (), trust_code=trust_code)
    if deploy is None:
        from rlx_export._export import export_onnx

        difference = export_onnx(opened, onnx or "")
    else:
        difference = _deploy(opened, deploy, reward or (), goal or (), track or (), load or (), trust_code, overwrite)
    print(
        f"Wrote {deploy or onnx}. In ONNX Runtime it differs from the agent by at most {difference:.1e}.",
        file=sys.stderr,
    )


def _deploy(
    run: "rlx.Run",  # Quoted, as looking it up would slow down `rlx --help`.
    folder: str,
    rewards: Sequence[str],
    goals: Sequence[str],
    tracks: Sequence[str],
    files: Sequence[str],
    trust_code: bool,
    overwrite: bool,
) -> float:
    from rlx_export._deploy import destination, export_deploy
    from rlx_prompts import Prompter

    destination(run, folder, overwrite)
    if not (rewards or goals or tracks or files):
        difference = export_deploy(run, folder, overwrite=overwrite)
        print("note: The folder holds no prompts. Add some with --reward, --goal or --track.", file=sys.stderr)
        return difference
    with Prompter(run) as prompter:
        prompts = [*map(prompter.goal, goals), *map(prompter.track, tracks)]
        prompts += [prompt for file in files for prompt in prompter.load(file, trust_code=trust_code)]
        # Rewards take longest, so they come after every other mistake could show.
        inferred = prompter.rewards(rewards) if rewards else []
    return export_deploy(run, folder, [*inferred, *prompts], overwrite=overwrite)
