"""Lays a recipe over those that it extends, and overrides over all, remembering who set each key."""

import copy
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from rlx._errors import InputError
from rlx._messages import suggestion
from rlx._recipes.objects import name_of
from rlx._recipes.secrets import without_credentials
from rlx._recipes.shipped import shipped_recipes
from rlx._storage.folder import RunFolder
from rlx._yaml import reading
from rlx._yaml.reading import Mark
from rlx._yaml.tree import Keys, children, dotted

RecipeSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Overrides: TypeAlias = Iterable[str] | Mapping[str, Any]

MAX_EXTENDS = 32


@dataclass(frozen=True)
class Origin:
    """Who set a key."""

    source: str
    folder: Path
    """What relative paths start from."""
    layer: int
    """Later layers override earlier ones."""
    stored: bool = False
    """Whether it came from a stored run, which may be a stranger's."""
    line: int | None = None
    spelling: str | None = None
    """The text of a value that was read as a number."""

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}" if self.line else self.source


class Draft:
    """A recipe with all its layers merged, not yet resolved or validated."""

    def __init__(self, recipe: RecipeSource, overrides: Overrides = (), *, stored: bool = False) -> None:
        self.data: dict[str, Any] = {}
        self.mistakes: list[str] = []
        self.origins: dict[Keys, Origin] = {}
        self.retyped: dict[Keys, int] = {}
        """The sections whose `type` a later layer changed, each with that layer."""
        self._stored = stored
        self._layers = 0
        if isinstance(recipe, Mapping):
            self.name = "run"
            self._add_recipe(plain(recipe, ()), {}, "recipe", Path.cwd(), ())
        else:
            path = _find(os.fspath(recipe), Path(), "")
            self.name = path.stem
            self._add_file(path, ())
        self.before_overrides = copy.deepcopy(self.data)
        origin = Origin("override", Path.cwd(), self._layers)
        for key, value, marks in self._pairs(overrides):
            self._add_override(key, value, origin, marks)

    def origin(self, keys: Keys) -> Origin:
        """Who set a key, or else the nearest section around it."""
        while keys not in self.origins:
            keys = keys[:-1]
        return self.origins[keys]

    def blame(self, keys: Keys, text: str) -> None:
        """Records a mistake at a key."""
        self.mistakes.append(without_credentials(f"{self.origin(keys)}: {dotted(keys)}: {text}"))

    def _add_file(self, path: Path, chain: tuple[Path, ...]) -> None:
        chain = (*chain, path.resolve())
        if chain[-1] in chain[:-1]:
            raise InputError(f"{chain[-2]}: extends: goes round in a circle: {' -> '.join(p.name for p in chain)}")
        if len(chain) > MAX_EXTENDS:
            raise InputError(f"{chain[0]}: extends: a chain may have at most {MAX_EXTENDS} recipes")
        data, marks = reading.read_file(path, self.mistakes)
        folder = RunFolder(path.absolute().parent)
        is_stored = path.name == folder.recipe_file.name and (self._stored or folder.provenance_file.exists())
        self._add_recipe(folder.migrated(data, is_stored), marks, str(path), path.parent, chain)

    def _add_recipe(
        self, data: dict[str, Any], marks: dict[Keys, Mark], source: str, folder: Path, chain: tuple[Path, ...]
    ) -> None:
        parent = data.pop("extends", None)
        if isinstance(parent, str):
            self._add_file(_find(parent, folder, f"{source}: extends: ", unless=chain[-1:]), chain)
        elif parent is not None:
            raise InputError(f"{source}: extends: expected the path or name of one recipe")
        self.origins[()] = origin = Origin(source, folder.absolute(), self._layers, self._stored)
        self._layers += 1
        self._merge(self.data, data, (), origin, marks)

    def _pairs(self, overrides: Overrides) -> list[tuple[str, Any, dict[Keys, Mark]]]:
        if isinstance(overrides, Mapping):
            return [(key, plain(value, (key,)), {}) for key, value in overrides.items()]
        pairs = []
        for text in [overrides] if isinstance(overrides, str) else overrides:
            key, equals, value = text.partition("=")
            if equals:
                pairs.append((key.strip(), *self._value(value.strip())))
            else:
                self.mistakes.append(f"override {without_credentials(text)!r}: expected key=value, such as seed=1")
        return pairs

    def _value(self, text: str) -> tuple[Any, dict[Keys, Mark]]:
        if not text.startswith(("[", "{", '"', "'")):
            value = reading.scalar(text)
            return value, {(): Mark(spelling=text)} if type(value) in (int, float) else {}
        try:
            return reading.parse(text, "override", self.mistakes)
        except InputError:
            # A name or glob such as `[draft] walk`. Where a list was meant, validation says so.
            return text, {}

    def _add_override(self, key: str, value: Any, origin: Origin, marks: dict[Keys, Mark]) -> None:
        keys = re.sub(r"\[(\d+)\]", r".\1", key).split(".")
        if not all(keys) or len(keys) > reading.MAX_DEPTH:
            self.mistakes.append(f"override {key!r}: expected a dotted key, such as train.env_steps")
            return
        for inner in reversed(keys):
            value = {inner: value}
        spellings = {(*keys, *inside): Mark(spelling=mark.spelling) for inside, mark in marks.items()}
        self._merge(self.data, value, (), origin, spellings)

    def _merge(self, base: Any, new: Any, keys: Keys, origin: Origin, marks: dict[Keys, Mark]) -> Any:
        if keys:
            mark = marks.get(keys, Mark())
            line = mark.line or (self.origins[keys[:-1]].line if len(keys) > 1 else None)
            self.origins[keys] = replace(origin, line=line, spelling=mark.spelling)
        if keys[-1:] == ("type",) and base is not None and base != new:
            self.retyped[keys[:-1]] = origin.layer
        if isinstance(new, list):
            return [self._merge(None, item, (*keys, key), origin, marks) for key, item in children(new).items()]
        if not isinstance(new, dict):
            return new
        is_list = isinstance(base, list) and bool(new) and new.keys() <= children(base).keys()
        merged = children(base) if is_list or isinstance(base, dict) else {}
        for key, item in new.items():
            merged[key] = self._merge(merged.get(key), item, (*keys, key), origin, marks)
        return list(merged.values()) if is_list else merged


def _find(name: str, folder: Path, prefix: str, unless: tuple[Path, ...] = ()) -> Path:
    """A recipe by its path, or else a shipped one by its name."""
    path = folder / os.path.expanduser(name)
    if os.path.exists(path) and not os.path.isdir(path):
        return path
    shipped = shipped_recipes()
    short = name.removeprefix("recipes/").removesuffix(".yaml")
    if short in shipped and shipped[short] not in unless:
        return shipped[short]
    if os.path.isdir(path):
        raise InputError(f"{prefix}{path} is a folder, not a recipe file; to go on with a run, use `rlx resume`")
    nearby = [str(Path(name).with_name(file.name)) for file in path.parent.glob("*.y*ml")] if path.name else []
    advice = suggestion(name, [*shipped, *nearby])
    raise InputError(f"{prefix}there is no file {path} and no shipped recipe of that name. {advice}")


def plain(value: Any, keys: Keys) -> Any:
    """A copy of what was given in Python, in the types that YAML has."""
    if len(keys) > reading.MAX_DEPTH:
        raise InputError(f"{dotted(keys)}: a recipe may be nested at most {reading.MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        return {str(key): plain(item, (*keys, str(key))) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, (*keys, str(index))) for index, item in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if callable(value):
        return name_of(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    expected = "text, a number, a list, a mapping, a class or a function"
    raise InputError(f"{dotted(keys)}: expected {expected}, not an object of type {type(value).__name__}")


def to_plain(value: Any, key: str = "") -> Any:
    """A recipe, or the value of its `key`, as JSON values. A class or function becomes its `module:name`."""
    return plain(value, (key,) if key else ())
