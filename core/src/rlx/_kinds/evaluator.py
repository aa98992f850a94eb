"""The Evaluator and Prioritizer kinds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from rlx._kinds.agent import Agent
from rlx._kinds.component import Component, Context
from rlx._kinds.env import Env, EnvSpec


class MakeEnv(Protocol):
    """Builds a new env of the run's type. The caller closes it."""

    def __call__(self, seed: int, **settings: Any) -> Env:
        """`settings`, such as `num_envs`, replace those of the recipe."""


@dataclass(frozen=True, kw_only=True)
class EvaluatorSpec:
    """What is known of an evaluator before it is built."""

    gives_scores: bool = False
    """Whether its evaluations have `scores`, and so can feed a prioritizer."""


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The result of one evaluation."""

    metrics: Mapping[str, float]
    """Logged under `eval/EVALUATOR/`."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """One figure per training item, by name. Higher means harder."""
    table: Sequence[Mapping[str, str | float]] = ()
    """One row per item or episode, for people to read. The item's name is in the column `item`."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Videos and the like, by plain file name."""


class Evaluator(Component, ABC):
    """Scores an agent on environments of its own, without touching training or its random streams."""

    @classmethod
    def plan(cls, settings: Any, env: EnvSpec, env_type: type[Env], agent_type: type[Agent]) -> EvaluatorSpec:
        """Refuses a pairing that cannot work with `InputError`."""
        return EvaluatorSpec()

    @abstractmethod
    def __init__(self, settings: Any, make_env: MakeEnv, context: Context) -> None: ...

    @abstractmethod
    def evaluate(self, agent: Agent) -> Evaluation:
        """Called on every rank. Share the work out through `context.group`; rank 0's result counts."""


class Prioritizer(Component, ABC):
    """Turns one evaluator's scores into sampling weights. The core reads the recipe's `evaluator` key itself."""

    @abstractmethod
    def __init__(self, settings: Any, context: Context) -> None: ...

    @abstractmethod
    def weights(self, scores: Mapping[str, float]) -> dict[str, float]:
        """A weight for each item. The weights sum to 1."""


@runtime_checkable
class AcceptsPriorities(Protocol):
    """A buffer or env that draws named items."""

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        """Replaces the weights with which items are drawn. They are part of the component's state."""
