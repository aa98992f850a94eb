"""A fixed set of transitions: the replay that an earlier run saved."""

from typing import Annotated

import numpy as np

import rlx
from rlx_buffers import table


class DatasetSettings(rlx.Settings):
    """A fixed set of transitions."""

    run: Annotated[str, rlx.Location()]
    """The folder of a run that saved its replay."""
    buffer: str = "replay"
    """The key of that run's `transitions` or `trajectories` buffer."""


class Dataset(rlx.Buffer):
    """Samples uniformly. It takes no steps, so a run with only this buffer is offline."""

    Settings = DatasetSettings
    takes_steps = False

    @classmethod
    def plan(cls, settings: DatasetSettings, env: rlx.EnvSpec, storage: rlx.Storage) -> int:
        return sum(array.nbytes for array in _open(settings, env, storage)["columns"].values())

    def __init__(self, settings: DatasetSettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context) -> None:
        replay = _open(settings, env.spec, storage)
        self._arrays = {key: np.array(array) for key, array in replay["columns"].items()}
        self._rows = np.arange(len(self._arrays["reward"]))
        self._next_rows = None
        if "cursors" in replay:
            self._rows = np.flatnonzero(replay["starts_transition"])
            self._next_rows = (self._rows + len(replay["cursors"])) % replay["capacity"]
        self._rng = np.random.default_rng(context.seed)

    def __len__(self) -> int:
        return len(self._rows)

    def sample(self, rows: int) -> rlx.Batch:
        drawn = self._rng.integers(len(self), size=rows)
        return table.read(self._arrays, self._rows[drawn], None if self._next_rows is None else self._next_rows[drawn])

    def state_dict(self) -> rlx.State:
        return {"rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        self._rng.bit_generator.state = state["rng"]


def _open(settings: DatasetSettings, env: rlx.EnvSpec, storage: rlx.Storage) -> rlx.State:
    """The stored replay, with only the columns that the agent asks for."""
    replay = rlx.load(settings.run).buffer_state(settings.buffer)
    where = f"{settings.run}: the buffer {settings.buffer!r}"
    if "capacity" not in replay or not len(replay["columns"]["reward"]):
        raise rlx.InputError(f"{where} holds no replay")
    stored = replay["columns"]
    wanted = table.columns_of(env, storage, with_next_obs="cursors" not in replay)
    for key, column in wanted.items():
        if key not in stored:
            raise rlx.InputError(f"{where} did not keep {key}, which the agent needs; it has {', '.join(stored)}")
        if stored[key].shape[1:] != column.shape:
            raise rlx.InputError(
                f"{where} has {key} of shape {stored[key].shape[1:]}, and this run needs {column.shape}"
            )
    return replay | {"columns": {key: stored[key] for key in wanted}}
