"""A ring of whole transitions."""

import numpy as np

import rlx
from rlx_buffers import table
from rlx_buffers._placement import allocate, check_placement
from rlx_buffers.replay import ReplaySettings, check_capacity, check_same_size


class Transitions(rlx.Buffer):
    """Stores both observations of every transition."""

    Settings = ReplaySettings

    @classmethod
    def plan(cls, settings: ReplaySettings, env: rlx.EnvSpec, storage: rlx.Storage) -> int:
        check_placement(settings, storage)
        check_capacity(settings.capacity, env.num_envs, env)
        return settings.capacity * table.row_bytes(table.columns_of(env, storage, with_next_obs=True))

    def __init__(self, settings: ReplaySettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context) -> None:
        self._capacity = settings.capacity
        columns = table.columns_of(env.spec, storage, with_next_obs=True)
        self._arrays = allocate(settings, columns, settings.capacity, context)
        self._added = 0
        self._rng = np.random.default_rng(context.seed)

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, obs: rlx.Obs, decision: rlx.Decision, step: rlx.Step) -> None:
        rows = (self._added + np.arange(len(step.reward))) % self._capacity
        table.write(self._arrays, rows, obs, decision, step)
        self._added += len(rows)

    def sample(self, rows: int) -> rlx.Batch:
        if not len(self):
            raise rlx.RunError("the replay buffer was sampled while it was empty")
        return table.read(self._arrays, self._rng.integers(len(self), size=rows))

    def state_dict(self) -> rlx.State:
        return {
            "columns": {key: array[: len(self)] for key, array in self._arrays.items()},
            "capacity": self._capacity,
            "added": self._added,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: rlx.State) -> None:
        check_same_size(state["capacity"], self._capacity)
        table.restore(self._arrays, state["columns"])
        self._added = state["added"]
        self._rng.bit_generator.state = state["rng"]
