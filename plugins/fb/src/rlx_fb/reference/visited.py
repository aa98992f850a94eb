"""The sample of states from which reward prompts are inferred."""

import numpy as np
import torch

import rlx
from rlx.agent_tools import RecentRows


class StrideMeans:
    """Keeps the mean physics state of each stride, since a reward's prompt asks for something lasting.

    Among single states, most that have a given speed only sway through it, and the prompt would ask for much less.
    """

    def __init__(self, env: rlx.EnvSpec, action_repeat: int, kept: RecentRows) -> None:
        assert env.legged
        assert env.control_period
        self._kept = kept
        self._length = max(1, round(1 / (env.legged.stride_rate * env.control_period * action_repeat)))
        self._sums = np.zeros((env.num_envs, env.physics_size), np.float32)
        self._counts = np.zeros(env.num_envs, np.int64)

    def add(self, step: rlx.Step) -> None:
        self._sums += step.info["physics"]
        self._counts += 1
        is_whole = self._counts == self._length
        self._kept.push(torch.from_numpy(self._sums[is_whole] / self._length))
        self._sums[is_whole | step.ended], self._counts[is_whole | step.ended] = 0, 0

    def state_dict(self) -> rlx.State:
        return {"sums": self._sums, "counts": self._counts}

    def load_state_dict(self, state: rlx.State) -> None:
        self._sums, self._counts = state["sums"].copy(), state["counts"].copy()


def half_mirrored(states: rlx.Array, env: rlx.EnvSpec) -> rlx.Array:
    """Mirrors every other state in place, or a habit of veering to one side would enter each reward's prompt."""
    if env.legged and (mirror := env.legged.physics_mirror):
        states[::2] = states[::2, list(mirror.order)] * mirror.signs
    return states
