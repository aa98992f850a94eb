"""The settings that the core itself owns, and a recipe once it is valid."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError, field_validator

from rlx._errors import InputError
from rlx._recipes.fields import place_of, requirement
from rlx._registry import installed
from rlx._settings import SHARE, Location, Settings
from rlx._tree import Keys, dotted, leaves


class TrainSettings(Settings):
    """When to stop, evaluate, log and save. A step is an env step, or an update in an offline run."""

    env_steps: NonNegativeInt | None = None
    """Stop after this many env steps, counted over all environments and ranks."""
    updates: NonNegativeInt | None = None
    """Stop after this many updates."""
    minutes: PositiveFloat | None = None
    """Stop after this much time, added up across resumes."""
    action_repeat: Annotated[int, Field(ge=1, le=100)] = 1
    """Env steps for which training holds each action, as one transition. The trained agent holds it too."""
    overlap: bool = False
    """Runs the updates that a step brings while the env takes the next step, in a process of its own."""
    eval_every: PositiveInt | None = None
    """Steps between evaluations. There is always one at the start and one at the end."""
    checkpoint_every: PositiveInt | None = None
    """Steps between checkpoints. By default a tenth of a budget in steps, or `eval_every` if that is less."""
    log_every: PositiveInt | None = None
    """Steps between rows of `train/` and `speed/` metrics. By default a two-hundredth of such a budget."""
    keep_checkpoints: PositiveInt | None = 2
    """How many of the latest checkpoints to keep; null keeps all."""
    save_replay: bool = True
    """Whether checkpoints hold the replay. Without it they are small, and a resumed run fills it anew."""
    best_metric: str | None = None
    """A metric such as `eval/tracking/emd`. The weights at its best value are kept as `checkpoints/best`."""
    best_mode: Literal["min", "max"] | None = None
    """Whether the lowest or the highest `best_metric` is the best."""
    init_from: Annotated[str, Location(is_run=True)] | None = None
    """A run, or one of its checkpoints, whose weights this run starts from."""


class RunSettings(Settings):
    """The keys at the top of a recipe that are not sections."""

    name: Annotated[str, Field(min_length=1, max_length=200)] = "run"
    """Names the run and its folder. By default the name of the recipe's file."""
    seed: NonNegativeInt = 0
    """The source of all randomness."""
    device: str = "auto"
    """Where networks live: auto, cpu, cuda or cuda:N."""
    python_path: tuple[Annotated[str, Location()], ...] = ()
    """Folders in which to look for a `module:Class`, besides the recipe's own and the working directory."""

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device.lower()):
            raise ValueError("should be auto, cpu, cuda or cuda:N")
        return device.lower()


@dataclass(frozen=True)
class Choice:
    """A component that a recipe names, with its settings."""

    key: str
    """Its place in the recipe, such as `buffers.replay`."""
    kind: str
    name: str
    settings: Any

    @cached_property
    def component(self) -> Any:
        """Its class, whose import may be slow."""
        return installed().component(self.kind, self.name)

    @property
    def keys(self) -> Keys:
        return tuple(self.key.split("."))

    @property
    def data(self) -> dict[str, Any]:
        return self.settings.model_dump(mode="json", by_alias=True)

    def changed(self, changes: dict[str, Any]) -> Self:
        """A copy with other values for some settings."""
        data = self.settings.model_dump(by_alias=True) | changes
        try:
            return replace(self, settings=type(self.settings).model_validate(data))
        except ValidationError as error:
            details = (f"{dotted(self.keys + place_of(each, data))}: {requirement(each)}" for each in error.errors())
            raise InputError("; ".join(details)) from None


@dataclass(frozen=True)
class Recipe:
    """A valid recipe. The settings hold real values; only `public` may be stored or shown."""

    top: RunSettings
    train: TrainSettings
    choices: dict[str, Choice]
    """By their keys."""
    prioritized_by: str | None
    """The evaluator that the prioritizer follows."""
    listeners: dict[str, Any]
    """The settings of each installed listener."""
    public: dict[str, Any]
    code: dict[str, str]
    """Each `module:name` that it has, by its dotted key."""
    notices: list[str]

    def group(self, kind: str) -> dict[str, Choice]:
        """The buffers or the evaluators, by their own keys."""
        return {choice.keys[-1]: choice for choice in self.choices.values() if choice.kind == kind}

    @property
    def local_code(self) -> list[str]:
        """The keys of the code that no other process can import."""
        return sorted(key for key, target in self.code.items() if target.startswith("__main__:"))

    @property
    def shares(self) -> list[str]:
        """The keys of the agent's schedules that are shares of the budget."""
        values = leaves(self.choices["agent"].data, ("agent",))
        return [dotted(keys) for keys, value in values if isinstance(value, str) and re.match(SHARE, value)]
