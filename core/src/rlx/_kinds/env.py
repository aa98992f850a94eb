"""The Env kind, and its steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from rlx import _settings
from rlx._kinds.component import Array, Column, Component, Context, Obs

if TYPE_CHECKING:
    from gymnasium import spaces


_PUBLISHED_FIELDS = {point.name: f"{point.attr} | None" for point in entry_points(group="rlx.env_spec")}


@dataclass(frozen=True, kw_only=True)
class EnvSpec:
    """What is known of an env before it is built. Spaces describe one environment.

    A package adds a field, None by default, through the entry-point group `rlx.env_spec`.
    """

    num_envs: int
    observation_space: spaces.Dict
    """One Box per group."""
    action_space: spaces.Box
    """Agents act in [-1, 1], so an env with other bounds rescales."""
    episode_steps: int | None = None
    """The most steps that an episode can have."""
    task_steps: int | None = None
    """The steps for which a reward task or a goal is scored, if not `episode_steps`."""
    control_period: float | None = None
    """Seconds per step."""
    aux_terms: Mapping[str, float] = field(default_factory=dict)
    """The columns of `Step.info["aux"]` by name, each with the reward weight that the task suggests."""
    physics_size: int = 0
    """Width of `Step.info["physics"]`, the physics state behind `next_obs`. Above 0 the env is a `HasPhysics`."""
    demonstration_groups: tuple[str, ...] = ()
    """The groups that demonstrations hold. If there are any, the env is a `HasDemonstrations`."""
    demonstration_frames: Mapping[str, int] = field(default_factory=dict)
    """The length of each demonstration, by name."""
    unrecorded: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The columns of those groups that no demonstration can record, such as contact forces."""
    reward_task: str | None = None
    """The task of `HasRewardTasks.rewards` that gives `Step.reward`, if the user chooses one."""
    memory_bytes: int = 0
    """A rough figure for the built env."""
    notices: tuple[str, ...] = ()
    """What the user should be told, once, before the run."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What `rlx check` prints of the env, such as its mass. One line each."""

    if TYPE_CHECKING:
        # A type checker cannot see the published fields.
        def __init__(self, **fields: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
    else:
        __annotations__.update(_PUBLISHED_FIELDS)
        vars().update(dict.fromkeys(_PUBLISHED_FIELDS))

    @property
    def groups(self) -> dict[str, Column]:
        """The shape and type of each observation group."""
        boxes = self.observation_space.spaces
        return {name: Column(tuple(box.shape or ()), str(box.dtype)) for name, box in boxes.items()}

    @property
    def info(self) -> dict[str, Column]:
        """The entries that every `Step.info` has."""
        columns = {}
        if self.aux_terms:
            columns["aux"] = Column((len(self.aux_terms),))
        if self.physics_size:
            columns["physics"] = Column((self.physics_size,))
        for name in _PUBLISHED_FIELDS:
            columns |= getattr(getattr(self, name), "info", {})
        return columns


@dataclass(frozen=True)
class Decision:
    """An action for each environment, and what else the agent wants stored with it."""

    action: Array
    extras: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Step:
    """The outcome of one action in each environment. The env never changes these arrays afterwards."""

    obs: Obs
    """What to act on next. Where an episode ended, the first observation of the new one."""
    next_obs: Obs
    """What the action led to. Differs from `obs` only where an episode ended, and may be the same object."""
    reward: Array
    terminated: Array
    """The episode ended with no future to bootstrap from."""
    truncated: Array
    """The episode was cut short, as by a time limit."""
    info: Mapping[str, Array] = field(default_factory=dict)

    @property
    def ended(self) -> Array:
        ended: Array = self.terminated | self.truncated
        return ended


class Env(Component, ABC):
    """Steps N environments at once, and resets each in the step in which its episode ends."""

    Settings: ClassVar[type[_settings.EnvSettings]] = _settings.EnvSettings

    @classmethod
    @abstractmethod
    def plan(cls, settings: Any) -> EnvSpec:
        """Checks the settings and their files, raising `InputError`, and builds nothing large."""

    @classmethod
    def derived_settings(cls, settings: Any) -> Mapping[str, Any]:
        """JSON values for the `Fixed` settings that it would work out from its files, such as a mean pose.

        A run stores them when it starts, and builds every env with them from then on.
        """
        return {}

    @classmethod
    def portrait(cls, settings: Any) -> Array | None:
        """For `rlx check --picture`: RGB bytes of shape (height, width, 3)."""
        return None

    def __init__(self, settings: Any, context: Context) -> None:
        self.spec = self.plan(settings)

    @abstractmethod
    def reset(self) -> Obs:
        """Starts a new episode in every environment."""

    @abstractmethod
    def step(self, action: Array) -> Step:
        """Applies one action in every environment."""


def repeated_step(env: Env, action: Array, times: int) -> Step:
    """Rewards add up, auxiliary terms are averaged, and other info is that of the transition's last step.

    Where an episode ends, so does the transition; the steps left over begin the next episode and are not stored.
    """
    whole = env.step(action)
    counted = np.ones(len(action), np.float32)
    for _ in range(times - 1):
        step, is_open = env.step(action), ~whole.ended
        counted += is_open
        info = dict(step.info)
        if "aux" in info:
            info["aux"] = whole.info["aux"] + (info["aux"] - whole.info["aux"]) / counted[:, None]
        whole = Step(
            obs=step.obs,
            next_obs=_where(is_open, step.next_obs, whole.next_obs),
            reward=whole.reward + is_open * step.reward,
            terminated=whole.terminated | (is_open & step.terminated),
            truncated=whole.truncated | (is_open & step.truncated),
            info=_where(is_open, info, whole.info),
        )
    return whole


def _where(rows: Array, chosen: Obs, others: Obs) -> Obs:
    return {
        name: np.where(rows.reshape(-1, *(1,) * (x.ndim - 1)), x, others[name]) if name in others else x
        for name, x in chosen.items()
    }
