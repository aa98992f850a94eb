"""What a run keeps of the files outside it: their hashes, copies of some, and what the env derived from them."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, ValidationError

from rlx._errors import InputError
from rlx._storage.files import replace_file, writing

Hashes: TypeAlias = dict[str, str]
"""The SHA-256 of each file, by its path from the folder that the files share."""
Finder: TypeAlias = Callable[[str], Iterable[Path]]

_LEVELS_TRIED = 3
_OWN_NAME = re.compile(r"inputs\.json|\.\w+\.partial|(env|agent)\..+")


class Record(BaseModel):
    """The content of `inputs.json`. Files are listed by the dotted key of their setting."""

    files: dict[str, Hashes] = {}
    earlier_files: list[dict[str, Hashes]] = []
    """What `files` was before each resume that changed it."""
    copies: dict[str, str] = {}
    """The path that stands in for the setting's own, from the folder of this record."""
    derived: dict[str, Any] = {}
    """The env's `derived_settings`."""


class KeptInputs:
    """The folder `kept_inputs` of a run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / "inputs.json"

    def read(self) -> Record | None:
        try:
            return Record.model_validate_json(self.file.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError):
            raise InputError(f"{self.file} is damaged; restore it, or remove it to use the files as they are") from None

    def write(self, record: Record) -> None:
        with writing(self.folder):
            self.folder.mkdir(exist_ok=True)
        replace_file(self.file, record.model_dump_json(indent=2).encode() + b"\n")

    def remove_leftovers(self) -> None:
        """Of a run that was killed before it began. A folder that holds anything else is not a run's, and stays."""
        if all(_OWN_NAME.fullmatch(path.name) for path in self.folder.glob("*")):
            shutil.rmtree(self.folder, ignore_errors=True)

    def copy(self, key: str, path: str, find: Finder) -> str | None:
        """Copies the files at `path`. Gives the path of the copy, unless that would still need files outside it."""
        files, target = _files(path, find), self.folder / key
        if not files:
            return None
        wanted, shared = hashes(path, find), Path(os.path.commonpath([Path(path).parent, *files]))
        # One file may reach another by way of a folder above both, whose name the copy then needs too.
        for root in (shared, *shared.parents)[:_LEVELS_TRIED]:
            for file in files:
                place = target / file.relative_to(root)
                with writing(place):
                    place.parent.mkdir(parents=True, exist_ok=True)
                    replace_file(place, file.read_bytes())
            copy = target / Path(path).relative_to(root)
            is_whole = same_content(hashes(str(copy), find), wanted)
            if is_whole and all(file.is_relative_to(target) for file in _files(str(copy), find)):
                return copy.relative_to(self.folder).as_posix()
            shutil.rmtree(target, ignore_errors=True)
        return None


def hashes(path: str, find: Finder) -> Hashes:
    """Empty if the files are gone."""
    files = _files(path, find)
    root = os.path.commonpath([file.parent for file in files]) if files else ""
    return {file.relative_to(root).as_posix(): _sha256(file) for file in files}


def same_content(first: Hashes, second: Hashes) -> bool:
    """Whatever the files are called."""
    return set(first.values()) == set(second.values())


def _files(path: str, find: Finder) -> list[Path]:
    """What cannot be read is left out, and to the component to report."""
    try:
        found = {Path(os.path.abspath(file)) for file in find(path)}
    except InputError:
        return []
    return sorted(file for file in found if os.path.isfile(file) and os.access(file, os.R_OK))


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
