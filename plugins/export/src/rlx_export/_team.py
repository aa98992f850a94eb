"""One member of a team as an ONNX graph that is checked against the agent."""

from contextlib import closing
from typing import Any

import numpy as np

import rlx
from rlx_export import _onnx
from rlx_export._policy import common_metadata, mismatch, require_finite

_TEST_STEPS = 64
# The file's search for a budget and the agent's stop at slightly different points. Where a critic crosses its margin
# several times they may even find different crossings, so a few steps are allowed to disagree.
_TOLERANCE, _DISAGREEING_SHARE = 2e-3, 0.05


def convert_member(run: rlx.Run, member: Any) -> tuple[bytes, float]:
    """The content of the file, and the largest difference between its actions and the agent's."""
    with closing(run.make_env(0, num_envs=1)) as env:
        obs, actor, views, expected = env.reset(), run.agent.actor(1), [], []
        for _ in range(_TEST_STEPS):
            views.append([obs["nodes"][0].astype(np.float32), obs["edges"][0, : member.edge_rows]])
            action = actor.act(obs).action
            require_finite(action)
            expected.append(action[0, 0])
            if (step := env.step(action)).ended[0]:
                break
            actor.observe(step)
            obs = step.obs

    state = [np.zeros(member.state_size, np.float32)] if member.state_size else []
    inputs = dict(zip(("nodes", "edges", "state"), views[0] + state, strict=False))
    content = _onnx.convert(member, inputs, member.output_names, common_metadata(run))
    compute, differences = _onnx.load(content), []
    for view, action in zip(views, expected, strict=True):
        outputs = compute(*view, *state)
        differences.append(np.abs(outputs[0] - action).max())
        state = outputs[-1:] if state else []
    largest = float(np.max(differences))
    if np.isnan(largest) or np.greater(differences, _TOLERANCE).mean() > _DISAGREEING_SHARE:
        raise mismatch(largest)
    return content, largest
