"""dm_control itself, which the envs are held to."""

import functools
import os
from unittest import mock

import mujoco  # noqa: F401  It must choose its OpenGL before the variable is set.
import numpy as np
import pytest

with mock.patch.dict(os.environ, MUJOCO_GL="disable"):
    suite = pytest.importorskip("dm_control.suite")


@functools.cache
def load(domain, task="run"):
    return suite.load(domain, task, task_kwargs={"random": 0})


def flat(observation):
    return np.concatenate([np.ravel(part) for part in observation.values()])


def put(env, state):
    with env.physics.reset_context():
        env.physics.set_state(state)


def episode(domain, steps, seed):
    """With random actions that last a while, in the arrays of an ExORL file."""
    env, rng = load(domain), np.random.default_rng(seed)
    env.task.random.seed(seed)
    actions = rng.uniform(-1, 1, (steps, 6)).repeat(4, axis=0)[:steps].astype(np.float32)
    rows = [(flat(env.reset().observation), np.zeros(6), [0.0], [1.0], env.physics.get_state())]
    for action in actions:
        step = env.step(action)
        rows.append((flat(step.observation), action, [step.reward], [step.discount], env.physics.get_state()))
    names = ("observation", "action", "reward", "discount", "physics")
    return {
        name: np.array(column, np.float64 if name == "physics" else np.float32)
        for name, column in zip(names, zip(*rows, strict=True), strict=True)
    }
