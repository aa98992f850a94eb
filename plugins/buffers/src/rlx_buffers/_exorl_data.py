"""A folder of episodes in the layout of ExORL (Yarats et al., 2022), as a table of transitions."""

import math
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

import rlx
from rlx_buffers import _table
from rlx_protocols import HasPhysics, HasRewardTasks

_ARRAYS = {"action": "action", "reward": "reward", "terminated": "discount", "info.physics": "physics"}
"""The array of a file from which each column is made, besides the observation."""
# What zipfile raises, and NumPy as it parses a header.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, SyntaxError, tokenize.TokenError)


class ExorlData:
    """Opening checks every file's headers against the env."""

    def __init__(self, folder: str, most: int | None, env: rlx.EnvSpec, storage: rlx.Storage) -> None:
        self.name, self.columns = folder, _table.columns_of(env, storage, with_next_obs=False)
        group = next(iter(env.groups)) if len(env.groups) == 1 else "state"
        known = {f"obs.{group}": "observation", **_ARRAYS}
        lacking = [key for key in self.columns if key not in (*known, "truncated")]
        self._derived = [key for key in lacking if key.startswith("obs.") and env.physics_size]
        """The columns that the env computes from the files' physics."""
        if lacking := [key for key in lacking if key not in self._derived]:
            raise rlx.InputError(f"{folder}: ExORL's files have no {lacking[0]}, which the agent needs")
        # The files' own reward is that of the task for which they were collected.
        self._task = env.reward_task
        self._derived += ["reward"] if self._task else []
        self._names = {key: name for key, name in known.items() if key in self.columns and key not in self._derived}
        self._shapes = {name: self.columns[key].shape for key, name in self._names.items()}
        if self._derived:
            self._shapes["physics"] = (env.physics_size,)
        self._lengths = {file: self._checked_length(file) for file in episode_files(folder)[:most]}
        self.rows = sum(self._lengths.values())

    def episodes(self, env: rlx.Env) -> Iterator[dict[str, rlx.Array]]:
        """The columns of each. Observations have one row more than the others."""
        for file, length in self._lengths.items():
            with _opened(file) as archive:
                # Row t belongs to the step that led to observation t, and so to the transition from row t - 1.
                found = {key: _finite_rows(archive, name, name != "observation") for key, name in self._names.items()}
                if self._derived:
                    found |= self._observed(env, _finite_rows(archive, "physics", 0).reshape(length, -1))
            found["action"], found["terminated"] = found["action"].clip(-1, 1), found["terminated"].ravel() == 0
            found["truncated"] = (np.arange(1, length) == length - 1) & ~found["terminated"]
            yield {key: values.reshape(-1, *self.columns[key].shape) for key, values in found.items()}

    def _observed(self, env: rlx.Env, physics: rlx.Array) -> dict[str, rlx.Array]:
        obs = env.observe_physics(physics) if isinstance(env, HasPhysics) else {}
        found = {f"obs.{name}": values for name, values in obs.items()}
        if self._task and isinstance(env, HasRewardTasks):
            found["reward"] = env.rewards([self._task], physics[1:])[0]
        if lacking := [key for key in self._derived if key not in found]:
            raise rlx.InputError(f"it has no {lacking[0]}, and the env cannot compute that from its physics")
        return {key: found[key] for key in self._derived}

    def _checked_length(self, file: Path) -> int:
        advice = f"; {self._derived[0]} is made from it" if self._derived else "; agent.state_sample=0 does without it"
        with _opened(file) as archive:
            shapes = {name: _shape(archive, name, advice if name == "physics" else "") for name in self._shapes}
            length = math.prod(next(iter(shapes.values()))[:1])
            for name, shape in shapes.items():
                wanted = (length, *self._shapes[name])
                if shape not in (wanted, (*wanted, 1)):
                    raise rlx.InputError(f"its {name} has shape {shape}, and this run needs {wanted}")
            if length < 2:
                raise rlx.InputError("it has no steps")
        return length


def episode_files(source: str) -> list[Path]:
    """Those of the only folder `buffer` up to three levels down, or else those in `source`, in order of number."""
    folder = Path(source)
    try:
        if not folder.is_dir():
            raise rlx.InputError(f"{source}: {'is not a folder' if folder.exists() else 'there is no such folder'}")
        below = sorted(each for depth in range(3) for each in folder.glob("*/" * depth + "buffer") if each.is_dir())
        buffers = {each: files for each in below if (files := _archives_in(each))}
        if len(buffers) > 1:
            names = ", ".join(each.relative_to(folder).as_posix() for each in list(buffers)[:4])
            raise rlx.InputError(f"{source}: holds {len(buffers)} data sets, such as {names}; give one of them")
        files = buffers.popitem()[1] if buffers else _archives_in(folder)
    except OSError as error:
        raise rlx.InputError(f"{error.filename}: cannot be opened: {error.strerror}") from None
    if not files:
        raise rlx.InputError(f"{source}: has no .npz files, nor a folder `buffer` with any")
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name), file.name))


def _archives_in(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if file.suffix.lower() == ".npz" and not file.name.startswith(".")]


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except rlx.InputError as error:
        raise rlx.InputError(f"{file}: {error}") from None
    except OSError as error:
        raise rlx.InputError(f"{file}: cannot be read: {error.strerror or error}") from None
    except _DAMAGE:
        raise rlx.InputError(f"{file}: is damaged, cut off or not an NPZ file") from None


def _shape(archive: zipfile.ZipFile, name: str, advice: str) -> tuple[int, ...]:
    if f"{name}.npy" not in archive.namelist():
        raise rlx.InputError(f"it has no array {name!r}{advice}")
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.kind not in "biuf":
            found = "pickled objects, which are never loaded" if dtype.hasobject else dtype
            raise rlx.InputError(f"its {name} must be numbers, not {found}")
        if stream.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
            raise rlx.InputError(f"is damaged: its {name} does not have the size that its header states")
    return shape


def _finite_rows(archive: zipfile.ZipFile, name: str, first: int) -> rlx.Array:
    with archive.open(f"{name}.npy") as stream, np.errstate(over="ignore"):
        values = npy.read_array(stream, allow_pickle=False)[first:].astype(np.float32)
    if not np.isfinite(values).all():
        raise rlx.InputError(f"row {first + np.argwhere(~np.isfinite(values))[0, 0]} of its {name} is not finite")
    return values
