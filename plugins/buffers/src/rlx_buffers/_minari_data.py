"""A Minari data set on the local disk, as a table of transitions."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

import rlx
from rlx_buffers import _table

_INSTALL = "Minari is missing; run `pip install 'minari[arrow,hdf5]' pillow`"
_STEP_FIELDS = {"reward": "rewards", "terminated": "terminations", "truncated": "truncations"}


class MinariData:
    """Opening checks the first episode against the env."""

    def __init__(self, name: str, is_folder: bool, env: rlx.EnvSpec, storage: rlx.Storage) -> None:
        self.name = name
        self._only_group = next(iter(env.groups)) if len(env.groups) == 1 else None
        self.columns = _table.columns_of(env, storage, with_next_obs=False)
        with self._reading():
            self._dataset = _open(name, is_folder)
            if not self._dataset.total_steps:
                raise rlx.InputError("it has no steps")
            self.rows: int = self._dataset.total_steps + self._dataset.total_episodes
            self._columns_of(self._dataset[0])

    def episodes(self, env: rlx.Env) -> Iterator[dict[str, rlx.Array]]:
        """The columns of each. Observations have one row more than the others."""
        with self._reading():
            yield from map(self._columns_of, self._dataset.iterate_episodes())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except rlx.InputError as error:
            raise rlx.InputError(f"{self.name}: {error}") from None
        except ImportError:
            raise rlx.InputError(_INSTALL) from None
        # Minari checks its files by assertions, and passes on the errors of the library for their format.
        except (AssertionError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise rlx.InputError(f"{self.name} cannot be read as Minari data: {error!r}") from None

    def _columns_of(self, episode: Any) -> dict[str, rlx.Array]:
        steps = len(episode.rewards)
        observations = episode.observations
        if not isinstance(observations, Mapping):
            observations = {self._only_group or "state": observations}
        found = {
            **dict(_leaves("obs", observations)),
            **{key: getattr(episode, field) for key, field in _STEP_FIELDS.items()},
            # Minari's collector stores the info of the reset too.
            **{key: values[-steps:] for key, values in _leaves("info", episode.infos or {}) if key in self.columns},
            "action": _in_unit_range(episode.actions, self._dataset.action_space),
        }
        columns = {}
        for key, column in self.columns.items():
            if key not in found:
                advice = "; agent.state_sample=0 does without it" if key == "info.physics" else ""
                raise rlx.InputError(f"it lacks {key}, which the agent needs{advice}. It has {', '.join(found)}")
            values, shape = np.asarray(found[key], column.dtype), (steps + key.startswith("obs."), *column.shape)
            # Envs flatten what Gymnasium gives as a matrix.
            if values.shape[:1] != shape[:1] or values.size != np.prod(shape):
                raise rlx.InputError(f"episode {episode.id} has {key} of shape {values.shape}; this run needs {shape}")
            if not np.isfinite(values).all():
                raise rlx.InputError(f"episode {episode.id} has values of {key} that are not finite")
            columns[key] = values.reshape(shape)
        return columns


def _open(name: str, is_folder: bool) -> Any:
    import minari
    from minari.dataset.minari_storage import MinariStorage
    from minari.storage import get_dataset_path

    folder = Path(name) if is_folder else get_dataset_path(name)
    data = next((path for path in (folder / "data", folder) if os.path.isfile(path / "metadata.json")), None)
    if data is None:
        advice = f"it is not in {get_dataset_path()}; `minari download` fetches one, and minari_folder takes a path"
        raise rlx.InputError("there is no such folder with a data/metadata.json" if is_folder else advice)
    # Without them Minari would build the data's env, and so import whatever code the file names.
    if not {"observation_space", "action_space"} <= set(MinariStorage.read_raw_metadata(data)):
        raise rlx.InputError("its metadata.json does not state the observation and action spaces")
    return minari.MinariDataset(data)


def _leaves(name: str, values: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(values, Mapping):
        for key, inner in values.items():
            yield from _leaves(f"{name}.{key}", inner)
    else:
        yield name, values


def _in_unit_range(actions: rlx.Array, space: spaces.Space[Any]) -> rlx.Array:
    """Agents act in [-1, 1], which envs map onto their bounds."""
    # Some envs write the largest float where they mean no bound.
    if not isinstance(space, spaces.Box) or np.abs([space.low, space.high]).max() >= np.finfo(np.float32).max:
        raise rlx.InputError(f"its actions are in {space}, and rlx needs a Box with bounds")
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    return np.clip((2 * actions - high - low) / np.where(high > low, high - low, 1), -1, 1)
