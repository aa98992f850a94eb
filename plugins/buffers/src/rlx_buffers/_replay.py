"""The two replay rings."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

import rlx
from rlx_buffers import _table


class ReplaySettings(_table.PlacedSettings):
    """A replay buffer."""

    capacity: PositiveInt = 5_000_000
    """Transitions kept in each process. The oldest are overwritten."""


class _Replay(rlx.Buffer):
    Settings = ReplaySettings
    _has_next_obs: ClassVar[bool]

    @classmethod
    def plan(cls, settings: ReplaySettings, env: rlx.EnvSpec, storage: rlx.Storage) -> int:
        _table.check_placement(settings, storage)
        if settings.capacity < (least := env.num_envs * (1 if cls._has_next_obs else 2)):
            raise rlx.InputError(
                f"capacity is {settings.capacity}, but {env.num_envs} environments need at least {least}"
            )
        row_bytes = _table.row_bytes(_table.columns_of(env, storage, cls._has_next_obs))
        return settings.capacity * (row_bytes + (not cls._has_next_obs))

    def __init__(self, settings: ReplaySettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context) -> None:
        self._capacity = settings.capacity - (0 if self._has_next_obs else settings.capacity % env.spec.num_envs)
        columns = _table.columns_of(env.spec, storage, self._has_next_obs)
        self._arrays = _table.allocate(columns, self._capacity, _table.gpu_of(settings, context))
        self._rows_used = 0
        self._rng = np.random.default_rng(context.seed)

    def _draw(self, rows: int) -> rlx.Array:
        if not self._rows_used:
            raise rlx.RunError("the replay buffer was sampled while it was empty")
        return self._rng.integers(self._rows_used, size=rows)

    def state_dict(self) -> rlx.State:
        columns = {key: array[: self._rows_used] for key, array in self._arrays.items()}
        return {"columns": columns, "capacity": self._capacity, "rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        if state["capacity"] != self._capacity:
            raise rlx.InputError(
                f"the stored replay has room for {state['capacity']} rows, not {self._capacity}; "
                "its capacity cannot change"
            )
        if missing := sorted(self._arrays.keys() - state["columns"].keys()):
            raise rlx.InputError(f"the stored replay lacks {', '.join(missing)}, which the agent now asks for")
        self._rows_used = len(state["columns"]["reward"])
        for key, array in self._arrays.items():
            array[: self._rows_used] = state["columns"][key]
        self._rng.bit_generator.state = state["rng"]


class Transitions(_Replay):
    """A ring that stores both observations of every transition."""

    _has_next_obs = True
    _added = 0

    def __len__(self) -> int:
        return self._rows_used

    def add(self, obs: rlx.Obs, decision: rlx.Decision, step: rlx.Step) -> None:
        _table.write(self._arrays, (self._added + np.arange(len(step.reward))) % self._capacity, obs, decision, step)
        self._added += len(step.reward)
        self._rows_used = min(self._added, self._capacity)

    def sample(self, rows: int) -> rlx.Batch:
        return _table.read(self._arrays, self._draw(rows))

    def state_dict(self) -> rlx.State:
        return super().state_dict() | {"added": self._added}

    def load_state_dict(self, state: rlx.State) -> None:
        super().load_state_dict(state)
        self._added = state["added"]


class Trajectories(_Replay):
    """One ring per environment, interleaved: row r + N follows row r, and holds its next observation.

    An episode's final observation gets a row of its own, which starts no transition. So every transition is kept
    with its true successor, and none spans a reset or the write cursor.
    """

    _has_next_obs = False

    def __init__(self, settings: ReplaySettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context) -> None:
        super().__init__(settings, env, storage, context)
        self._groups, self._cursors = storage.groups, np.arange(env.spec.num_envs)
        self._starts_transition = np.zeros(self._capacity, bool)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._starts_transition[: self._rows_used]))

    def add(self, obs: rlx.Obs, decision: rlx.Decision, step: rlx.Step) -> None:
        rows, next_rows = self._cursors, self._after(self._cursors)
        _table.write(self._arrays, rows, obs, decision, step)
        for name in self._groups:
            self._arrays[f"obs.{name}"][next_rows] = step.next_obs[name]
        self._starts_transition[rows], self._starts_transition[next_rows] = True, False
        self._cursors = np.where(step.ended, self._after(next_rows), next_rows)
        self._rows_used = max(self._rows_used, int(next_rows.max()) + 1, int(rows.max()) + 1)

    def sample(self, rows: int) -> rlx.Batch:
        return _table.read(self._arrays, *self.sample_sequences(rows, 1))

    def sample_sequences(self, rows: int, steps: int) -> rlx.Array:
        drawn = self._draw(rows)
        # Drawing again keeps the choice uniform over transitions, whatever the length of their episodes.
        while len(again := np.flatnonzero(~self._starts_transition[drawn])):
            drawn[again] = self._draw(len(again))
        indices = [drawn]
        for _ in range(steps):
            indices.append(np.where(self._starts_transition[indices[-1]], self._after(indices[-1]), indices[-1]))
        return np.stack(indices)

    def read(self, column: str, indices: rlx.Array) -> rlx.Array:
        return self._arrays[column].take(indices, axis=0)

    def _after(self, rows: rlx.Array) -> rlx.Array:
        return (rows + len(self._cursors)) % self._capacity

    def state_dict(self) -> rlx.State:
        own = {"starts_transition": self._starts_transition[: self._rows_used], "cursors": self._cursors}
        return super().state_dict() | own

    def load_state_dict(self, state: rlx.State) -> None:
        super().load_state_dict(state)
        self._starts_transition[:] = False
        self._starts_transition[: self._rows_used] = state["starts_transition"]
        self._cursors = state["cursors"].copy()
