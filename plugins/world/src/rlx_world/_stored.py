"""States that were stored as rows of `qpos`, `qvel` and `act`, with the fields that derive from them."""

from collections.abc import Iterator, Sequence, Set

import mujoco
import numpy as np

import rlx
from rlx_world._functions import UserFunction
from rlx_world._simulator import Simulator, Stage
from rlx_world._state import WRITABLE_FIELDS, TrialState, WorldState
from rlx_world._task import Task

_STATES_PER_PASS = 1024
# These need no constraint forces, which take the most time.
_KINEMATIC_FIELDS = frozenset(
    {"xpos", "xquat", "xmat", "xipos", "ximat", "geom_xpos", "geom_xmat", "site_xpos", "site_xmat"}
    | {"cvel", "subtree_com", "subtree_linvel", "subtree_angmom"}
)


def write_physics(simulator: Simulator, states: rlx.Array) -> None:
    rows, model = slice(len(states)), simulator.model
    parts = np.split(states, [model.nq, model.nq + model.nv], axis=1)
    simulator.qpos[rows], simulator.qvel[rows], simulator.act[rows] = parts


def stored_observations(task: Task, states: rlx.Array) -> rlx.Array:
    obs = np.empty((len(states), *task.observation_space.shape), np.float32)
    for rows, state in _passes(task, task.model, task.derived_fields, states):
        obs[rows] = task.observe(state)
    return obs


def stored_rewards(task: Task, functions: Sequence[UserFunction], states: rlx.Array) -> rlx.Array:
    """Of shape (functions, states). A stored state has no action, so each function gets the action zero."""
    trial, idle = TrialState(task.model, task.keyframe, 2), np.zeros(task.model.nu)
    for function in functions:
        function.try_out(task.model, trial, np.tile(idle, (2, 1)))
    derived = frozenset(trial.fields_read - WRITABLE_FIELDS)
    model = task.model_for(derived)
    rewards = np.empty((len(functions), len(states)))
    for rows, state in _passes(task, model, derived, states, task.controls(idle)):
        for result, function in zip(rewards, functions, strict=True):
            result[rows] = function(model, state, np.tile(idle, (len(rows), 1)))
    return rewards


def _passes(
    task: Task, model: mujoco.MjModel, derived: Set[str], states: rlx.Array, controls: rlx.Array | None = None
) -> Iterator[tuple[rlx.Array, WorldState]]:
    scratch = Simulator(model, min(_STATES_PER_PASS, len(states) or 1), task.settings.threads)
    fields = {name: scratch.bind(name) for name in WRITABLE_FIELDS | derived}
    stage: Stage = "velocity" if derived <= _KINEMATIC_FIELDS else "acceleration"
    for start in range(0, len(states), _STATES_PER_PASS):
        part = states[start : start + _STATES_PER_PASS]
        rows = np.arange(len(part))
        scratch.reset(rows, task.keyframe)
        write_physics(scratch, part)
        if controls is not None:
            scratch.ctrl[rows] = controls
        if derived:
            scratch.forward(rows, stage)
        yield start + rows, WorldState(fields, rows)
