"""What a stored run does. Run with a release's code, this writes the file that later releases are held to.

python -m tests.integration.behaviour RUN...
"""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import rlx


def first_action(run):
    with closing(run.make_env(0, num_envs=1)) as env:
        return run.agent.actor(1).act(env.reset()).action


def response(run):
    """What the env observes after three steps of one action, which depends on its controls and its model."""
    with closing(run.make_env(0, num_envs=1)) as env:
        env.reset()
        shape = (1, *env.spec.action_space.shape)
        action = np.linspace(0.5, -0.8, np.prod(shape), dtype=np.float32).reshape(shape)
        obs = [env.step(action).next_obs for _ in range(3)][-1]
    return np.concatenate([obs[name].ravel() for name in sorted(obs)])


def resumed(stored, folder):
    """A copy of the run, trained for twice as long."""
    steps = rlx.load(stored).summary["env_steps"]
    return rlx.resume(shutil.copytree(stored, folder), {"train.env_steps": 2 * steps})


def next_losses(stored, run):
    steps = rlx.load(stored).summary["env_steps"]
    rows = [{key: value for key, value in row.items() if key.endswith("loss")} for row in run.history()]
    return next(losses for row, losses in zip(run.history(), rows, strict=True) if row["step"] > steps and losses)


if __name__ == "__main__":
    for stored in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            expected = {
                "first_action": first_action(rlx.load(stored)).tolist(),
                "response": response(rlx.load(stored)).tolist(),
                "next_losses": next_losses(stored, resumed(stored, Path(scratch, "run"))),
            }
        stored.with_suffix(".json").write_text(json.dumps(expected) + "\n")
