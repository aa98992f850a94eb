"""`rlx export --onnx`."""

import os

import rlx
from rlx_export._checks import output_file, require_libraries
from rlx_protocols import ExportsTeamPolicy


def export_onnx(run: rlx.Run, file: str | os.PathLike[str]) -> float:
    """Does what `rlx export --onnx` does, and returns the largest difference between the file and the agent."""
    require_libraries("onnx", "onnxruntime", "onnxscript")
    from rlx_export._policy import Policy
    from rlx_export._team import convert_member

    path = output_file(file, ".onnx")
    if isinstance(run.agent, ExportsTeamPolicy):
        content, difference = convert_member(run, run.agent.member_for_export())
    else:
        content, difference = Policy(run).as_one_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    rlx.replace_file(path, content)
    return difference
