"""`rlx export`."""

import sys
from typing import Annotated

import typer

import rlx


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The folder of a run, or one of its checkpoints.")],
    onnx: Annotated[str, typer.Option(metavar="FILE", help="The ONNX file to write.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, such as device=cpu.")
    ] = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Import the code that the stored recipe names as module:name.")
    ] = False,
) -> None:
    """Write the policy and its prompt encoder as one ONNX file, for a robot's runtime."""
    from rlx_prompts._export import export_onnx

    difference = export_onnx(rlx.load(run, overrides or (), trust_code=trust_code), onnx)
    print(f"Wrote {onnx}. In ONNX Runtime it differs from the agent by at most {difference:.1e}.", file=sys.stderr)
