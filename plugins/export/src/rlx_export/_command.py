"""`rlx export`."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import rlx
import rlx_export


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
    for_simulation: Annotated[
        bool, typer.Option("--for-simulation", help="With --deploy: allow an actor that reads what no robot senses.")
    ] = False,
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
        # Last, so that a stray file cannot shadow an installed package.
        sys.path.append("")
    opened = rlx.load(run, overrides or (), trust_code=trust_code)

    def prompts() -> Iterator[Any]:
        """A generator, so that the folder and the policy are checked before any prompt is inferred."""
        from rlx_prompts import Prompter

        with Prompter(opened) as prompter:
            others = [*map(prompter.goal, goal or ()), *map(prompter.track, track or ())]
            others += [prompt for file in load or () for prompt in prompter.load(file, trust_code=trust_code)]
            yield from (prompter.rewards(reward) if reward else []) + others

    if deploy is None:
        difference = rlx_export.export_onnx(opened, onnx or "")
    else:
        asked = prompts() if reward or goal or track or load else ()
        difference = rlx_export.export_deploy(opened, deploy, asked, for_simulation=for_simulation, overwrite=overwrite)
    print(
        f"Wrote {deploy or onnx}. In ONNX Runtime it differs from the agent by at most {difference:.1e}.",
        file=sys.stderr,
    )
