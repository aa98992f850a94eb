"""A fixed set of transitions: the replay that an earlier run saved, a Minari data set, or ExORL's episodes."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import PositiveInt, model_validator

import rlx
from rlx_buffers import _table
from rlx_buffers._exorl_data import ExorlData, episode_files
from rlx_buffers._minari_data import MinariData
from rlx_protocols import HasRewardTasks


class DatasetSettings(rlx.Settings):
    """A fixed set of transitions."""

    run: Annotated[str, rlx.Location()] | None = None
    """The folder of a run that saved its replay."""
    buffer: str = "replay"
    """The key of that run's `transitions` or `trajectories` buffer."""
    minari_id: str | None = None
    """In place of `run`: a Minari data set that is on this machine, such as `mujoco/hopper/medium-v0`."""
    minari_folder: Annotated[str, rlx.Location()] | None = None
    """In place of `run`: the folder of a Minari data set."""
    exorl_folder: Annotated[str, rlx.Location()] | None = None
    """In place of `run`: a folder of episodes in ExORL's layout, such as `walker/rnd/buffer`, or one above it."""
    exorl_episodes: PositiveInt | None = None
    """Reads at most this many of those episodes, from the first on. Null reads all."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.run, self.minari_id, self.minari_folder, self.exorl_folder))) != 1:
            raise ValueError(
                "give one of `run`, `minari_id`, `minari_folder` and `exorl_folder`, and set the others to null"
            )
        if self.exorl_episodes and not self.exorl_folder:
            raise ValueError("`exorl_episodes` needs `exorl_folder`")
        return self


class Dataset(rlx.Buffer):
    """Samples uniformly. It takes no steps, so a run with only this buffer is offline."""

    Settings = DatasetSettings
    takes_steps = False

    @classmethod
    def plan(cls, settings: DatasetSettings, env: rlx.EnvSpec, storage: rlx.Storage) -> int:
        if not settings.run:
            data = _open_episodes(settings, env, storage)
            return data.rows * _table.row_bytes(data.columns)
        return sum(array.nbytes for array in _open_run(settings.run, settings.buffer, env, storage)["columns"].values())

    @classmethod
    def files_at(cls, path: str) -> Iterable[Path]:
        """Of a run, the manifest of its last checkpoint, which has the replay's checksum."""
        folder = Path(path)
        manifests = [*folder.glob("checkpoints/*-step-*[0-9]/checkpoint.json"), *folder.glob("checkpoint.json")]
        if manifests:
            return [max(manifests)]
        if not any((place / "metadata.json").is_file() for place in (folder, folder / "data")):  # Minari's
            with suppress(rlx.InputError):
                return episode_files(path)
        return super().files_at(path)

    def __init__(self, settings: DatasetSettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context) -> None:
        self._rng = np.random.default_rng(context.seed)
        self._next_rows: rlx.Array | None = None
        if not settings.run:
            self._arrays, self._rows = _as_table(_open_episodes(settings, env.spec, storage), env)
            self._next_rows = self._rows + 1
            return
        replay = _open_run(settings.run, settings.buffer, env.spec, storage)
        self._arrays = {key: np.array(array) for key, array in replay["columns"].items()}
        if "physics" in replay and isinstance(env, HasRewardTasks):
            self._arrays["reward"] = env.rewards([str(env.spec.reward_task)], np.array(replay["physics"]))[0]
        self._rows = np.arange(len(self._arrays["reward"]))
        if "cursors" in replay:
            self._rows = np.flatnonzero(replay["starts_transition"])
            self._next_rows = (self._rows + len(replay["cursors"])) % replay["capacity"]

    def __len__(self) -> int:
        return len(self._rows)

    def sample(self, rows: int) -> rlx.Batch:
        drawn = self._rng.integers(len(self), size=rows)
        return _table.read(self._arrays, self._rows[drawn], None if self._next_rows is None else self._next_rows[drawn])

    def state_dict(self) -> rlx.State:
        return {"rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        self._rng.bit_generator.state = state["rng"]


def _open_episodes(settings: DatasetSettings, env: rlx.EnvSpec, storage: rlx.Storage) -> ExorlData | MinariData:
    if settings.exorl_folder:
        return ExorlData(settings.exorl_folder, settings.exorl_episodes, env, storage)
    return MinariData(str(settings.minari_folder or settings.minari_id), bool(settings.minari_folder), env, storage)


def _as_table(data: ExorlData | MinariData, env: rlx.Env) -> tuple[dict[str, rlx.Array], rlx.Array]:
    """The columns, and the rows at which transitions start. Each ends in the next row, as in `trajectories`."""
    arrays, starts, row = _table.allocate(data.columns, data.rows), np.zeros(data.rows, bool), 0
    for episode in data.episodes(env):
        if (end := row + len(episode["reward"])) >= data.rows:
            raise rlx.InputError(f"{data.name}: it has more steps than its metadata.json says")
        for key, values in episode.items():
            arrays[key][row : row + len(values)] = values
        starts[row:end], row = True, end + 1
    return arrays, np.flatnonzero(starts)


def _open_run(run: str, buffer: str, env: rlx.EnvSpec, storage: rlx.Storage) -> rlx.State:
    """The stored replay, with the columns that the agent asks for, and `physics` if its rewards are another task's."""
    source = rlx.load(run)
    replay = source.buffer_state(buffer)
    where = f"{run}: the buffer {buffer!r}"
    if "capacity" not in replay or not len(replay["columns"]["reward"]):
        raise rlx.InputError(f"{where} holds no replay")
    stored = replay["columns"]
    wanted = _table.columns_of(env, storage, with_next_obs="cursors" not in replay)
    for key, column in wanted.items():
        if key not in stored:
            raise rlx.InputError(f"{where} did not keep {key}, which the agent needs; it has {', '.join(stored)}")
        if stored[key].shape[1:] != column.shape:
            raise rlx.InputError(f"{where} has {key} of shape {stored[key].shape[1:]}; this run needs {column.shape}")
    if env.reward_task and env.reward_task not in source.recipe["env"].values():
        if "info.physics" not in stored:
            raise rlx.InputError(f"{where} has the rewards of another task than {env.reward_task}, and no physics")
        replay["physics"] = stored["info.physics"]
    return replay | {"columns": {key: stored[key] for key in wanted}}
