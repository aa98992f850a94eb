"""The checks that are the same for every kind."""

import json
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from rlx import EnvSettings, Settings
from rlx._recipes.fields import all_keys
from rlx._registry import installed
from rlx.testing._bench import Bench, Choice, choose
from rlx.testing._expect import Snapshot, expect, expect_same, no_global_randomness, snapshot

_HOW_TO_SAVE = "state_dict and load_state_dict must cover all that changes, random streams included"


class Contract:
    """A subclass says how to exercise its kind, and so gets the checks of seeding and of saving."""

    _kind: ClassVar[str]

    def _choice(self, **changes: Any) -> Choice:
        section = getattr(self, self._kind, None)
        expect(section, f"{type(self).__name__} should name its component: {self._kind} = {{'type': ...}}")
        return choose(self._kind, section or {}, **changes)

    def _start(self, bench: Bench, seed: int = 0) -> "Exercise":
        raise NotImplementedError

    def _record(self, seed: int = 0) -> Snapshot:
        with Bench() as bench:
            exercise = self._start(bench, seed)
            exercise.warm_up()
            return snapshot(exercise.go_on())

    def test_settings(self) -> None:
        """They are typed and documented, and come back unchanged from a stored recipe."""
        choice = self._choice()
        model, base = choice.component.Settings, EnvSettings if self._kind == "env" else Settings
        expect(issubclass(model, base), f"{choice.name}.Settings should be a subclass of rlx.{base.__name__}")
        fields = dict(all_keys(model))
        silent = [key for key, field in fields.items() if not field.description]
        expect(not silent, f"write a docstring under these fields, for `rlx describe` to show: {', '.join(silent)}")
        for key in ("type", "evaluator") if self._kind == "prioritizer" else ("type",):
            expect(key not in fields, f"the core reads the key {key!r} itself, so the setting needs another name")
        try:
            restored = model.model_validate(json.loads(choice.settings.model_dump_json(by_alias=True)))
        except ValueError as error:
            raise AssertionError(f"the settings cannot be read back from a stored recipe: {error}") from None
        expect(restored == choice.settings, f"from a stored recipe, {choice.settings!r} comes back as {restored!r}")
        if isinstance(name := getattr(self, self._kind)["type"], str):
            offered = installed().settings(self._kind, name)
            expect(offered is model, f"the offer names {offered.__name__}, but the class uses {model.__name__}")

    def test_seeding(self) -> None:
        """All randomness comes from the seed."""
        first = self._record()
        # Only now, as libraries that the first round imported may have drawn from the global generators.
        with no_global_randomness():
            second = self._record()
        expect_same(first, second, "the same seed gave two results; take all randomness from context.seed")

    def test_state(self) -> None:
        """Saving to a checkpoint file and resuming in a new object equals never stopping."""
        unbroken = self._record()
        with Bench() as bench:
            original = self._start(bench)
            original.warm_up()
            states = {name: bench.saved(part) for name, part in original.parts().items()}
            expect_same(unbroken, snapshot(original.go_on()), "calling state_dict changed what happened next")
            resumed = self._start(bench)
            try:
                for name, part in resumed.parts().items():
                    part.load_state_dict(states[name])
                outcome = snapshot(resumed.go_on())
            except ValueError as error:
                expect("read-only" not in str(error), "load_state_dict kept a read-only array; copy what you keep")
                raise
            expect_same(unbroken, outcome, f"a resumed {self._kind} differs from one that went on; {_HOW_TO_SAVE}")


class Exercise(ABC):
    """A component at work, with its partners."""

    @abstractmethod
    def parts(self) -> dict[str, Any]:
        """What a checkpoint would hold, in the order in which it is restored."""

    @abstractmethod
    def go_on(self) -> Any:
        """Works for a while, and returns all that came of it."""

    def warm_up(self) -> None:
        """Gets to a state that a new object is not in."""
        self.go_on()
