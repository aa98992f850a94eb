"""The settings that the core itself owns, and a recipe once it is valid."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from rlx._recipes.secrets import scrubbed
from rlx._settings import SHARE, Location, Settings
from rlx._yaml.tree import dotted, leaves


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
    init_from: Annotated[str, Location()] | None = None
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

    name: str
    component: Any
    settings: Any


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A valid recipe. The settings hold real values; only `public` may be stored or shown."""

    seed: int
    device: str
    env: Choice
    agent: Choice
    buffers: dict[str, Choice]
    evaluators: dict[str, Choice]
    prioritizer: Choice | None
    prioritized_by: str | None
    """The evaluator that the prioritizer follows."""
    train: TrainSettings
    listeners: dict[str, Any]
    """The settings of each installed listener."""
    public: dict[str, Any]
    variables: dict[str, str]
    names_code: bool
    """Whether opening the stored run will need `trust_code`."""
    needs_this_process: bool
    """Whether it names code that no other process can import."""
    notices: tuple[str, ...]

    @property
    def shares(self) -> list[str]:
        """The keys of the agent's schedules that are shares of the budget."""
        values = leaves(self.agent.settings.model_dump(by_alias=True), ("agent",))
        return [dotted(keys) for keys, value in values if isinstance(value, str) and re.match(SHARE, value)]

    def scrub(self, text: str) -> str:
        """A message without credentials or values from the environment."""
        return scrubbed(text, self.variables)
