"""Validates one section of a recipe against a settings class."""

import difflib
import glob
import os
import sys
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rlx._errors import InputError
from rlx._messages import suggestion
from rlx._recipes import fields
from rlx._recipes.interpolation import Resolved
from rlx._recipes.layers import Draft
from rlx._recipes.objects import kept_name
from rlx._recipes.secrets import without_credentials
from rlx._registry import HANDED_OVER, Registry
from rlx._settings import Code, Location
from rlx._yaml.tree import Keys, children, dotted, leaves, put, reach


class SectionReader:
    """Turns sections into settings, and what is wrong with them into the draft's mistakes."""

    def __init__(self, draft: Draft, resolved: Resolved, registry: Registry, trust_code: bool) -> None:
        self.draft = draft
        self.resolved = resolved
        self.registry = registry
        self.trust_code = trust_code
        self.notices: list[str] = []
        self.names_code = False
        self.code_folders: list[str] = []
        """Where local modules were found."""
        self.only_here: set[Keys] = set()
        """The places of the code that no other process can import."""

    def read(self, model: Any, data: dict[str, Any], section: Keys) -> Any:
        """The settings, or None if they are not valid."""
        marked = list(fields.marked(model, data))
        code = {keys: text for keys, text, marker in marked if isinstance(marker, Code) and ":" in text}
        refused = [keys for keys, text in code.items() if not self.admit_code(text, section + keys)]
        if refused:
            return None
        misplaced = [keys for keys, value in leaves(data) if kept_name(value) and keys not in code]
        for keys, text, marker in marked:
            if isinstance(marker, Location) and marker.is_path(text):
                put(data, keys, _absolute(text, self.draft.origin(section + keys).folder))
        try:
            settings = model.model_validate(data)
        except ValidationError as error:
            if self._drop_inherited(error, data, section):
                return self.read(model, data, section)
            self._explain(error, model, data, section)
            return None
        for keys in misplaced:
            self.draft.blame(section + keys, "this setting takes no class or function")
        valid = settings.model_dump(mode="json", by_alias=True)
        if self._respell_numbers_meant_as_text(valid, data, section):
            return self.read(model, data, section)
        self._refuse_truth_as_number(valid, data, section)
        return settings

    def trusts(self, keys: Keys) -> bool:
        return self.trust_code or not self.draft.origin(keys).stored

    def admit_code(self, target: str, keys: Keys) -> bool:
        """Makes a `module:name` importable, unless it comes from a stored run that is not trusted."""
        if name := kept_name(target):
            return self._admit_kept(target, name, keys)
        if not self.trusts(keys):
            self.draft.blame(
                keys,
                f"opening this run would import {self.shown(keys, target)}, which runs its code. "
                "If you trust the run, add --trust-code (in Python, trust_code=True)",
            )
            return False
        self.names_code = True
        if target.startswith("__main__:"):
            self.only_here.add(keys)
        module = target.partition(":")[0].partition(".")[0]
        for folder in (self.draft.origin(keys).folder, Path.cwd()):
            if module.isidentifier() and ((folder / f"{module}.py").is_file() or (folder / module).is_dir()):
                self.add_code_folder(os.path.abspath(folder))
                break
        return True

    def _admit_kept(self, target: str, name: str, keys: Keys) -> bool:
        """It needs no trust: nothing is imported, and the user has handed this very code to this process."""
        if target not in HANDED_OVER:
            self.draft.blame(
                keys,
                f"{name} was defined in another Python process, and a run stores no code. Give it again as an "
                f"override: {{{dotted(keys)!r}: {name}}} in Python, or {dotted(keys)}=MODULE:{name}",
            )
            return False
        self.only_here.add(keys)
        return True

    def add_code_folder(self, folder: str) -> None:
        if folder not in self.code_folders:
            self.code_folders.append(folder)
        if folder not in sys.path:
            # Last, so that a stray file beside a recipe cannot stand in for an installed package.
            sys.path.append(folder)

    def shown(self, keys: Keys, value: Any) -> str:
        """A value as a message may quote it."""
        for place, written in self.resolved.hidden.items():
            if keys[: len(place)] == place:
                return f"the value of {written}"
        if isinstance(value, dict | list):
            return "a mapping" if isinstance(value, dict) else f"a list of {len(value)}"
        text = "null" if value is None else without_credentials(repr(value))
        return text if len(text) <= 80 else f"{text[:77]}..."

    def _drop_inherited(self, error: ValidationError, data: dict[str, Any], section: Keys) -> bool:
        """Drops the settings that were written for a type that a later layer replaced."""
        dropped = []
        for detail in error.errors():
            keys = _place(detail, data)
            layers = [self.draft.retyped.get(section + keys[:depth], -1) for depth in range(len(keys))]
            if detail["type"] == "extra_forbidden" and self.draft.origin(section + keys).layer < max(layers):
                dropped.append(keys)
        for keys in dict.fromkeys(dropped):
            children(reach(data, keys[:-1])[1]).pop(keys[-1], None)
        if dropped:
            names = ", ".join(dotted(section + keys) for keys in dict.fromkeys(dropped))
            self.notices.append(f"{dotted(section)} has a new type, which has no use for {names}")
        return bool(dropped)

    def _explain(self, error: ValidationError, model: Any, data: dict[str, Any], section: Keys) -> None:
        accepted: dict[Keys, list[str]] = {}
        for detail in error.errors():
            keys = _place(detail, data)
            if section + keys in self.resolved.failed:
                continue
            if detail["type"] == "extra_forbidden":
                retired = {key: step for each in self.registry.migrations() for key, step in each.retired.items()}
                advice = retired.get(dotted(section + keys)) or _advice(model, data, keys)
                self.draft.blame(section + keys, f"unknown key. {advice}")
            elif detail["type"] == "missing":
                self.draft.blame((*section, *keys, str(detail["loc"][-1])), "must be given")
            else:
                accepted.setdefault(keys, []).append(_requirement(detail))
        for keys, options in accepted.items():
            value = reach(data, keys)[1]
            text = ", or ".join(dict.fromkeys(options))
            found = "" if isinstance(value, dict) else f" (got {self.shown(section + keys, value)})"
            self.draft.blame(section + keys, text + found)

    def _respell_numbers_meant_as_text(self, valid: dict[str, Any], data: dict[str, Any], section: Keys) -> bool:
        """A name or folder such as `1.10` or `007` must not turn into `1.1` or `7`."""
        texts = {
            keys: self.draft.origin(section + keys).spelling or str(value)
            for keys, value in leaves(data)
            if type(value) in (int, float) and (found := reach(valid, keys))[0] == keys and isinstance(found[1], str)
        }
        for keys, text in texts.items():
            put(data, keys, text)
        return bool(texts)

    def _refuse_truth_as_number(self, valid: dict[str, Any], data: dict[str, Any], section: Keys) -> None:
        """Pydantic would read `true` as 1."""
        for keys, value in leaves(data):
            if isinstance(value, bool) and type(reach(valid, keys)[1]) in (int, float):
                self.draft.blame(section + keys, f"should be a number (got {str(value).lower()})")


def changed(settings: Any, changes: dict[str, Any], section: str) -> Any:
    """A copy of some settings with other values, validated."""
    try:
        return type(settings).model_validate(settings.model_dump(by_alias=True) | changes)
    except ValidationError as error:
        details = [f"{'.'.join(map(str, (section, *item['loc'])))}: {_requirement(item)}" for item in error.errors()]
        raise InputError("; ".join(details)) from None


def _absolute(text: str, folder: Path) -> str:
    path = os.path.expanduser(text)
    for base in (str(folder), os.getcwd()):
        if os.path.exists(os.path.join(base, path)) or next(glob.iglob(path, root_dir=base, recursive=True), None):
            return _joined(base, path)
    return _joined(str(folder), path)


def _joined(folder: str, path: str) -> str:
    joined = os.path.join(folder, path)
    # `..` after a symbolic link does not lead where it seems to.
    return os.path.realpath(joined) if ".." in Path(joined).parts else os.path.normpath(joined)


def _place(detail: Any, data: Any) -> Keys:
    """Where an error is. Pydantic's location also names the members of unions, which are no keys."""
    keys: Keys = ()
    for part in map(str, detail["loc"]):
        if part in children(data):
            keys, data = (*keys, part), children(data)[part]
    return keys


def _requirement(detail: Any) -> str:
    if detail["type"] in ("model_type", "model_attributes_type", "dict_type"):
        return "should be a mapping of settings"
    if detail["type"] in ("tuple_type", "list_type"):
        return "should be a list, such as [a, b]"
    if detail["type"] in ("int_parsing", "int_type", "int_from_float"):
        return "should be a whole number, such as 1000, 1_000 or 1e3"
    if detail["type"] == "int_parsing_size":
        return "is too large for a whole number"
    if detail["type"] in ("float_parsing", "float_type"):
        return "should be a number, such as 0.5 or 3e-4"
    if detail["type"] == "string_type":
        return "should be text, in quotes if it looks like something else"
    return str(detail["msg"]).removeprefix("Input ").removeprefix("Value error, ")


def _advice(model: Any, data: Any, keys: Keys) -> str:
    known = fields.known_keys(model, data, keys[:-1])
    elsewhere = [key for key, _ in fields.all_keys(model) if key.rpartition(".")[2] == keys[-1]]
    if elsewhere and not difflib.get_close_matches(keys[-1], known, cutoff=0.8):
        return f"Did you mean {' or '.join(map(repr, dict.fromkeys(elsewhere)))}?"
    return suggestion(keys[-1], known)
