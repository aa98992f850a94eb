"""A replay ring in which a transition's next observation is the next row."""

import numpy as np

import rlx
from rlx_buffers import table
from rlx_buffers._placement import allocate, check_placement
from rlx_buffers.replay import ReplaySettings, check_capacity, check_same_size


class Trajectories(rlx.Buffer):
    """One ring per environment, interleaved: row r + N follows row r.

    An episode's final observation gets a row of its own, which starts no transition. So every transition is kept
    with its true successor, and none spans a reset or the write cursor.
    """

    Settings = ReplaySettings

    @classmethod
    def plan(cls, settings: ReplaySettings, env: rlx.EnvSpec, storage: rlx.Storage) -> int:
        check_placement(settings, storage)
        check_capacity(settings.capacity, 2 * env.num_envs, env)
        return settings.capacity * (table.row_bytes(table.columns_of(env, storage, with_next_obs=False)) + 1)

    def __init__(self, settings: ReplaySettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context) -> None:
        self._stride = env.spec.num_envs
        self._capacity = settings.capacity - settings.capacity % self._stride
        self._groups = storage.groups
        columns = table.columns_of(env.spec, storage, with_next_obs=False)
        self._arrays = allocate(settings, columns, self._capacity, context)
        self._starts_transition = np.zeros(self._capacity, bool)
        self._cursors = np.arange(self._stride)
        self._rows_used = 0
        self._rng = np.random.default_rng(context.seed)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._starts_transition[: self._rows_used]))

    def add(self, obs: rlx.Obs, decision: rlx.Decision, step: rlx.Step) -> None:
        rows = self._cursors
        next_rows = self._after(rows)
        table.write(self._arrays, rows, obs, decision, step)
        for name in self._groups:
            self._arrays[f"obs.{name}"][next_rows] = step.next_obs[name]
        self._starts_transition[rows] = True
        self._starts_transition[next_rows] = False
        self._cursors = np.where(step.ended, self._after(next_rows), next_rows)
        self._rows_used = max(self._rows_used, int(next_rows.max()) + 1, int(rows.max()) + 1)

    def sample(self, rows: int) -> rlx.Batch:
        drawn = self._draw(rows)
        return table.read(self._arrays, drawn, self._after(drawn))

    def sample_sequences(self, rows: int, steps: int) -> rlx.Array:
        indices = [self._draw(rows)]
        for _ in range(steps):
            indices.append(np.where(self._starts_transition[indices[-1]], self._after(indices[-1]), indices[-1]))
        return np.stack(indices)

    def read(self, column: str, indices: rlx.Array) -> rlx.Array:
        return self._arrays[column].take(indices, axis=0)

    def _draw(self, rows: int) -> rlx.Array:
        if not self._rows_used:
            raise rlx.RunError("the replay buffer was sampled while it was empty")
        drawn = self._rng.integers(self._rows_used, size=rows)
        # Drawing again keeps the choice uniform over transitions, whatever the length of their episodes.
        while len(again := np.flatnonzero(~self._starts_transition[drawn])):
            drawn[again] = self._rng.integers(self._rows_used, size=len(again))
        return drawn

    def _after(self, rows: rlx.Array) -> rlx.Array:
        return (rows + self._stride) % self._capacity

    def state_dict(self) -> rlx.State:
        return {
            "columns": {key: array[: self._rows_used] for key, array in self._arrays.items()},
            "capacity": self._capacity,
            "starts_transition": self._starts_transition[: self._rows_used],
            "cursors": self._cursors,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: rlx.State) -> None:
        check_same_size(state["capacity"], self._capacity)
        table.restore(self._arrays, state["columns"])
        self._rows_used = len(state["starts_transition"])
        self._starts_transition[: self._rows_used] = state["starts_transition"]
        self._starts_transition[self._rows_used :] = False
        self._cursors = state["cursors"].copy()
        self._rng.bit_generator.state = state["rng"]
