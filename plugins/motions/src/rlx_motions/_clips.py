"""The one set of clips that an env, its buffer and its agent share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

import rlx
from rlx_protocols import Demonstration


@dataclass(frozen=True, eq=False)
class Clips(Sequence[Demonstration]):
    """The frames of all clips, laid end to end. Its items are views of them."""

    names: tuple[str, ...]
    offsets: rlx.Array
    """The first row of each clip, and then the number of rows."""
    physics: rlx.Array
    priorities: rlx.Array
    """How often each clip is drawn, whatever its length. It changes in place, so that all who share it agree."""
    obs: rlx.Obs = field(default_factory=dict)
    notices: tuple[str, ...] = ()

    @classmethod
    def join(cls, states: Mapping[str, rlx.Array], notices: Sequence[str] = ()) -> Self:
        """From the physics states of each clip, by name."""
        physics = np.concatenate(list(states.values()) or [np.zeros((0, 0), np.float32)])
        physics.flags.writeable = False
        offsets = np.cumsum([0, *map(len, states.values())])
        return cls(tuple(states), offsets, physics, np.ones(len(states)), notices=tuple(notices))

    @staticmethod
    def of(clips: Sequence[Demonstration]) -> "Clips":
        """An env's demonstrations, which are joined only if the env has not done so."""
        if isinstance(clips, Clips):
            return clips
        obs = {group: np.concatenate([clip.obs[group] for clip in clips]) for group in clips[0].obs}
        return replace(Clips.join({clip.name: clip.physics for clip in clips}), obs=obs)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        name, rows = self.names[index], slice(self.offsets[:-1][index], self.offsets[1:][index])
        return Demonstration(name=name, obs={key: x[rows] for key, x in self.obs.items()}, physics=self.physics[rows])

    @property
    def lengths(self) -> dict[str, int]:
        """The frames of each clip, by name."""
        return dict(zip(self.names, np.diff(self.offsets).tolist(), strict=True))

    def named_priorities(self) -> dict[str, float]:
        """What `set_priorities` takes."""
        return dict(zip(self.names, self.priorities.tolist(), strict=True))

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        """Takes a weight for each clip, by name."""
        if missing := [name for name in self.names if name not in weights]:
            raise rlx.InputError(f"the priorities lack {len(missing)} of the clips, such as {missing[0]!r}")
        given = np.array([weights[name] for name in self.names], np.float64)
        if not (np.isfinite(given).all() and (given >= 0).all() and (given.any() or not self)):
            raise rlx.InputError("priorities must be finite and not negative, and at least one must be above 0")
        self.priorities[:] = given

    def spans(self, draws: rlx.Array, steps: int = 0) -> tuple[rlx.Array, rlx.Array]:
        """For each uniform draw from [0, 1), a range of rows in which to start, with `steps` more frames to follow."""
        bounds = np.cumsum(self.priorities * (np.diff(self.offsets) > steps))
        if not bounds[-1]:
            raise rlx.RunError(f"no clip with more than {steps} frames has a priority above zero")
        clips = np.searchsorted(bounds / bounds[-1], draws, side="right")
        return self.offsets[clips], self.offsets[clips + 1] - steps

    def draw(self, rng: np.random.Generator, count: int, steps: int = 0) -> rlx.Array:
        """Rows, each drawn uniformly from one of `spans`."""
        return rng.integers(*self.spans(rng.random(count), steps))


@runtime_checkable
class SharesClips(Protocol):
    """A buffer that lets an agent read its clips in place."""

    def shared_clips(self) -> Clips: ...
