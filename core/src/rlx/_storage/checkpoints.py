"""A run's checkpoints: folders that appear whole, with a safetensors file and a checksum for each `State`.

A state's arrays are the file's tensors, and the rest is JSON in its metadata. A replay can be most of the machine's
memory and the library would copy it, so arrays are written in pieces, and read back as views of the mapped file.
"""

import json
import math
import mmap
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from rlx._errors import InputError, RunError, cause, notify
from rlx._kinds.component import Array, Group, State, on_first_rank, together
from rlx._storage.files import rename, replace_json, sync_folder, write_pieces, writing
from rlx._storage.migrations import FORMAT, migrate_state, require_known

MANIFEST = "checkpoint.json"


@dataclass(frozen=True)
class Checkpoint:
    """One folder of states."""

    folder: Path

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """Without files if it is missing or unreadable."""
        with suppress(OSError, json.JSONDecodeError, UnicodeError, KeyError, TypeError):
            manifest = json.loads((self.folder / MANIFEST).read_bytes())
            require_known(manifest["format"], self.folder)
            if isinstance(manifest["files"], dict) and manifest["ranks"] > 0:
                return manifest
        return {"files": {}}

    def has(self, part: str, rank: int = 0) -> bool:
        return _file_name(part, rank) in self.manifest["files"]

    def fault(self, part: str | None = None) -> str | None:
        """What is wrong, unless the file of this part, by default every file, is as it was written."""
        for name, written in self.manifest["files"].items():
            path = self.folder / Path(name).name
            if (part is None or name == _file_name(part)) and not (path.is_file() and fingerprint(path) == written):
                return f"{self.folder} is damaged: {name} is missing or does not match its checksum"
        return None if self.manifest["files"] else f"{self.folder} is damaged: its {MANIFEST} is missing or unreadable"

    def read(self, part: str, rank: int = 0) -> State:
        """In today's format."""
        return migrate_state(part, self.read_stored(part, rank), self.manifest["format"])

    def read_stored(self, part: str, rank: int = 0) -> State:
        path = self.folder / _file_name(part, rank)
        try:
            return read_state(path)
        except (OSError, ValueError, KeyError, TypeError, RecursionError, safetensors.SafetensorError) as error:
            raise InputError(f"{path} cannot be read: {cause(error)}") from None

    def set_aside(self, reason: str) -> None:
        """Renames it, so that it is neither resumed from nor pruned."""
        with writing(self.folder):
            rename(self.folder, self.folder.with_suffix(f".{reason}"))


@dataclass(frozen=True)
class Checkpoints:
    """The folder `checkpoints` of a run. A series is `step`, to resume from, or `best`, with weights alone."""

    folder: Path

    def series(self, series: str = "step") -> list[Checkpoint]:
        """Newest first."""
        paths = [path for path in self.folder.glob("*") if re.fullmatch(rf"\d+-{re.escape(series)}-\d+", path.name)]
        return [Checkpoint(path) for path in sorted(paths, key=serial, reverse=True)]

    def save(
        self, series: str, step: int, parts: Mapping[str, Callable[[], State]], facts: Mapping[str, Any], group: Group
    ) -> None:
        """Every rank writes its parts; then one rename makes them a checkpoint."""
        partial = self.folder / ".partial"

        def write() -> dict[str, Any]:
            states = {_file_name(part, group.rank): state for part, state in parts.items()}
            with writing(self.folder):
                partial.mkdir(parents=True, exist_ok=True)
                return {name: write_state(partial / name, state()) for name, state in states.items()}

        def commit(files: dict[str, Any]) -> None:
            # Those that were set aside count too, so that no name is used twice.
            name = f"{1 + max(map(serial, self.folder.iterdir())):05}-{series}-{step}"
            manifest = {"format": FORMAT, "name": name, "ranks": group.size, **facts, "files": files}
            replace_json(partial / MANIFEST, manifest)
            self.finish_saving()

        try:
            on_first_rank(group, lambda: shutil.rmtree(partial, ignore_errors=True))
            files = {name: written for shard in together(group, write) for name, written in shard.items()}
            on_first_rank(group, lambda: commit(files))
        finally:
            if group.rank == 0 and not (partial / MANIFEST).exists():
                shutil.rmtree(partial, ignore_errors=True)

    def finish_saving(self) -> None:
        """Renames a checkpoint whose files are all written. A resume does this if the run could not."""
        partial = self.folder / ".partial"
        if name := Checkpoint(partial).manifest.get("name"):
            with writing(self.folder):
                sync_folder(partial)
                rename(partial, self.folder / Path(name).name)
                sync_folder(self.folder)

    def remove(self, checkpoints: Iterable[Checkpoint]) -> None:
        """Deletes only their own files. What a user saved beside those stays, in a folder `NAME.pruned`."""
        for checkpoint in checkpoints:
            try:
                checkpoint.set_aside("pruned")  # First, so that a kill never leaves half a checkpoint under its name.
            except RunError as error:
                notify(f"{error}, so it stays for now")
        for folder in self.folder.glob("*.pruned"):
            with suppress(OSError, InputError):
                for name in (*Checkpoint(folder).manifest["files"], MANIFEST):
                    (folder / Path(name).name).unlink(missing_ok=True)
                folder.rmdir()


def serial(path: Path) -> int:
    """The number with which a checkpoint's name begins, or 0."""
    return int(match[1]) if (match := re.match(r"(\d+)-(step|best)-", path.name)) else 0


def _file_name(part: str, rank: int = 0) -> str:
    return f"{part}.rank{rank}.safetensors" if rank else f"{part}.safetensors"


_NUMBERS = "F16 F32 F64 C64 I8 I16 I32 I64 U8 U16 U32 U64"
_DTYPES = {"BOOL": np.dtype(bool), **{x: np.dtype(f"<{x[0].lower()}{int(x[1:]) // 8}") for x in _NUMBERS.split()}}
_CODES = {dtype.name: code for code, dtype in _DTYPES.items()}
_TAGS = ("$array", "$float", "$dict")


def write_state(path: Path, state: State) -> dict[str, int]:
    """Returns the file's `fingerprint`."""
    arrays: dict[str, Array] = {}
    structure = json.dumps(_encode(state, path.stem, arrays))
    widest_first = dict(sorted(arrays.items(), key=lambda item: -item[1].itemsize))  # So every array is aligned.
    return write_pieces(path, _safetensors_pieces(widest_first, {"state": structure}))


def _safetensors_pieces(arrays: dict[str, Array], metadata: dict[str, str]) -> Iterator[bytes]:
    header: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name, array in arrays.items():
        start, end = end, end + array.nbytes
        header[name] = {"dtype": _CODES[array.dtype.name], "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    yield len(text).to_bytes(8, "little") + text
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    for array in arrays.values():
        pieces: Any = np.nditer(array, flags, op_dtypes=[array.dtype.newbyteorder("<")], order="C", buffersize=1 << 18)
        yield from (piece.tobytes() for piece in pieces)


def fingerprint(path: Path) -> dict[str, int]:
    """A file's size and checksum."""
    size = checksum = 0
    with path.open("rb") as file:
        while piece := file.read(4 << 20):
            size, checksum = size + len(piece), zlib.crc32(piece, checksum)
    return {"bytes": size, "crc32": checksum}


def read_state(path: Path) -> State:
    """The arrays are read-only views of the file."""
    # Opening it checks that the header is sound and covers the file exactly.
    with safetensors.safe_open(path, "numpy") as checked:
        structure = json.loads(checked.metadata()["state"])
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start = 8 + int.from_bytes(mapped[:8], "little")
    header = json.loads(mapped[8:start])
    arrays = {
        name: np.ndarray(entry["shape"], _DTYPES[entry["dtype"]], mapped, start + entry["data_offsets"][0])
        for name, entry in header.items()
        if name != "__metadata__"
    }
    return _decode(structure, arrays)


def _encode(value: Any, place: str, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and value.dtype.name in _CODES:
        while place in arrays:
            place += "'"
        arrays[place] = value
        return {"$array": place}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        encoded = {key: _encode(item, f"{place}/{key}", arrays) for key, item in value.items()}
        return {"$dict": encoded} if any(tag in encoded for tag in _TAGS) else encoded
    if isinstance(value, list | tuple):
        return [_encode(item, f"{place}/{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    found = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else f"this {type(value).__name__}"
    raise RunError(f"cannot save {place}: a state holds str-keyed dicts, lists, numbers, text and arrays, not {found}")


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return arrays[value["$array"]]
    if "$float" in value:
        return float(value["$float"])
    return {key: _decode(item, arrays) for key, item in value.get("$dict", value).items()}
