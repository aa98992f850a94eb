"""From a recipe and its overrides to a valid `Recipe`, or to one error with every mistake."""

import re
from typing import Any

from rlx._catalogue import how_to_install
from rlx._errors import InputError
from rlx._messages import refuse, suggestion
from rlx._recipes.interpolation import escaped, resolve
from rlx._recipes.layers import Draft
from rlx._recipes.schema import Choice, Recipe, RunSettings, TrainSettings
from rlx._recipes.secrets import scrubbed, without_credentials
from rlx._recipes.sections import SectionReader
from rlx._registry import Registry
from rlx._yaml.tree import Keys, dotted, leaves, put, reach

SECTIONS = ("env", "agent", "buffers", "evaluators", "prioritizer", "train")

_KEY = re.compile(r"\w[\w-]{0,59}")


def validate(draft: Draft, registry: Registry, *, trust_code: bool = False, for_training: bool = True) -> Recipe:
    """A run that is only opened has no use for listeners, priorities or a best metric, so they are left out unread."""
    if not for_training:
        draft.data.pop("prioritizer", None)
        for key in [key for key in draft.data if key not in (*SECTIONS, *RunSettings.model_fields)]:
            if draft.origin((key,)).stored or key in registry.entries["listener"]:
                del draft.data[key]
    return _Validator(draft, registry, trust_code).recipe(for_training)


def validate_env(draft: Draft, registry: Registry) -> tuple[Choice, RunSettings]:
    """The env and the top-level settings alone."""
    return _Validator(draft, registry, trust_code=False).env()


class _Validator:
    def __init__(self, draft: Draft, registry: Registry, trust_code: bool) -> None:
        self.draft = draft
        self.registry = registry
        self.resolved = resolve(draft)
        self.data = self.resolved.data
        self.reader = SectionReader(draft, self.resolved, registry, trust_code)
        self.notices = self.reader.notices

    def env(self) -> tuple[Choice, RunSettings]:
        top, env = self._top(), self._choice("env", ("env",))
        self._conclude()
        return env, top

    def recipe(self, for_training: bool) -> Recipe:
        top = self._top()
        env, agent = self._choice("env", ("env",)), self._choice("agent", ("agent",))
        buffers, evaluators = self._choices("buffer"), self._choices("evaluator")
        prioritizer, followed = self._prioritizer(evaluators)
        train = self.reader.read(TrainSettings, self._mapping(("train",)), ("train",))
        if train and for_training:
            self._check_best(train, evaluators)
            self._check_code_of_this_process(train)
        listeners = self._listeners() if for_training else {}
        self._conclude()

        public = top.model_dump(mode="json", exclude={"python_path"})
        if self.reader.code_folders:
            public["python_path"] = list(self.reader.code_folders)
        public |= {
            "env": _dump(env),
            "agent": _dump(agent),
            "buffers": {key: _dump(choice) for key, choice in buffers.items()},
            "evaluators": {key: _dump(choice) for key, choice in evaluators.items()},
            "prioritizer": _dump(prioritizer) | {"evaluator": followed} if prioritizer else None,
            "train": train.model_dump(mode="json"),
            **{name: settings.model_dump(mode="json", by_alias=True) for name, settings in listeners.items()},
        }
        public |= {key: value for key, value in self.data.items() if key not in public and key != "python_path"}
        self._hide_secrets(public)
        return Recipe(
            seed=top.seed,
            device=top.device,
            env=env,
            agent=agent,
            buffers=buffers,
            evaluators=evaluators,
            prioritizer=prioritizer,
            prioritized_by=followed,
            train=train,
            listeners=listeners,
            public=public,
            variables=self.resolved.variables,
            names_code=self.reader.names_code,
            needs_this_process=bool(self.reader.only_here),
            notices=tuple(self.notices),
        )

    def _top(self) -> Any:
        given = {key: self.data[key] for key in RunSettings.model_fields if key in self.data}
        top = self.reader.read(RunSettings, {"name": self.draft.name} | given, ())
        for index, folder in enumerate(top.python_path if top else ()):
            if self.reader.trusts(("python_path", str(index))):
                self.reader.add_code_folder(folder)
        return top

    def _mapping(self, keys: Keys) -> dict[str, Any]:
        reached, value = reach(self.data, keys)
        if reached != keys or value is None:
            return {}
        if not isinstance(value, dict):
            self.draft.blame(keys, f"should be a mapping (got {self.reader.shown(keys, value)})")
            return {}
        return dict(value)

    def _choice(self, kind: str, keys: Keys, own_keys: tuple[str, ...] = ()) -> Any:
        reached, value = reach(self.data, keys)
        if reached == keys and isinstance(value, str):
            self.draft.blame(keys, f"should be a mapping; name the {kind} with {dotted(keys)}.type")
            return None
        data = {key: item for key, item in self._mapping(keys).items() if key not in own_keys}
        name, place = data.pop("type", None), (*keys, "type")
        if not isinstance(name, str):
            self.draft.blame(place, f"must name the {kind}. {suggestion('', self.registry.entries[kind])}")
            return None
        if place in self.resolved.failed or (":" in name and not self.reader.admit_code(name, place)):
            return None
        try:
            settings = self.reader.read(self.registry.settings(kind, name), data, keys)
            # Components import heavy libraries, which a recipe with mistakes should not wait for.
            component = None if self.draft.mistakes else self.registry.component(kind, name)
        except InputError as error:
            self.draft.blame(place, str(error))
            return None
        return Choice(name, component, settings)

    def _choices(self, kind: str) -> dict[str, Any]:
        section = f"{kind}s"
        choices = {}
        for key, value in self._mapping((section,)).items():
            if not _KEY.fullmatch(key):
                self.draft.blame((section, key), "this key names files and metrics; use letters, digits, _ and -")
            elif key == "type" and isinstance(value, str):
                self.draft.blame((section, key), f"each {kind} has a key of its own, as in {section}.NAME.type")
            elif value is not None:
                choices[key] = self._choice(kind, (section, key))
        return choices

    def _prioritizer(self, evaluators: dict[str, Any]) -> tuple[Any, str | None]:
        section = self.data.get("prioritizer")
        if section is None:
            return None, None
        choice = self._choice("prioritizer", ("prioritizer",), own_keys=("evaluator",))
        if not isinstance(section, dict):
            return None, None
        followed = section.get("evaluator") or (next(iter(evaluators)) if len(evaluators) == 1 else "")
        if str(followed) not in evaluators:
            advice = f"{suggestion(str(followed), evaluators)} To train without priorities, set prioritizer=null."
            self.draft.blame(("prioritizer", "evaluator"), f"must be the key of one of the evaluators. {advice}")
        return choice, str(followed)

    def _check_best(self, train: TrainSettings, evaluators: dict[str, Any]) -> None:
        if train.best_metric is None:
            return
        if not any(train.best_metric.startswith(f"eval/{key}/") for key in evaluators):
            known = ", ".join(evaluators) or "none"
            self.draft.blame(("train", "best_metric"), f"should be eval/EVALUATOR/METRIC; the evaluators are: {known}")
        if train.best_mode is None:
            self.draft.blame(("train", "best_mode"), "must be min or max, since train.best_metric is set")

    def _check_code_of_this_process(self, train: TrainSettings) -> None:
        places = sorted(self.reader.only_here)
        if train.overlap and (of_env := [dotted(keys) for keys in places if keys[0] == "env"]):
            self.draft.blame(
                ("train", "overlap"),
                f"the env would step in another process, which cannot import {' or '.join(of_env)}; "
                "move that code to a module, or set train.overlap=false",
            )
        if places:
            self.notices.append(
                f"only this Python process has the code of {', '.join(map(dotted, places))}, so any other, "
                "such as that of `rlx eval`, must be given it again as an override"
            )

    def _listeners(self) -> dict[str, Any]:
        listeners = {}
        for name in self.registry.entries["listener"]:
            try:
                model = self.registry.settings("listener", name)
            except InputError as error:
                if self._mapping((name,)).get("enabled") is not False:
                    self.draft.blame((name,), f"{error}. To train without this listener, set {name}.enabled=false")
            else:
                listeners[name] = self.reader.read(model, self._mapping((name,)), (name,))
        return listeners

    def _conclude(self) -> None:
        self._check_other_keys()
        refuse([scrubbed(mistake, self.resolved.variables) for mistake in self.draft.mistakes])

    def _check_other_keys(self) -> None:
        known = (*SECTIONS, *RunSettings.model_fields, *self.registry.entries["listener"])
        for key in [key for key in self.data if key not in known]:
            if advice := how_to_install("listener", key):
                self.notices.append(f"the section {key} has no effect, as that listener is not loaded. {advice}")
            elif self.draft.origin((key,)).stored and isinstance(self.data[key], dict):
                self.notices.append(f"the section {key} has no effect, as no listener of that name is loaded")
            elif key == "extends":
                self.draft.blame((key,), "can only be set in a recipe file")
            elif key in TrainSettings.model_fields:
                self.draft.blame((key,), f"unknown key. Did you mean 'train.{key}'?")
            else:
                self.draft.blame((key,), f"unknown key. {suggestion(key, (*known, 'extends'))}")

    def _hide_secrets(self, public: dict[str, Any]) -> None:
        for keys, value in list(leaves(public)):
            if isinstance(value, str):
                put(public, keys, escaped(value))
        for keys, written in self.resolved.hidden.items():
            reached, value = reach(public, keys)
            if reached == keys:
                put(public, keys, written)
            elif not isinstance(value, dict | list):
                put(public, reached, reach(self.draft.data, reached)[1])
        for keys, value in list(leaves(public)):
            if isinstance(value, str) and (clean := without_credentials(value)) != value:
                put(public, keys, clean)
                self.notices.append(
                    f"the credentials in {dotted(keys)} are not stored with the run, so give them again to resume; "
                    "or write them as ${oc.env:NAME}"
                )


def _dump(choice: Choice) -> dict[str, Any]:
    return {"type": choice.name, **choice.settings.model_dump(mode="json", by_alias=True)}
