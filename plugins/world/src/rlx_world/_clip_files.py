"""Finds and reads files of joint positions. Nothing in them is unpickled."""

import glob
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import rlx
from rlx_world._clip_tables import Unreadable, columns_named, read_table

_SUFFIXES = (".csv", ".tsv", ".txt", ".npz", ".npy")
_PAPERWORK = ("readme", "licen", "notice")
_MOST_BYTES = 2**30
_RATE_KEYS = ("fps", "rate", "frequency", "dt")


@dataclass(frozen=True)
class Recording:
    qpos: rlx.Array
    times: rlx.Array | None
    """Of each frame, in seconds, if the file says."""
    lines: Sequence[int] = ()

    def place(self, frame: int) -> str:
        return f"line {self.lines[frame]}" if self.lines else f"frame {frame}"


def find_clips(source: str) -> dict[str, Path]:
    """The files at a path or glob, each by its path without the suffix, from the folder that they share."""
    path = Path(os.path.expanduser(source))
    if not source.strip():
        raise rlx.InputError("the path of the demonstrations is empty; give a file, a folder or a glob")
    if os.path.isfile(path):
        return {path.stem: path}
    if os.path.isdir(path):
        folder, pattern = path, "**"
    else:
        # Folders that exist are taken as they are spelt, even with brackets in their names.
        folder = next((parent for parent in path.parents if os.path.isdir(parent)), Path())
        pattern = str(path.relative_to(folder))
    found = sorted(folder / match for match in glob.iglob(pattern, root_dir=folder, recursive=True))
    files = [file for file in found if file.suffix.lower() in _SUFFIXES and not _is_clutter(file)]
    if not files:
        there = found or os.path.isdir(path)
        cause = f"there are no {', '.join(_SUFFIXES)} files there" if there else "there is no such file or folder"
        raise rlx.InputError(f"{source}: {cause}")
    root = os.path.commonpath([file.parent for file in files])
    clips: dict[str, Path] = {}
    for file in files:
        name = file.relative_to(root).with_suffix("").as_posix()
        if clips.setdefault(name, file) != file:
            raise rlx.InputError(f"{clips[name]} and {file} would both be the clip {name!r}; rename or remove one")
    return clips


def read_recording(file: Path, names: Sequence[str]) -> Recording:
    """`names` are those of the columns of `qpos`."""
    try:
        if not file.is_file():
            raise Unreadable("is not a file")
        if file.stat().st_size > _MOST_BYTES:
            raise Unreadable("is larger than 1 GiB, the limit")
        with file.open("rb") as stream:
            start = stream.read(6)
        if start.startswith((b"PK\x03\x04", b"\x93NUMPY")):
            return _from_arrays(_load_arrays(file), names)
        if start.startswith(b"\x80"):
            raise Unreadable("is a pickle, which could run code; save it as numpy.savez(file, qpos=..., fps=...)")
        return Recording(*read_table(file.read_bytes(), names))
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror or error}") from None


def _is_clutter(file: Path) -> bool:
    return file.name.lower().startswith((*_PAPERWORK, "~$", ".")) or os.path.isdir(file)


def _load_arrays(file: Path) -> dict[str, rlx.Array]:
    try:
        if not zipfile.is_zipfile(file):
            # Mapping checks the header's shape against the file's size before anything is allocated.
            return {"qpos": np.array(np.lib.format.open_memmap(file, "r"))}
        with np.load(file, allow_pickle=False) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > _MOST_BYTES:
                raise Unreadable("unpacks to more than 1 GiB, the limit")
            if "qpos" not in archive:
                raise Unreadable(f"has no array `qpos`; it has {', '.join(archive.files[:8]) or 'none'}")
            wanted = ("qpos", "time", "joint_names", *_RATE_KEYS)
            return {key: np.asarray(archive[key]) for key in wanted if key in archive}
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower():
            raise Unreadable("holds Python objects, which could run code; save plain arrays") from None
        raise Unreadable("is a damaged or incomplete NumPy file") from None


def _from_arrays(arrays: dict[str, rlx.Array], names: Sequence[str]) -> Recording:
    labels = arrays.pop("joint_names", None)
    for key, values in arrays.items():
        if values.dtype.kind not in "iuf":
            raise Unreadable(f"`{key}` must be real numbers, not {values.dtype}")
    qpos = arrays["qpos"].astype(np.float64)
    if qpos.ndim == 1 and len(names) == 1:
        qpos = qpos[:, None]
    if labels is not None and qpos.ndim == 2:
        if labels.shape != qpos.shape[1:] or labels.dtype.kind not in "US":
            raise Unreadable(f"`joint_names` must be text that names each of the {qpos.shape[1]} columns of `qpos`")
        columns, factors = columns_named(
            list(np.char.decode(labels, "latin-1") if labels.dtype.kind == "S" else labels), names
        )
        qpos = qpos[:, columns] * factors
    if qpos.ndim != 2 or qpos.shape[1] != len(names):
        raise Unreadable(f"`qpos` must have shape (frames, {len(names)}) for this model, not {qpos.shape}")
    if "time" in arrays:
        if arrays["time"].size != len(qpos):
            raise Unreadable(f"`time` has {arrays['time'].size} numbers, but `qpos` has {len(qpos)} frames")
        return Recording(qpos, arrays["time"].astype(np.float64).ravel())
    for key in _RATE_KEYS:
        if key in arrays:
            if arrays[key].size != 1 or not 0 < (rate := float(arrays[key].item())) < np.inf:
                raise Unreadable(f"`{key}` must be one number above 0")
            return Recording(qpos, np.arange(len(qpos)) * (rate if key == "dt" else 1 / rate))
    return Recording(qpos, None)
