"""Writes an agent's policy and encoder as one ONNX file, once it is seen to compute what the agent does."""

import json
import os
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import rlx
from rlx_export import _files
from rlx_prompts import weights_hash

FORMAT_VERSION = 1
TOLERANCE = 1e-4
_TRIAL_ENVS, _TRIAL_STEPS = 8, 8


@dataclass(frozen=True)
class Graph:
    """The content of an ONNX file, with some rows for each of its halves and what the agent makes of them."""

    content: bytes
    metadata: dict[str, Any]
    inputs: tuple[rlx.Array, rlx.Array]
    expected: rlx.Array

    def verify(self, actions: rlx.Array, codes: rlx.Array, destination: Path) -> float:
        """The largest difference between these outputs and the agent's. One that is too large raises."""
        if (length := self.metadata["prompt_length"]) is not None:
            codes = codes * length / np.linalg.norm(codes, axis=1, keepdims=True).clip(1e-12)
        difference = float(np.abs(np.hstack([actions, codes]) - self.expected).max())
        if not difference <= TOLERANCE * max(1, np.abs(self.expected).max() if length is None else 1):
            raise rlx.RunError(
                f"the ONNX graph differs from the agent by {difference:.1e}, so {destination} was not written"
            )
        return difference


def export_onnx(run: rlx.Run, file: str | os.PathLike[str]) -> float:
    """Does what `rlx export --onnx` does, and returns the largest difference between the file and the agent."""
    require_libraries()
    path = _files.destination(file)
    # The suffix keeps a slip of the hand from replacing a recipe or a checkpoint.
    if path.suffix.lower() != ".onnx":
        raise rlx.InputError(f"{path}: the name of the file must end in .onnx")
    if isinstance(run.agent, rlx.ExportsTeamPolicy):
        from rlx_export._team_export import checked_member

        content, difference = checked_member(run, FORMAT_VERSION, path)
    else:
        from rlx_export import _onnx_graph

        graph = traced(run)
        actions, codes = _onnx_graph.compute(graph.content, *graph.inputs)
        content, difference = graph.content, graph.verify(actions, codes, path)
    _files.write(path, content)
    return difference


def require_libraries() -> None:
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise rlx.InputError("export needs the ONNX libraries; run `pip install onnx onnxruntime onnxscript`")


def exportable(run: rlx.Run) -> rlx.Exportable:
    if isinstance(run.agent, rlx.ExportsTeamPolicy):
        raise rlx.InputError(f"{run.folder}: a team's policy is exported as one file; use --onnx FILE")
    if not isinstance(run.agent, rlx.Exportable):
        kind = run.recipe["agent"]["type"]
        raise rlx.InputError(
            f"{run.folder}: the agent {kind} cannot be exported; those of the FB family and of Def-MARL can"
        )
    return run.agent


def traced(run: rlx.Run) -> Graph:
    agent = exportable(run)
    networks = agent.networks_for_export()
    with closing(run.make_env(0, num_envs=_TRIAL_ENVS)) as env:
        metadata = _metadata(networks, env) | {
            "env": run.recipe["env"]["type"],
            "weights_hash": weights_hash(run.agent),
        }
        inputs, expected = _trial(agent, networks, env)

    from rlx_export import _onnx_graph

    content = _onnx_graph.build(networks, inputs, {key: json.dumps(value) for key, value in metadata.items()})
    return Graph(content, metadata, inputs, expected)


def _metadata(networks: rlx.ExportedNetworks, env: rlx.Env) -> dict[str, Any]:
    interface = env.control_interface() if isinstance(env, rlx.DescribesControl) else {}
    layouts = {}
    for name in dict.fromkeys((*networks.actor_groups, *networks.encoder_groups)):
        (size,) = env.spec.groups[name].shape
        layouts[name] = interface.get("observations", {}).get(name, [{"quantity": name, "size": size}])
        if (described := sum(part["size"] for part in layouts[name])) != size:
            raise rlx.RunError(f"the env describes {described} numbers of its group {name!r}, which has {size}")
    return interface | {
        "format_version": FORMAT_VERSION,
        "actor_groups": networks.actor_groups,
        "encoder_groups": networks.encoder_groups,
        "observations": layouts,
        "prompt_size": networks.prompt_size,
        "prompt_length": networks.prompt_length,
        "action_repeat": networks.action_repeat,
        "control_period": env.spec.control_period,
    }


def _trial(
    agent: rlx.Exportable, networks: rlx.ExportedNetworks, env: rlx.Env
) -> tuple[tuple[rlx.Array, rlx.Array], rlx.Array]:
    """Lets the agent act. Gives the rows of both networks, and its actions and goal prompts side by side."""
    obs = env.reset()
    actor_rows, encoder_rows, outputs = [], [], []
    for _ in range(_TRIAL_STEPS):
        # A new actor each time, as one that repeats its actions would not read every row.
        goals, actor = agent.goal_prompts(obs), agent.actor(_TRIAL_ENVS)
        actor.prompt = np.roll(goals, 1, axis=0)
        actions = actor.act(obs).action
        if not (np.isfinite(actions).all() and np.isfinite(goals).all()):
            raise rlx.InputError("the agent's outputs are not finite: its training diverged; try an earlier checkpoint")
        actor_rows.append(np.hstack([*(obs[name] for name in networks.actor_groups), actor.prompt]))
        encoder_rows.append(np.hstack([obs[name] for name in networks.encoder_groups]))
        outputs.append(np.hstack([actions, goals]))
        obs = env.step(actions).obs
    return (np.vstack(actor_rows, dtype=np.float32), np.vstack(encoder_rows, dtype=np.float32)), np.vstack(outputs)
