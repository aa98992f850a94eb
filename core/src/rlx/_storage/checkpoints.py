"""A run's checkpoints: folders that appear whole, with a checksum for every file."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from rlx._distributed import on_first_rank, together
from rlx._errors import InputError, RunError
from rlx._kinds.component import State
from rlx._kinds.group import Group
from rlx._messages import cause, notify
from rlx._storage.files import rename, replace_json, sync_folder, writing
from rlx._storage.migrations import FORMAT, migrate_state, require_known
from rlx._storage.states import fingerprint, read_state, write_state

MANIFEST = "checkpoint.json"

_NAME = re.compile(r"(\d+)-(step|best)-\d+")


class DamagedError(InputError):
    """A checkpoint that is not as it was written."""


class Checkpoint:
    """One folder of states."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._verified: set[str] = set()

    @cached_property
    def manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads((self.folder / MANIFEST).read_bytes())
            is_sound = manifest["format"] > FORMAT or (isinstance(manifest["files"], dict) and manifest["ranks"] > 0)
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            is_sound = False
        if not is_sound:
            raise DamagedError(f"{self.folder} is damaged: its {MANIFEST} is missing or unreadable")
        require_known(manifest["format"], self.folder)
        return manifest

    def has(self, part: str, rank: int = 0) -> bool:
        return _file_name(part, rank) in self.manifest["files"]

    def verify(self, parts: Iterable[str] | None = None) -> None:
        """Raises `DamagedError` unless the files of these parts, by default all files, are as they were written."""
        names = self.manifest["files"] if parts is None else [_file_name(part, 0) for part in parts if self.has(part)]
        for name in names:
            self._verify_file(name)

    def read(self, part: str, rank: int = 0) -> State:
        """In today's format."""
        return migrate_state(part, self.read_stored(part, rank), self.manifest["format"])

    def read_stored(self, part: str, rank: int = 0) -> State:
        path = self.folder / _file_name(part, rank)
        try:
            return read_state(path)
        except (OSError, ValueError, KeyError, TypeError, RecursionError, SafetensorError) as error:
            raise DamagedError(f"{path} cannot be read: {cause(error)}") from None

    def _verify_file(self, name: str) -> None:
        path = self.folder / Path(name).name
        if name in self._verified:
            return
        if not path.is_file():
            raise DamagedError(f"{self.folder} is damaged: {name} is missing")
        if fingerprint(path) != self.manifest["files"].get(name):
            raise DamagedError(f"{self.folder} is damaged: {name} does not match its checksum")
        self._verified.add(name)


class Checkpoints:
    """The folder `checkpoints` of a run. A series is `step`, to resume from, or `best`, with weights alone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._partial = folder / ".partial"

    def series(self, series: str = "step") -> list[Checkpoint]:
        """Newest first."""
        return [Checkpoint(path) for _, found, path in self._listing() if found == series]

    def latest(self, parts: Iterable[str] | None = None, series: str = "step") -> Checkpoint | None:
        """The newest in which these parts, by default all, are whole. None if there are no checkpoints."""
        faults = []
        for checkpoint in self.series(series):
            try:
                checkpoint.verify(parts)
            except DamagedError as error:
                faults.append(str(error))
                continue
            if faults:
                notify(f"{'; '.join(faults)}. Using {checkpoint.folder.name} instead")
            return checkpoint
        if faults:
            raise InputError(f"no whole checkpoint is left: {'; '.join(faults)}")
        return None

    def save(
        self, series: str, step: int, parts: Mapping[str, Callable[[], State]], facts: Mapping[str, Any], group: Group
    ) -> None:
        """Every rank writes its parts; then one rename makes them a checkpoint."""
        partial = self._partial

        def begin() -> None:
            with writing(partial):
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir(parents=True)

        def write() -> dict[str, Any]:
            states = {_file_name(part, group.rank): state for part, state in parts.items()}
            with writing(self.folder):
                return {name: write_state(partial / name, state()) for name, state in states.items()}

        def commit(shards: list[dict[str, Any]]) -> None:
            files = {name: mark for shard in shards for name, mark in shard.items()}
            # Those that were set aside count too, so that no name is used twice.
            serial = 1 + max((_serial(path.name) for path in self.folder.glob("*")), default=0)
            own = {"format": FORMAT, "name": f"{serial:05}-{series}-{step}", "ranks": group.size}
            replace_json(partial / MANIFEST, {**own, **facts, "files": files})
            self.finish_saving()

        try:
            on_first_rank(group, begin)
            shards = together(group, write)
            on_first_rank(group, lambda: commit(shards))
        finally:
            if group.rank == 0 and not (partial / MANIFEST).exists():
                shutil.rmtree(partial, ignore_errors=True)

    def finish_saving(self) -> None:
        """Renames a checkpoint whose files are all written. A resume does this if the run could not."""
        with suppress(DamagedError):
            if _NAME.fullmatch(name := str(Checkpoint(self._partial).manifest.get("name"))):
                with writing(self.folder):
                    sync_folder(self._partial)
                    rename(self._partial, self.folder / name)
                    sync_folder(self.folder)

    def prune(self, series: str, keep: int) -> None:
        self.remove(self.series(series)[keep:])

    def remove(self, checkpoints: Iterable[Checkpoint]) -> None:
        """Deletes only their own files. What a user saved beside those stays, in a folder `NAME.pruned`."""
        for checkpoint in checkpoints:
            try:
                # Renamed first, so that a kill never leaves half a checkpoint under a real name.
                _set_aside(checkpoint, "pruned")
            except RunError as error:
                notify(f"{error}, so {checkpoint.folder.name} stays for now")
        for folder in self.folder.glob("*.pruned"):
            with suppress(OSError, InputError):
                for name in (*Checkpoint(folder).manifest["files"], MANIFEST):
                    (folder / Path(name).name).unlink(missing_ok=True)
                folder.rmdir()

    def newest_name(self) -> str | None:
        return next((checkpoint.folder.name for checkpoint in self.series()), None)

    def reaches(self, name: str) -> bool:
        """Whether the checkpoint of this name is here, or a later one."""
        return _serial(self.newest_name() or "") >= _serial(name)

    def set_aside_after(self, kept: Checkpoint, reason: str) -> None:
        """Renames the checkpoints that are newer, so that pruning neither removes them nor keeps them for good ones."""
        for checkpoint in self.series():
            if checkpoint.folder == kept.folder:
                return
            _set_aside(checkpoint, reason)

    def set_aside_damaged_best(self) -> None:
        for checkpoint in self.series("best"):
            try:
                checkpoint.verify()
            except DamagedError as error:
                _set_aside(checkpoint, "damaged")
                notify(f"{error}, so it no longer counts as the best")

    def _listing(self) -> list[tuple[int, str, Path]]:
        matches = [(_NAME.fullmatch(path.name), path) for path in self.folder.glob("*")]
        return sorted(((int(match[1]), match[2], path) for match, path in matches if match), reverse=True)


def _serial(name: str) -> int:
    return int(match[1]) if (match := _NAME.match(name)) else 0


def _set_aside(checkpoint: Checkpoint, reason: str) -> None:
    aside = checkpoint.folder.with_name(f"{checkpoint.folder.name}.{reason}")
    with writing(aside):
        shutil.rmtree(aside, ignore_errors=True)
        rename(checkpoint.folder, aside)


def _file_name(part: str, rank: int) -> str:
    return f"{part}.rank{rank}.safetensors" if rank else f"{part}.safetensors"
