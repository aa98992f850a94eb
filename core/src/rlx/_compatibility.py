"""Checks a recipe against a stored run's `Fixed` settings and input files, without which its weights would not work."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic_core import to_jsonable_python

from rlx._errors import InputError
from rlx._messages import notify, refuse
from rlx._recipes import fields
from rlx._recipes.layers import Draft
from rlx._recipes.schema import Choice, Recipe
from rlx._recipes.sections import changed
from rlx._settings import Code, Location
from rlx._storage.folder import RunFolder
from rlx._storage.inputs import Hashes, Record, hashes, same_content
from rlx._yaml.tree import Keys, dotted, put, reach

CANNOT_CHANGE = "cannot change in the middle of a run; start a new one from its weights with train.init_from"

_SECTIONS = ("env", "agent")
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class _Input:
    """A setting that names files."""

    keys: Keys
    path: str
    choice: Choice
    is_fixed: bool
    is_optional: bool

    @property
    def key(self) -> str:
        return dotted(self.keys)

    @cached_property
    def hashes(self) -> Hashes:
        return hashes(self.path, self.choice.component.files_at)


class Compatibility:
    """Compares a recipe with a run's folder. `draft` is given if the recipe is the stored one, with any overrides."""

    def __init__(self, recipe: Recipe, folder: RunFolder, draft: Draft | None = None) -> None:
        self._recipe, self._draft = recipe, draft
        self._kept = folder.kept_inputs
        self._inputs = {each.key: each for each in _inputs(recipe)}

    def record(self) -> None:
        """Records the inputs. The copies and what the env derives are made once, and never again."""
        record = self._kept.read()
        files = {key: each.hashes for key, each in self._inputs.items()}
        fixed = {key: each for key, each in self._inputs.items() if each.is_fixed}
        if record is None:
            record = Record(files=files, derived=self._derived() | self._inherited())
            for key, each in fixed.items():
                if copy := self._kept.copy(key, each.path, each.choice.component.files_at):
                    record.copies[key] = copy
                else:
                    self._notify(f"{key}: a copy of {each.path} would not work alone, so the run goes on needing it")
        elif (files := files | {key: record.files[key] for key in fixed if key in record.files}) != record.files:
            record.earlier_files.append(record.files)
            record.files = files
        self._kept.write(record)

    def resolve(self, *, for_training: bool, is_quiet: bool = False) -> Recipe:
        """The recipe with the run's copies and derived settings. Changes get a notice, or are refused."""
        record = self._kept.read() or Record(derived=self._derived())
        varied = self._varied(self._draft.before_overrides) if self._draft else []
        values: dict[Keys, Any] = {("env", key): x for key, x in record.derived.items() if f"env.{key}" not in varied}
        notices, mistakes = [], []
        for key, each in self._inputs.items():
            if (then := record.files.get(key)) is None or not (for_training or each.keys[0] in _SECTIONS):
                continue
            if not each.is_fixed:
                if key in self.gone and not for_training:
                    values[each.keys] = None
                    notices.append(f"{key}: {each.path} is gone, so the run opens without it. If it moved, set {key}")
                elif each.hashes and each.hashes != then and for_training and not self._is_overridden(each):
                    mistakes.append(
                        f"{_difference(each, then)}. Restore the files, or to go on with these, set {key} again"
                    )
                elif each.hashes and each.hashes != then:
                    notices.append(_difference(each, then))
            elif self._is_overridden(each):
                if each.hashes and not same_content(each.hashes, then):
                    varied.append(key)
                elif each.hashes and (copy := self._copy(each, record)):
                    values[each.keys] = copy
            elif copy := self._copy(each, record):
                values[each.keys] = copy
                if each.hashes and not same_content(each.hashes, then):
                    notices.append(f"{_difference(each, then)}. The run uses its own copy")
            elif not same_content(each.hashes, then):
                advice = f"The run has no whole copy, so restore the files, or set {key} to where they are"
                mistakes.append(f"{_difference(each, then)}. {advice}")
        for key in varied:
            if for_training:
                mistakes.append(f"{key}: {CANNOT_CHANGE}")
            elif key.startswith("agent."):
                mistakes.append(f"{key}: the weights work only with the value that they were trained with")
            else:
                notices.append(f"{key} is not what the weights were trained with, so the policy may not work")
        refuse([self._recipe.scrub(mistake) for mistake in mistakes])
        for notice in () if is_quiet else notices:
            self._notify(notice)
        return _with_values(self._recipe, values)

    @cached_property
    def gone(self) -> list[str]:
        """The keys of the inputs that are no longer there, and that a trained agent can do without."""
        recorded = (self._kept.read() or Record()).files
        optional = [each for each in self._inputs.values() if each.is_optional and each.keys[0] in _SECTIONS]
        return [
            each.key for each in optional if each.key in recorded and not (each.hashes or self._is_overridden(each))
        ]

    def notify_of_evaluators(self) -> None:
        """A notice for each evaluator whose files have changed, since its scores then compare with no earlier ones."""
        record = self._kept.read() or Record()
        for key, each in self._inputs.items():
            is_recorded = each.keys[0] == "evaluators" and key in record.files and not self._is_overridden(each)
            if is_recorded and each.hashes != record.files[key]:
                self._notify(_difference(each, record.files[key]))

    def _inherited(self) -> dict[str, Any]:
        """What the run of `train.init_from` derived, unless this recipe asks for another value or another model."""
        if self._draft or not self._recipe.train.init_from:
            return {}
        source = RunFolder.find(self._recipe.train.init_from)
        stored = Draft(source.recipe_file, stored=True).before_overrides
        theirs = source.kept_inputs.read() or Record(derived=self._derived_from(stored))
        other_files = [
            key
            for key, each in self._inputs.items()
            if each.is_fixed and not same_content(each.hashes, theirs.files.get(key, each.hashes))
        ]
        if varied := self._varied(stored) + other_files:
            self._notify(f"train.init_from: its weights were trained with another {', '.join(dict.fromkeys(varied))}")
        if other_files or "env.type" in varied:
            return {}
        return {key: value for key, value in theirs.derived.items() if f"env.{key}" not in varied}

    def _varied(self, stored: dict[str, Any]) -> list[str]:
        """The fixed settings that differ from a stored recipe's. Files may move, so two paths count as equal."""
        public = self._recipe.public
        varied = ["env.type"] if reach(stored, ("env", "type"))[1] != public["env"]["type"] else []
        for section in _SECTIONS:
            for keys, default in fields.fixed(type(getattr(self._recipe, section).settings), public[section]).items():
                place = (section, *keys)
                reached, before = reach(stored, place)
                if reached != place:  # The setting is newer than the run.
                    before = to_jsonable_python(default, serialize_unknown=True)
                if before != reach(public, place)[1] and not (dotted(place) in self._inputs and before):
                    varied.append(dotted(place))
        return varied

    def _derived(self) -> dict[str, Any]:
        """From the settings that the run was trained with, if those files are still there."""
        if derived := self._draft and self._derived_from(self._draft.before_overrides):
            return derived
        with suppress(InputError):  # Planning reports it.
            return dict(self._recipe.env.component.derived_settings(self._recipe.env.settings))
        return {}

    def _derived_from(self, stored: dict[str, Any]) -> dict[str, Any]:
        env, trained = self._recipe.env, dict(stored["env"])
        if trained.pop("type", None) == env.name:
            with suppress(InputError):
                return dict(env.component.derived_settings(changed(env.settings, _harmless(env, trained), "env")))
        return {}

    def _copy(self, each: _Input, record: Record) -> str | None:
        """The path of the run's copy, if it is whole."""
        if each.key not in record.copies:
            return None
        copy = replace(each, path=str(self._kept.folder / record.copies[each.key]))
        return copy.path if same_content(copy.hashes, record.files[each.key]) else None

    def _is_overridden(self, each: _Input) -> bool:
        return self._draft is not None and not self._draft.origin(each.keys).stored

    def _notify(self, text: str) -> None:
        notify(self._recipe.scrub(text))


def evaluators_with_files(recipe: Recipe) -> set[str]:
    return {each.keys[1] for each in _inputs(recipe) if each.keys[0] == "evaluators"}


def _inputs(recipe: Recipe) -> Iterator[_Input]:
    choices: dict[Keys, Choice] = {(section,): getattr(recipe, section) for section in _SECTIONS}
    for group in ("buffers", "evaluators"):
        choices |= {(group, key): choice for key, choice in getattr(recipe, group).items()}
    for section, choice in choices.items():
        model, data = type(choice.settings), _data(choice)
        fixed = fields.fixed(model, data) if section[0] in _SECTIONS else {}
        for keys, text, marker in fields.marked(model, data):
            if isinstance(marker, Location) and marker.is_path(text):
                yield _Input(section + keys, text, choice, keys in fixed, marker.optional)


def _difference(each: _Input, then: Hashes) -> str:
    now = each.hashes
    if not now:
        return f"{each.key}: {each.path} is gone"
    kinds = {
        "changed": [name for name in now if then.get(name, now[name]) != now[name]],
        "new": [name for name in now if name not in then],
        "gone": [name for name in then if name not in now],
    }
    parts = [
        f"{kind}: {', '.join(names[:_NAMES_SHOWN])}"
        + (f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else "")
        for kind, names in kinds.items()
        if names
    ]
    return f"{each.key}: {each.path} is not as it was in training ({'; '.join(parts)})"


def _with_values(recipe: Recipe, values: dict[Keys, Any]) -> Recipe:
    """Its `public` stays as it is, so the stored recipe goes on saying what the user asked for."""
    choices: dict[str, Any] = {}
    for section in _SECTIONS:
        choice = getattr(recipe, section)
        data = _data(choice)
        own = {keys[1:]: value for keys, value in values.items() if keys[0] == section and keys[1] in data}
        for keys, value in own.items():
            put(data, keys, value)
        if changes := _harmless(choice, {keys[0]: data[keys[0]] for keys in own}):
            choices[section] = replace(choice, settings=changed(choice.settings, changes, section))
    return replace(recipe, **choices)


def _harmless(choice: Choice, values: dict[str, Any]) -> dict[str, Any]:
    """Without new code to import: these come from a run's folder, and have not been asked for trust."""
    model = type(choice.settings)
    trusted = list(fields.marked(model, _data(choice)))
    code = {mark[0][0] for mark in fields.marked(model, values) if isinstance(mark[2], Code) and mark not in trusted}
    return {key: value for key, value in values.items() if key not in code}


def _data(choice: Choice) -> dict[str, Any]:
    data: dict[str, Any] = choice.settings.model_dump(mode="json", by_alias=True)
    return data
