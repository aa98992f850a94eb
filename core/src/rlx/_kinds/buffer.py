"""The Buffer kind, and the ways of reading one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, runtime_checkable

from rlx._kinds.component import Array, Column, Component, Context, Obs
from rlx._kinds.env import Decision, Env, EnvSpec, Step


@dataclass(frozen=True, kw_only=True)
class Storage:
    """What an agent wants from one buffer."""

    source: type
    """The protocol through which it reads: `TransitionSource`, `EpisodeSource`, or a plugin's."""
    groups: tuple[str, ...]
    """Observation groups to keep."""
    info: tuple[str, ...] = ()
    """Entries of `Step.info` to keep."""
    extras: Mapping[str, Column] = field(default_factory=dict)
    """Entries of `Decision.extras` to keep."""
    window: int = 1
    """The longest run of consecutive steps that it will ask for. Of an `EpisodeSource`, the length of a rollout."""
    reads_tensors: bool = False
    """Whether it also reads PyTorch tensors on its device in place of arrays, so that a buffer may keep data there."""


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Transitions, which the caller may keep and change. Leading axes are (rows,) or (episodes, steps)."""

    obs: Obs
    action: Array
    reward: Array
    next_obs: Obs
    terminated: Array
    truncated: Array
    info: Mapping[str, Array] = field(default_factory=dict)
    extras: Mapping[str, Array] = field(default_factory=dict)


class Buffer(Component, ABC):
    """Takes steps and gives batches. A run in which no buffer takes steps is offline."""

    takes_steps: ClassVar[bool] = True
    """Whether the loop calls `add`. The state of such a buffer is the replay, which a run need not save."""

    @classmethod
    @abstractmethod
    def plan(cls, settings: Any, env: EnvSpec, storage: Storage) -> int:
        """Refuses a pairing that cannot work with `InputError`. Returns the bytes it will need when full."""

    @abstractmethod
    def __init__(self, settings: Any, env: Env, storage: Storage, context: Context) -> None: ...

    def add(self, obs: Obs, decision: Decision, step: Step) -> None:
        """Stores one step of every environment: `decision` was taken on `obs` and led to `step`."""
        raise NotImplementedError


@runtime_checkable
class TransitionSource(Protocol):
    """A buffer for off-policy and offline agents."""

    def __len__(self) -> int:
        """The transitions that can be drawn now."""

    def sample(self, rows: int) -> Batch:
        """Draws transitions with replacement. None spans a reset."""


@runtime_checkable
class EpisodeSource(Protocol):
    """A buffer for on-policy agents."""

    def is_full(self) -> bool:
        """Whether a whole rollout is waiting."""

    def take(self) -> Batch:
        """Hands over the rollout, with leading axes (environments, steps), and empties the buffer."""
