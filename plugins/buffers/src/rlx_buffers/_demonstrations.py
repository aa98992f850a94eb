"""Windows of the env's demonstrations."""

from collections.abc import Mapping

import numpy as np

import rlx
from rlx_buffers import _table
from rlx_motions import Clips
from rlx_protocols import HasDemonstrations


class DemonstrationsSettings(_table.PlacedSettings):
    """The clips come from the env."""


class Demonstrations(rlx.Buffer):
    """Draws a clip by its priority, whatever its length, and then a start uniformly. It reads the env's own arrays."""

    Settings = DemonstrationsSettings
    takes_steps = False

    @classmethod
    def plan(cls, settings: DemonstrationsSettings, env: rlx.EnvSpec, storage: rlx.Storage) -> int:
        _table.check_placement(settings, storage)
        if not env.demonstration_groups:
            raise rlx.InputError("this buffer holds the env's demonstrations, and the env has none")
        if missing := [name for name in storage.groups if name not in env.demonstration_groups]:
            raise rlx.InputError(f"the agent reads {', '.join(missing)}, which the env's demonstrations lack")
        if (longest := max(env.demonstration_frames.values(), default=0)) <= storage.window:
            raise rlx.InputError(
                f"the agent draws windows of {storage.window + 1} frames, but the longest demonstration has {longest}; "
                "give longer clips or shorten the agent's windows"
            )
        columns = {name: env.groups[name] for name in storage.groups}
        return sum(env.demonstration_frames.values()) * _table.row_bytes(columns)

    def __init__(
        self, settings: DemonstrationsSettings, env: rlx.Env, storage: rlx.Storage, context: rlx.Context
    ) -> None:
        assert isinstance(env, HasDemonstrations)
        self._clips, columns = Clips.of(env.demonstrations()), {name: env.spec.groups[name] for name in storage.groups}
        self._frames = {name: np.ascontiguousarray(self._clips.obs[name], columns[name].dtype) for name in columns}
        if gpu := _table.gpu_of(settings, context):
            on_host, self._frames = self._frames, _table.allocate(columns, len(self._clips.physics), gpu)
            for name, frames in self._frames.items():
                frames[:] = on_host[name]
        self._rng = np.random.default_rng(context.seed)

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        self._clips.set_priorities(weights)

    def shared_clips(self) -> Clips:
        return self._clips

    def clips(self) -> list[rlx.Obs]:
        return [{name: clip.obs[name] for name in self._frames} for clip in self._clips]

    def priorities(self) -> rlx.Array:
        return self._clips.priorities / self._clips.priorities.sum()

    def sample_windows(self, windows: int, steps: int) -> rlx.Obs:
        rows = self._clips.draw(self._rng, windows, steps)[:, None] + np.arange(steps + 1)
        return {name: frames.take(rows, axis=0) for name, frames in self._frames.items()}

    def state_dict(self) -> rlx.State:
        return {"priorities": self._clips.named_priorities(), "rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: rlx.State) -> None:
        self.set_priorities(state["priorities"])
        self._rng.bit_generator.state = state["rng"]
