"""Checks a recipe against a stored run's `Fixed` settings and input files, without which its weights would not work."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from rlx._errors import InputError, notify, refuse
from rlx._inputs import Input, inputs
from rlx._recipes.draft import Draft
from rlx._recipes.fields import marked, walk
from rlx._recipes.schema import Choice, Recipe
from rlx._settings import Code, Fixed
from rlx._storage.folder import InputRecord, RunFolder
from rlx._tree import dotted, get, put

_KEPT_ON_RESUME = ("seed", "env.num_envs", "agent.type", "train.action_repeat")


class Compatibility:
    """Compares a recipe with a run's folder. `draft` is given if the recipe is the stored one, with any overrides."""

    def __init__(self, recipe: Recipe, folder: RunFolder, draft: Draft | None = None) -> None:
        self.recipe, self._folder, self._draft, self._inputs = recipe, folder, draft, dict(inputs(recipe))
        self._stored = draft.before_overrides if draft else recipe.public
        self.lacks_inputs = False
        """Whether `resolve` did without files that only training needs."""

    def record(self) -> None:
        """Records the inputs. The copies and what the env derives are made once, and never again."""
        files = {key: each.hashes for key, each in self._inputs.items()}
        fixed, kept = {key: each for key, each in self._inputs.items() if each.is_fixed}, self._folder.kept_inputs
        if (record := self._folder.read_inputs()) is None:
            record = InputRecord(files=files, derived=self._derived(self._stored if self._draft else {}))
            record.derived |= self._inherited()
            for key, each in fixed.items():
                if copy := each.copy_into(kept / key):
                    record.copies[key] = copy.relative_to(kept).as_posix()
                else:
                    notify(f"{key}: a copy of {each.path} would not work alone, so the run goes on needing it")
        elif (files := files | {key: record.files[key] for key in fixed if key in record.files}) != record.files:
            record.earlier_files.append(record.files)
            record.files = files
        self._folder.write_inputs(record)

    def resolve(self, *, for_training: bool) -> Recipe:
        """The recipe with the run's copies and derived settings. Changes are refused, or become its notices.

        Its `public` stays as it is, so that the stored recipe goes on saying what the user asked for.
        """
        record = self._folder.read_inputs() or InputRecord(derived=self._derived(self._stored) | self._inherited())
        varied, notices, mistakes = list(self._varied(self._stored)), [], []
        values = {key: self.recipe.choices[key].data for key in ("env", "agent")}
        values["env"] |= {
            key: x for key, x in record.derived.items() if key in values["env"] and f"env.{key}" not in varied
        }
        for key, each in self._inputs.items():
            if (then := record.files.get(key)) is None or not (for_training or each.choice.key in values):
                continue
            change, is_given = f"{key}: {each.difference(then)}", self._is_overridden(each)
            is_changed = each.hashes and not (each.has_content(then) if each.is_fixed else each.hashes == then)
            copy = key in record.copies and replace(each, path=str(self._folder.kept_inputs / record.copies[key]))
            if each.is_fixed and is_given and is_changed:
                varied.append(key)
            elif copy and copy.has_content(then) and (each.hashes or not is_given):
                put(values[each.choice.key], each.keys, copy.path)
                notices += [f"{change}. The run uses its own copy"] if is_changed else []
            elif each.is_fixed and not (is_given or each.has_content(then)):
                mistakes.append(f"{change}. The run has no whole copy, so restore the files, or set {key} anew")
            elif each.is_optional and not (each.is_fixed or each.hashes or is_given or for_training):
                put(values[each.choice.key], each.keys, None)
                self.lacks_inputs = True
                notices.append(f"{change}, so the run opens without it. If it moved, set {key}")
            elif is_changed and for_training and not is_given:
                mistakes.append(f"{change}. Restore the files, or to go on with these, set {key} again")
            elif is_changed:
                notices.append(change)
        if for_training:
            buffers = [f"{choice.key}.type" for choice in self.recipe.group("buffer").values()]
            refused = [*varied, *filter(self.is_changed, [*_KEPT_ON_RESUME, *buffers])]
            problem = "cannot change in the middle of a run; start a new one from its weights with train.init_from"
        else:
            refused = [key for key in varied if key.startswith("agent.")]
            problem = "the weights work only with the value that they were trained with"
        refuse([*mistakes, *(f"{key}: {problem}" for key in refused)])
        notices += [f"{key} is not what the weights were trained with, so the policy may not work" for key in varied]
        choices = {key: _without_new_code(self.recipe.choices[key], data) for key, data in values.items()}
        return replace(self.recipe, choices=self.recipe.choices | choices, notices=self.recipe.notices + notices)

    def is_changed(self, key: str) -> bool:
        """Whether the value at a dotted key differs from the stored one."""
        keys = tuple(key.split("."))
        return bool(get(self._stored, keys) != get(self.recipe.public, keys))

    def notify_of_evaluators(self) -> None:
        """A notice for each evaluator whose files have changed, since its scores then compare with no earlier ones."""
        for key, then in (self._folder.read_inputs() or InputRecord()).files.items():
            each = self._inputs.get(key)
            if each and each.choice.kind == "evaluator" and not self._is_overridden(each) and each.hashes != then:
                notify(f"{key}: {each.difference(then)}")

    def _inherited(self) -> dict[str, Any]:
        """What the run of `train.init_from` derived, unless this recipe asks for another value or another model."""
        if not self.recipe.train.init_from or self._folder.checkpoints.series():
            return {}
        source = RunFolder.find(self.recipe.train.init_from)
        stored = Draft(source.recipe_file, stored=True).data
        theirs = source.read_inputs() or InputRecord(derived=self._derived(stored))
        fixed = [key for key, each in self._inputs.items() if each.is_fixed and key in theirs.files]
        other_files = [key for key in fixed if not self._inputs[key].has_content(theirs.files[key])]
        if varied := [*self._varied(stored), *other_files]:
            notify(f"train.init_from: its weights were trained with another {', '.join(dict.fromkeys(varied))}")
        if other_files or "env.type" in varied:
            return {}
        return {key: value for key, value in theirs.derived.items() if f"env.{key}" not in varied}

    def _varied(self, stored: dict[str, Any]) -> Iterator[str]:
        """The fixed settings that differ from a stored recipe's. Files may move, so two paths count as equal."""
        if get(stored, ("env", "type")) != self.recipe.public["env"]["type"]:
            yield "env.type"
        for choice in (self.recipe.choices["env"], self.recipe.choices["agent"]):
            for keys, found, now, default in walk(type(choice.settings), self.recipe.public[choice.key], choice.keys):
                if isinstance(found, Fixed):
                    before = get(stored, keys, to_jsonable_python(default, serialize_unknown=True))
                    if before != now and not (dotted(keys) in self._inputs and before):
                        yield dotted(keys)

    def _derived(self, stored: dict[str, Any]) -> dict[str, Any]:
        """From the settings that a stored run was trained with, or from today's if those files are gone."""
        env, trained = self.recipe.choices["env"], dict(stored.get("env", {}))
        for data in (trained, {}) if trained.pop("type", None) == env.name else ({},):
            with suppress(InputError):  # Planning reports it.
                return dict(env.component.derived_settings(_without_new_code(env, data).settings))
        return {}

    def _is_overridden(self, each: Input) -> bool:
        return self._draft is not None and not self._draft.origin(each.choice.keys + each.keys).stored


def _without_new_code(choice: Choice, values: dict[str, Any]) -> Choice:
    """With values from a run's folder, which was not asked for trust."""
    model, data = type(choice.settings), choice.data
    code = {keys[0] for keys, text, _, _ in marked(model, values, Code) if ":" in text and text != get(data, keys)}
    changes = {key: value for key, value in values.items() if key not in code and value != data.get(key, ...)}
    return choice.changed(changes) if changes else choice
