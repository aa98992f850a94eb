"""Writes one member of a team as an ONNX file, once it is seen to act as the agent does."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np

import rlx
from rlx_export import _onnx_graph
from rlx_prompts import weights_hash

_TRIAL_STEPS = 64
# The file's search for a budget and the agent's stop at slightly different points. Where a critic crosses its margin
# several times they may even find different crossings, so a few steps are allowed to disagree.
_TOLERANCE, _DISAGREEING_SHARE = 2e-3, 0.05


def checked_member(run: rlx.Run, format_version: int, destination: Path) -> tuple[bytes, float]:
    """The content of the file, and the largest difference between its actions and the agent's."""
    assert isinstance(run.agent, rlx.ExportsTeamPolicy)
    member = run.agent.member_for_export()
    with closing(run.make_env(0, num_envs=1)) as env:
        obs, actor, views, expected = env.reset(), run.agent.actor(1), [], []
        for _ in range(_TRIAL_STEPS):
            views.append([obs["nodes"][0].astype(np.float32), obs["edges"][0, : member.edge_rows]])
            action = actor.act(obs).action
            if not np.isfinite(action).all():
                raise rlx.InputError(
                    "the agent's outputs are not finite: its training diverged; try an earlier checkpoint"
                )
            expected.append(action[0, 0])
            step = env.step(action)
            if step.ended[0]:
                break
            actor.observe(step)
            obs = step.obs
        metadata = {
            "format_version": format_version,
            "env": run.recipe["env"]["type"],
            "weights_hash": weights_hash(run.agent),
            "control_period": env.spec.control_period,
        }

    state = [np.zeros(member.state_size, np.float32)] if member.state_size else []
    inputs = dict(zip(("nodes", "edges", "state"), views[0] + state, strict=False))
    texts = {key: json.dumps(value) for key, value in metadata.items()}
    content = _onnx_graph.serialized(member, inputs, member.output_names, texts)
    compute, differences = _onnx_graph.loaded(content), []
    for view, action in zip(views, expected, strict=True):
        outputs = compute(*view, *state)
        differences.append(np.abs(outputs[0] - action).max())
        state = outputs[-1:] if state else []
    largest = float(np.max(differences))
    if np.isnan(largest) or np.greater(differences, _TOLERANCE).mean() > _DISAGREEING_SHARE:
        raise rlx.RunError(f"the ONNX graph differs from the agent by {largest:.1e}, so {destination} was not written")
    return content, largest
