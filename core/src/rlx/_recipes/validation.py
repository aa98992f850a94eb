"""From a draft to a valid `Recipe`, or to one error with every mistake."""

import glob
import os
import re
import sys
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rlx._errors import InputError, refuse, suggestion, without_credentials
from rlx._recipes.code import local_name
from rlx._recipes.draft import Draft, interpolate, to_plain
from rlx._recipes.fields import marked, place_of, requirement, unknown_key
from rlx._recipes.schema import Choice, Recipe, RunSettings, TrainSettings
from rlx._registry import HANDED_OVER, installed, run_path
from rlx._settings import Code, Location
from rlx._shipped import how_to_install
from rlx._tree import Keys, dotted, get, leaves, put

_KEYS = (*RunSettings.model_fields, "env", "agent", "buffers", "evaluators", "prioritizer", "train")


class SectionReader:
    """Its methods give None for what is not valid, and add the reason to the draft's mistakes."""

    def __init__(self, draft: Draft, trust_code: bool = False) -> None:
        self.draft, self.trust_code = draft, trust_code
        self.secret = interpolate(draft)
        self.notices: list[str] = []
        self.code: dict[str, str] = {}
        """Each `module:name` that the recipe has, by its dotted key."""
        self.code_folders: list[str] = []
        self.top = self.read(RunSettings, (), {k: x for k, x in draft.data.items() if k in RunSettings.model_fields})
        for index, folder in enumerate(self.top.python_path if self.top else ()):
            if self._trusts(("python_path", str(index))):
                self._add_code_folder(folder)

    def mapping(self, keys: Keys) -> dict[str, Any]:
        value = get(self.draft.data, keys)
        if not isinstance(value, dict | None):
            self.draft.blame(keys, f"should be a mapping (got {self._shown(keys, value)})")
        return dict(value) if isinstance(value, dict) else {}

    def choice(self, kind: str, keys: Keys) -> Any:
        """The component that a section names."""
        if isinstance(get(self.draft.data, keys), str):
            return self.draft.blame(keys, f"should be a mapping; name the {kind} with {dotted(keys)}.type")
        data, place = self.mapping(keys), (*keys, "type")
        if kind == "prioritizer":
            data.pop("evaluator", None)
        if not isinstance(name := data.pop("type", None), str):
            return self.draft.blame(place, f"must name the {kind}. {suggestion('', installed().entries[kind])}")
        if not self._admits(name, place):
            return None
        try:
            return Choice(dotted(keys), kind, name, self.read(installed().settings(kind, name), keys, data))
        except InputError as error:
            return self.draft.blame(place, str(error))

    def read(self, model: Any, section: Keys, data: dict[str, Any]) -> Any:
        code = {keys: text for keys, text, _, default in marked(model, data, Code) if text != default}
        if [keys for keys, text in code.items() if not self._admits(text, section + keys)]:
            return None
        for keys, text, marker, _ in list(marked(model, data, Location)):
            if marker.is_path(text):
                folder = self.draft.origin(section + keys).folder
                may_be_shipped = marker.is_run and not os.path.isdir(_absolute(text, folder))
                put(data, keys, _absolute(run_path(text) if may_be_shipped else text, folder))
        try:
            settings = model.model_validate(data)
        except ValidationError as error:
            return self._mend_or_explain(error, model, section, data)
        valid = settings.model_dump(mode="json", by_alias=True)
        for keys, value in leaves(data):
            if isinstance(value, bool) and type(get(valid, keys)) in (int, float):  # Pydantic reads `true` as 1.
                self.draft.blame(section + keys, f"should be a number (got {str(value).lower()})")
            elif local_name(value) and keys not in code:
                self.draft.blame(section + keys, "this setting takes no class or function")
        return settings

    def _mend_or_explain(self, error: ValidationError, model: Any, section: Keys, data: dict[str, Any]) -> Any:
        """Settings that were written for a type that a later layer replaced are dropped. The rest are mistakes."""
        details: dict[Keys, list[Any]] = {}
        for detail in error.errors():
            details.setdefault(place_of(detail, data), []).append(detail)
        unknown = [keys for keys, found in details.items() if found[0]["type"] == "extra_forbidden"]
        if inherited := [keys for keys in unknown if self._is_of_replaced_type(section + keys)]:
            for keys in inherited:
                get(data, keys[:-1]).pop(keys[-1])
            names = ", ".join(dotted(section + keys) for keys in inherited)
            self.notices.append(f"{dotted(section)} has a new type, which has no use for {names}")
            return self.read(model, section, data)
        for keys, found in details.items():
            text, value = ", or ".join(dict.fromkeys(map(requirement, found))), get(data, keys, {})
            text += "" if isinstance(value, dict) else f" (got {self._shown(section + keys, value)})"
            self.draft.blame(section + keys, unknown_key(model, data, section, keys) if keys in unknown else text)
        return None

    def _is_of_replaced_type(self, keys: Keys) -> bool:
        layer = self.draft.origin(keys).layer
        return any(layer < self.draft.retyped.get(keys[:depth], 0) for depth in range(len(keys)))

    def _trusts(self, keys: Keys) -> bool:
        return self.trust_code or not self.draft.origin(keys).stored

    def _admits(self, target: str, keys: Keys) -> bool:
        """Makes a `module:name` importable, unless it comes from a stored run that is not trusted."""
        if ":" not in target:
            return True
        key, name = dotted(keys), local_name(target)
        if name and target not in HANDED_OVER:
            problem = f"{name} was defined in another Python process, and a run stores no code"
            advice = f"Give it again as an override: {{{key!r}: {name}}} in Python, or {key}=MODULE:{name}"
        elif not (name or self._trusts(keys)):
            problem = f"opening this run would import {self._shown(keys, target)}, which runs its code"
            advice = "If you trust the run, add --trust-code (in Python, trust_code=True)"
        else:
            self.code[key], module = target, target.partition(":")[0].partition(".")[0]
            for folder in () if name else (self.draft.origin(keys).folder, Path.cwd()):
                if module.isidentifier() and ((folder / f"{module}.py").is_file() or (folder / module).is_dir()):
                    self._add_code_folder(os.path.abspath(folder))
                    break
            return True
        self.draft.blame(keys, f"{problem}. {advice}")
        return False

    def _add_code_folder(self, folder: str) -> None:
        self.code_folders.append(folder)
        if folder not in sys.path:
            sys.path.append(folder)  # Last, so that a stray file cannot stand in for an installed package.

    def _shown(self, keys: Keys, value: Any) -> str:
        """A value as a message may quote it."""
        for place, written in self.secret.items():
            if keys[: len(place)] == place:
                return f"the value of {written}"
        if isinstance(value, list):
            return f"a list of {len(value)}"
        return "null" if value is None else without_credentials(repr(value))[:80]


def validate(draft: Draft, *, trust_code: bool = False, for_training: bool = True) -> Recipe:
    """A run that is only opened has no use for listeners or priorities, so they are left out unread."""
    for key in [] if for_training else list(draft.data):
        if key == "prioritizer" or key in installed().entries["listener"] or key in draft.run_sections - {*_KEYS}:
            del draft.data[key]
    reader = SectionReader(draft, trust_code)
    choices = {kind: reader.choice(kind, (kind,)) for kind in ("env", "agent")}
    choices |= _group(reader, "buffer") | _group(reader, "evaluator")
    followed = None
    if draft.data.get("prioritizer") is not None:
        choices["prioritizer"] = reader.choice("prioritizer", ("prioritizer",))
        followed = _followed(draft, [key.partition(".")[2] for key in choices if key.startswith("evaluators.")])
    train = reader.read(TrainSettings, ("train",), reader.mapping(("train",)))
    listeners = _listeners(reader) if for_training else {}
    _conclude(reader)

    public = reader.top.model_dump(mode="json", exclude={"python_path"})
    public |= {"python_path": list(dict.fromkeys(reader.code_folders))} if reader.code_folders else {}
    public |= {"env": None, "agent": None, "buffers": {}, "evaluators": {}, "prioritizer": None}
    for choice in choices.values():
        put(public, choice.keys, {"type": choice.name, **choice.data})
    if followed:
        public["prioritizer"]["evaluator"] = followed
    public |= {key: each.model_dump(mode="json", by_alias=True) for key, each in {"train": train, **listeners}.items()}
    public |= {key: to_plain(value) for key, value in draft.data.items() if key not in (*_KEYS, *listeners)}
    _hide_secrets(public, reader)
    return Recipe(reader.top, train, choices, followed, listeners, public, reader.code, reader.notices)


def validate_env(draft: Draft) -> tuple[Choice, RunSettings]:
    """The env and the top-level settings alone."""
    reader = SectionReader(draft)
    env = reader.choice("env", ("env",))
    _conclude(reader)
    return env, reader.top


def _group(reader: SectionReader, kind: str) -> dict[str, Choice]:
    section, choices = f"{kind}s", {}
    for key, value in reader.mapping((section,)).items():
        if not re.fullmatch(r"\w[\w-]{0,59}", key):
            reader.draft.blame((section, key), "this key names files and metrics; use letters, digits, _ and -")
        elif key == "type" and isinstance(value, str):
            reader.draft.blame((section, key), f"each {kind} has a key of its own, as in {section}.NAME.type")
        elif value is not None:
            choices[f"{section}.{key}"] = reader.choice(kind, (section, key))
    return choices


def _followed(draft: Draft, evaluators: list[str]) -> str:
    """The evaluator whose scores the prioritizer follows."""
    followed = str(get(draft.data, ("prioritizer", "evaluator")) or (evaluators[0] if len(evaluators) == 1 else ""))
    if followed not in evaluators:
        advice = f"{suggestion(followed, evaluators)} To train without priorities, set prioritizer=null."
        draft.blame(("prioritizer", "evaluator"), f"must be the key of one of the evaluators. {advice}")
    return followed


def _listeners(reader: SectionReader) -> dict[str, Any]:
    listeners = {}
    for name in installed().entries["listener"]:
        try:
            listeners[name] = reader.read(installed().settings("listener", name), (name,), reader.mapping((name,)))
        except InputError as error:
            if reader.mapping((name,)).get("enabled") is not False:
                reader.draft.blame((name,), f"{error}. To train without this listener, set {name}.enabled=false")
    return listeners


def _conclude(reader: SectionReader) -> None:
    """Checks the remaining top-level keys, and raises for all mistakes."""
    draft, known = reader.draft, (*_KEYS, *installed().entries["listener"])
    for key in [key for key in draft.data if key not in known]:
        advice = how_to_install("listener", key) or ""
        if isinstance(draft.data[key], dict) and (advice or key in draft.run_sections | installed().left_out):
            reader.notices.append(f"the section {key} has no effect, as no listener of that name is loaded. {advice}")
        else:
            advice = suggestion(key, {*known, "extends"} - {key})
            advice = f"Did you mean 'train.{key}'?" if key in TrainSettings.model_fields else advice
            draft.blame((key,), f"unknown key. {advice}")
    refuse(draft.mistakes)


def _hide_secrets(public: dict[str, Any], reader: SectionReader) -> None:
    for keys, value in list(leaves(public)):
        if isinstance(value, str):
            put(public, keys, re.sub(r"(?<!\\)(\\*)\$\{", r"\1\1\\${", value))  # Not to be interpolated again.
    for keys, written in reader.secret.items():
        while get(public, keys, ...) is ... and not isinstance(get(public, keys[:-1]), dict | list):
            keys = keys[:-1]  # A validator has made one value of several.
        if get(public, keys, ...) is not ...:
            put(public, keys, written)
    for keys, value in list(leaves(public)):
        if isinstance(value, str) and (clean := without_credentials(value)) != value:
            put(public, keys, clean)
            advice = "give them again to resume; or write them as ${oc.env:NAME}"
            reader.notices.append(f"the credentials in {dotted(keys)} are not stored with the run, so {advice}")


def _absolute(text: str, folder: Path) -> str:
    """From the recipe's folder, unless the files are only in the working directory."""
    path, bases = os.path.expanduser(text), (folder, Path.cwd())
    found = (base for base in bases if os.path.exists(base / path) or glob.glob(path, root_dir=base, recursive=True))
    joined = next(found, folder) / path
    # `..` after a symbolic link does not lead where it seems to.
    return os.path.realpath(joined) if ".." in joined.parts else str(joined)
