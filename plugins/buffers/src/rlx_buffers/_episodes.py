"""The buffer of on-policy agents: one rollout of every environment, handed over whole."""

import numpy as np

import rlx
from rlx_buffers import _table


class EpisodesSettings(rlx.Settings):
    """There is nothing to set: the agent says how long a rollout is."""


class Episodes(rlx.Buffer):
    """Holds `Storage.window` consecutive steps of every environment, which may span resets."""

    Settings = EpisodesSettings

    @classmethod
    def plan(cls, settings: EpisodesSettings, env: rlx.EnvSpec, storage: rlx.Storage) -> int:
        row_bytes = _table.row_bytes(_table.columns_of(env, storage, with_next_obs=True))
        # The agent still holds one rollout when room is made for the next.
        return 2 * env.num_envs * storage.window * row_bytes

    def __init__(self, settings: EpisodesSettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context) -> None:
        self._columns = _table.columns_of(env.spec, storage, with_next_obs=True)
        self._capacity, self._shape = storage.window, (storage.window, env.spec.num_envs)
        self._start_rollout()

    def _start_rollout(self) -> None:
        self._filled = 0
        # Time leads, so that a step is one contiguous write.
        self._arrays = {key: np.empty((*self._shape, *each.shape), each.dtype) for key, each in self._columns.items()}

    def add(self, obs: rlx.Obs, decision: rlx.Decision, step: rlx.Step) -> None:
        if self.is_full():
            raise rlx.RunError(f"the agent did not take its rollout of {self._capacity} steps before the next step")
        _table.write(self._arrays, self._filled, obs, decision, step)
        self._filled += 1

    def is_full(self) -> bool:
        return self._filled == self._capacity

    def take(self) -> rlx.Batch:
        """Hands over the steps stored so far, with leading axes (environments, steps), and empties the buffer."""
        arrays = {key: array[: self._filled].swapaxes(0, 1) for key, array in self._arrays.items()}
        self._start_rollout()
        return _table.as_batch(arrays)

    def state_dict(self) -> rlx.State:
        return {key: array[: self._filled] for key, array in self._arrays.items()}

    def load_state_dict(self, state: rlx.State) -> None:
        filled = len(state["reward"])
        for key, array in self._arrays.items():
            if key not in state or state[key].shape != array[:filled].shape:
                raise rlx.InputError(f"the stored rollout does not fit the recipe: its {key} has another shape")
            array[:filled] = state[key]
        self._filled = filled
