"""The files that a recipe names: their hashes, and a run's copies of them."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from textwrap import shorten

from rlx._errors import InputError
from rlx._recipes.fields import marked
from rlx._recipes.schema import Choice, Recipe
from rlx._settings import Fixed, Location
from rlx._storage.files import replace_file, writing
from rlx._tree import Keys, dotted


@dataclass(frozen=True)
class Input:
    """A setting that names files. `keys` is its place in the component's settings."""

    choice: Choice
    keys: Keys
    path: str
    is_fixed: bool
    is_optional: bool

    @cached_property
    def files(self) -> list[Path]:
        """What cannot be read is left out, and to the component to report."""
        try:
            found = {Path(os.path.abspath(file)) for file in self.choice.component.files_at(self.path)}
        except InputError:
            return []
        return sorted(file for file in found if os.path.isfile(file) and os.access(file, os.R_OK))

    @cached_property
    def hashes(self) -> dict[str, str]:
        """The SHA-256 of each file, by its path from the folder that the files share. Empty if they are gone."""
        hashes, root = {}, os.path.commonpath([file.parent for file in self.files] or [Path()])
        for file in self.files:
            with file.open("rb") as stream:
                hashes[file.relative_to(root).as_posix()] = hashlib.file_digest(stream, "sha256").hexdigest()
        return hashes

    def has_content(self, hashes: dict[str, str]) -> bool:
        """Whatever the files are called."""
        return set(self.hashes.values()) == set(hashes.values())

    def difference(self, then: dict[str, str]) -> str:
        """What has become of the files that had these hashes."""
        now = self.hashes
        changed = {name for name in now if then.get(name, now[name]) != now[name]}
        kinds = {"changed": sorted(changed), "new": sorted({*now} - {*then}), "gone": sorted({*then} - {*now})}
        parts = [f"{kind}: {shorten(', '.join(names), 80)}" for kind, names in kinds.items() if names]
        return f"{self.path} is not as it was in training ({'; '.join(parts)})" if now else f"{self.path} is gone"

    def copy_into(self, target: Path) -> Path | None:
        """Gives the path of the copy, unless that would still need files outside it."""
        shared = Path(os.path.commonpath([Path(self.path).parent, *self.files]))
        # One file may reach another by way of a folder above both, whose name the copy then needs too.
        for root in (shared, *shared.parents)[:3] if self.files else ():
            for file in self.files:
                with writing(place := target / file.relative_to(root)):
                    place.parent.mkdir(parents=True, exist_ok=True)
                    replace_file(place, file.read_bytes())
            copy = replace(self, path=str(target / Path(self.path).relative_to(root)))
            if copy.has_content(self.hashes) and all(file.is_relative_to(target) for file in copy.files):
                return Path(copy.path)
            shutil.rmtree(target, ignore_errors=True)
        return None


def inputs(recipe: Recipe) -> Iterator[tuple[str, Input]]:
    """Each by its dotted key."""
    for choice in recipe.choices.values():
        model, data = type(choice.settings), choice.data
        fixed = [keys for keys, *_ in marked(model, data, Fixed) if choice.kind in ("env", "agent")]
        for keys, text, marker, _ in marked(model, data, Location):
            if marker.is_path(text):
                yield dotted(choice.keys + keys), Input(choice, keys, text, keys in fixed, marker.optional)
