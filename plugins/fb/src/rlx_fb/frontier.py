"""FB that spends its training on the most extreme things that the robot has done."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx import torch_tools
from rlx.agent_tools import Metrics
from rlx_fb.batches import Replayed
from rlx_fb.novelty import FBRND
from rlx_fb.settings import FBFrontierSettings

_DIRECTIONS = 512


def frontier(points: Tensor, directions: Tensor, best: int) -> Tensor:
    """For each direction in turn, the `best` points that lie farthest along it."""
    return points[(directions @ points.T).topk(best).indices.flatten()]


class FBFrontier(FBRND):
    """The losses are FB's. Only the choice of tasks differs from `FBRND`.

    A stretch of the replay stands for the task of keeping B at its mean there. Few uniform tasks ask for something
    that is hard and also possible. The stretches that went farthest do, and practising them moves the frontier outward.
    """

    Settings = FBFrontierSettings
    settings: FBFrontierSettings

    @classmethod
    def storage(cls, settings: Any, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        replay = super().storage(settings, env, groups)["replay"]
        window, extras = max(replay.window, settings.frontier.window), {"z": rlx.Column((settings.z_dim,))}
        return {"replay": replace(replay, window=window, extras=extras)}

    def __init__(self, settings: FBFrontierSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        self.frontier_z = torch.zeros(_DIRECTIONS * settings.frontier.best, settings.z_dim, device=self.device)

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        fb_updates = self._updates - self.length(self.settings.novelty.gather_updates)
        if fb_updates >= 0 and fb_updates % self.settings.frontier.refresh_updates == 0:
            self.find_frontier(buffers["replay"])
        return super().learn(buffers)

    def find_frontier(self, replay: rlx.SequenceSource) -> None:
        settings = self.settings.frontier
        rows = replay.sample_sequences(settings.candidates, settings.window)
        # Where an episode ends, its last state repeats, and would pass for one that was kept up.
        is_whole = rows[-1] != rows[-2]
        rows = rows[1:, is_whole] if is_whole.sum() >= settings.best else rows[1:]
        obs = {name: replay.read(f"obs.{name}", rows) for name in self.model.backward.inputs.names}
        directions = self.model.uniform_z(_DIRECTIONS, self.generator)
        self.frontier_z = self.model.project(frontier(self.model.encode(obs).mean(0), directions, settings.best))

    def mix_tasks(self, batch: Replayed, others: Sequence[tuple[float, Tensor]] = ()) -> Tensor:
        rows = len(batch.action)
        drawn = torch.randint(len(self.frontier_z), (rows,), generator=self.generator, device=self.device)
        z = super().mix_tasks(batch, [*others, (self.settings.p_frontier, self.frontier_z[drawn])])
        return self.relabelled(batch, z, self.settings.p_relabel)

    def state_dict(self) -> rlx.State:
        return super().state_dict() | {"frontier_z": torch_tools.to_state(self.frontier_z)}

    def load_state_dict(self, state: rlx.State) -> None:
        super().load_state_dict(state)
        self.frontier_z = torch_tools.from_state(state["frontier_z"]).to(self.device)
