"""A recipe before it is validated: laid over those that it extends, overridden, and interpolated."""

import copy
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from omegaconf.errors import OmegaConfBaseException
from omegaconf.grammar_parser import parse
from omegaconf.grammar_visitor import GrammarVisitor
from omegaconf.resolvers import oc

from rlx._errors import SECRET_VARIABLES, InputError, refuse, scrub, suggestion
from rlx._recipes.code import name_of
from rlx._shipped import shipped_recipes
from rlx._storage.folder import RunFolder
from rlx._tree import Keys, children, dotted, get, leaves, put
from rlx._yaml import MAX_BYTES, MAX_DEPTH, read_file, read_value

RecipeSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Overrides: TypeAlias = Iterable[str] | Mapping[str, Any]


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


class Draft:
    """A recipe with all its layers merged. It remembers who set each key."""

    def __init__(self, recipe: RecipeSource, overrides: Overrides = (), *, stored: bool = False) -> None:
        self.data: dict[str, Any] = {"name": "run"}
        self.mistakes: list[str] = []
        self.origins = {Keys(): Origin("recipe", Path.cwd(), 0)}
        self.retyped: dict[Keys, int] = {}
        """The sections whose `type` a later layer changed, each with that layer."""
        self.run_sections: set[str] = set()
        """The top-level keys that came from a run's `recipe.yaml`."""
        self._stored = stored
        if isinstance(recipe, Mapping):
            self._add(to_plain(recipe), {}, "recipe", Path.cwd(), ())
        else:
            path = _find(os.fspath(recipe), Path(), "")
            self.data["name"] = path.stem
            self._add_file(path, ())
        self.before_overrides = copy.deepcopy(self.data)
        for key, value in self._pairs(overrides):
            keys = re.sub(r"\[(\d+)\]", r".\1", key).split(".")
            if not all(keys) or len(keys) > MAX_DEPTH:
                self.mistakes.append(f"override {key!r}: expected a dotted key, such as train.env_steps")
                continue
            for inner in reversed(keys):
                value = {inner: value}
            self._merge(self.data, value, (), Origin("override", Path.cwd(), self.origins[()].layer + 1), {})

    def origin(self, keys: Keys) -> Origin:
        """Who set a key, or else the nearest section around it."""
        return self.origins.get(keys) or self.origin(keys[:-1])

    def blame(self, keys: Keys, text: str) -> None:
        """Records a mistake at a key."""
        origin = self.origin(keys)
        self.mistakes.append(f"{origin.source}{f', line {origin.line}' if origin.line else ''}: {dotted(keys)}: {text}")

    def _add_file(self, path: Path, chain: tuple[Path, ...]) -> None:
        chain = (*chain, path.resolve())
        if chain[-1] in chain[:-1]:
            raise InputError(f"{chain[-2]}: extends: goes round in a circle: {' -> '.join(p.name for p in chain)}")
        data, lines = read_file(path)
        folder = RunFolder(path.absolute().parent)
        is_of_run = path.name == folder.recipe_file.name and (self._stored or folder.provenance_file.exists())
        self.run_sections.update(data if is_of_run else ())
        self._add(folder.migrated(data, is_of_run), lines, str(path), path.parent, chain)

    def _add(self, data: Any, lines: dict[Keys, int], source: str, folder: Path, chain: tuple[Path, ...]) -> None:
        parent = data.pop("extends", None)
        if isinstance(parent, str):
            self._add_file(_find(parent, folder, f"{source}: extends: ", unless=chain[-1:]), chain)
        elif parent is not None:
            raise InputError(f"{source}: extends: expected the path or name of one recipe")
        self.origins[()] = origin = Origin(source, folder.absolute(), self.origins[()].layer + 1, self._stored)
        self._merge(self.data, data, (), origin, lines)

    def _pairs(self, overrides: Overrides) -> list[tuple[str, Any]]:
        if isinstance(overrides, Mapping):
            return [(key, to_plain(value, key)) for key, value in overrides.items()]
        parts = [text.partition("=") for text in ([overrides] if isinstance(overrides, str) else overrides)]
        self.mistakes += [f"override {key!r}: expected key=value, such as seed=1" for key, sign, _ in parts if not sign]
        return [(key.strip(), read_value(value.strip())) for key, sign, value in parts if sign]

    def _merge(self, base: Any, new: Any, keys: Keys, origin: Origin, lines: dict[Keys, int]) -> Any:
        if keys:
            self.origins[keys] = replace(origin, line=lines.get(keys))
        if keys[-1:] == ("type",) and base not in (None, new):
            self.retyped[keys[:-1]] = origin.layer
        if isinstance(new, list):
            return [self._merge(None, item, (*keys, key), origin, lines) for key, item in children(new).items()]
        if not isinstance(new, dict):
            return new
        sets_items = isinstance(base, list) and bool(new) and set(map(str, new)) <= children(base).keys()
        merged = children(base) if sets_items or isinstance(base, dict) else {}
        for key, item in new.items():
            merged[str(key)] = self._merge(merged.get(str(key)), item, (*keys, str(key)), origin, lines)
        return list(merged.values()) if sets_items else merged


def _find(name: str, folder: Path, prefix: str, unless: tuple[Path, ...] = ()) -> Path:
    """A recipe by its path, or else a shipped one by its name."""
    path, shipped = folder / os.path.expanduser(name), shipped_recipes()
    if os.path.exists(path) and not os.path.isdir(path):
        return path
    if (found := shipped.get(name.removeprefix("recipes/").removesuffix(".yaml"))) and found not in unless:
        return found
    if os.path.isdir(path):
        raise InputError(f"{prefix}{path} is a folder, not a recipe file; to go on with a run, use `rlx resume`")
    advice = suggestion(name, [*shipped, *map(str, path.parent.glob("*.y*ml"))])
    raise InputError(f"{prefix}there is no file {path} and no shipped recipe of that name. {advice}")


def to_plain(value: Any, key: str = "") -> Any:
    """A copy of a recipe, or of the value of its `key`, as JSON values. Code becomes its `module:name`."""
    if key.count(".") >= MAX_DEPTH:
        raise InputError(f"{key}: a recipe may be nested at most {MAX_DEPTH} deep")
    match value:
        case Mapping():
            return {str(inner): to_plain(item, f"{key}.{inner}".lstrip(".")) for inner, item in value.items()}
        case list() | tuple():
            return [to_plain(item, f"{key}.{index}") for index, item in enumerate(value)]
        case _ if callable(value):
            return name_of(value)
        case _ if hasattr(value, "tolist"):
            return value.tolist()
        case None | bool():
            return value
        case str() | os.PathLike():
            return os.fspath(value)
        case int() | float():
            return value.real
    expected = "text, a number, a list, a mapping, a class or a function"
    raise InputError(f"{key}: expected {expected}, not an object of type {type(value).__name__}")


MAX_REFERENCES = 2_000


def interpolate(draft: Draft) -> dict[Keys, str]:
    """Resolves `${...}` in place. Returns the values that depend on the environment, as they were written."""
    resolver, secret = _Resolver(draft, copy.deepcopy(draft.data)), {}
    failures = len(draft.mistakes)
    for keys, text in leaves(resolver.data):
        if text == "???":
            draft.blame(keys, "has no value yet; give one in the recipe or as an override")
        elif isinstance(text, str) and "${" in text and resolver.references <= MAX_REFERENCES:
            variables_before = resolver.variables
            try:
                put(draft.data, keys, resolver.value(keys, ()))
            except (InputError, KeyError, TypeError, OmegaConfBaseException) as error:
                draft.blame(keys, f"cannot resolve {scrub(text)[:80]}: {str(error.args[0]).splitlines()[0]}")
            if resolver.variables > variables_before:
                secret[keys] = text
    # Every setting that reads such a value would be wrong too.
    refuse(draft.mistakes if len(draft.mistakes) > failures else ())
    return secret


@dataclass
class _Resolver:
    """Gives OmegaConf's parser the values that it asks for, and counts them."""

    draft: Draft
    data: dict[str, Any]
    references: int = 0
    characters: int = 0
    variables: int = 0

    def value(self, keys: Keys, chain: tuple[Keys, ...]) -> Any:
        """`chain` has the places that wait for this one."""
        value = get(self.data, keys, ...)
        if keys in chain or len(chain) > MAX_DEPTH:
            raise InputError(f"it leads back to itself, or through more than {MAX_DEPTH} others")
        if value is ... and not isinstance(get(self.data, keys[:-1]), dict | list):
            value = get(self.value(keys[:-1], chain), keys[-1:], ...)  # The section may itself be an interpolation.
        elif isinstance(value, dict | list):
            items = {key: self.value((*keys, key), (*chain, keys)) for key in children(value)}
            value = items if isinstance(value, dict) else list(items.values())
        elif isinstance(value, str) and "${" in value:
            if value.count("{") + value.count("[") > MAX_DEPTH:
                raise InputError(f"it may open at most {MAX_DEPTH} braces and brackets")
            visitor = GrammarVisitor(lambda key, _: self._reference(key, (*chain, keys)), self._variable, None)
            value = visitor.visit(parse(value))
        if value is ...:
            raise InputError(f"the recipe does not set {dotted(keys)}")
        return value

    def _reference(self, key: Any, chain: tuple[Keys, ...]) -> Any:
        place = chain[-1]
        target = (*(place[: -key.relative_dots] if key.relative_dots else ()), *key.parts)
        value = self.value(target, chain)
        self.references += 1
        self.characters += len(str(value))
        if self.references > MAX_REFERENCES or self.characters > MAX_BYTES:
            self.references = MAX_REFERENCES + 1
            raise InputError(f"there may be at most {MAX_REFERENCES:,} references and {MAX_BYTES:,} characters")
        if get(self.data, place) == f"${{{key.raw}}}":
            # A path that is copied stays relative to the file that spelt it out.
            self.draft.origins[place] = replace(self.draft.origin(place), folder=self.draft.origin(target).folder)
        return value

    def _variable(self, name: str, args: tuple[Any, ...], args_str: tuple[str, ...]) -> Any:
        if name != "oc.env" or len(args) not in (1, 2):
            raise InputError("an interpolation is ${dotted.key}, ${oc.env:NAME} or ${oc.env:NAME,default}")
        self.variables += 1
        SECRET_VARIABLES.add(str(args[0]))
        return oc.env(str(args[0]), *args[1:])
