"""Windows of the env's demonstrations."""

from collections.abc import Mapping

import numpy as np

import rlx
from rlx_buffers import table
from rlx_buffers._placement import PlacedSettings, allocate, check_placement


class DemonstrationsSettings(PlacedSettings):
    """The clips come from the env."""


class Demonstrations(rlx.Buffer):
    """Draws a clip by its priority, whatever its length, and then a start uniformly."""

    Settings = DemonstrationsSettings
    takes_steps = False

    @classmethod
    def plan(cls, settings: DemonstrationsSettings, env: rlx.EnvSpec, storage: rlx.Storage) -> int:
        check_placement(settings, storage)
        if not env.demonstration_groups:
            raise rlx.InputError("this buffer holds the env's demonstrations, and the env has none")
        if missing := [name for name in storage.groups if name not in env.demonstration_groups]:
            raise rlx.InputError(f"the agent reads {', '.join(missing)}, which the env's demonstrations lack")
        _check_long_enough(max(env.demonstration_frames.values(), default=0), storage.window)
        columns = {name: env.groups[name] for name in storage.groups}
        return sum(env.demonstration_frames.values()) * table.row_bytes(columns)

    def __init__(
        self, settings: DemonstrationsSettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context
    ) -> None:
        assert isinstance(env, rlx.HasDemonstrations)
        clips = env.demonstrations()
        self._names = [clip.name for clip in clips]
        self._lengths = np.array([len(clip.physics) for clip in clips])
        self._offsets = np.cumsum(self._lengths) - self._lengths
        columns = {name: env.spec.groups[name] for name in storage.groups}
        self._frames = allocate(settings, columns, int(self._lengths.sum()), context)
        table.restore(self._frames, {name: np.concatenate([clip.obs[name] for clip in clips]) for name in columns})
        self._priorities = np.full(len(clips), 1 / len(clips))
        self._rng = np.random.default_rng(context.seed)

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        if missing := [name for name in self._names if name not in weights]:
            raise rlx.InputError(f"the priorities lack {len(missing)} of the demonstrations, such as {missing[0]!r}")
        self._priorities = np.array([weights[name] for name in self._names])

    def clips(self) -> list[rlx.Obs]:
        bounds = zip(self._offsets, self._offsets + self._lengths, strict=True)
        return [{name: frames[start:stop] for name, frames in self._frames.items()} for start, stop in bounds]

    def priorities(self) -> rlx.Array:
        return self._priorities / self._priorities.sum()

    def sample_windows(self, windows: int, steps: int) -> rlx.Obs:
        _check_long_enough(self._lengths.max(), steps)
        weights = self._priorities * (self._lengths > steps)
        if not weights.any():
            raise rlx.RunError(f"every demonstration with more than {steps} frames has a priority of zero")
        clips = self._rng.choice(len(weights), size=windows, p=weights / weights.sum())
        starts = self._offsets[clips] + self._rng.integers(self._lengths[clips] - steps)
        rows = starts[:, None] + np.arange(steps + 1)
        return {name: frames.take(rows, axis=0) for name, frames in self._frames.items()}

    def state_dict(self) -> rlx.State:
        priorities = dict(zip(self._names, self._priorities.tolist(), strict=True))
        return {"priorities": priorities, "rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        self.set_priorities(state["priorities"])
        self._rng.bit_generator.state = state["rng"]


def _check_long_enough(longest: int, steps: int) -> None:
    if longest <= steps:
        raise rlx.InputError(
            f"the agent draws windows of {steps + 1} frames, but the longest demonstration has {longest}; "
            "give longer clips or shorten the agent's windows"
        )
