"""FB that spends its training on the most extreme things that the robot has done."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

import rlx
from rlx_fb._batches import Replayed
from rlx_fb._novelty import FBRND
from rlx_fb.settings import FBFrontierSettings
from rlx_protocols import SequenceSource
from rlx_toolkit import Metrics

_DIRECTIONS = 512


class FBFrontier(FBRND):
    """The losses are FB's. Only the choice of tasks differs from `FBRND`.

    A stretch of the replay stands for the task of keeping B at its mean there. Few uniform tasks ask for something
    that is hard and also possible. The stretches that went farthest do, and training on them extends the frontier.
    """

    Settings = FBFrontierSettings
    settings: FBFrontierSettings
    checkpointed = (*FBRND.checkpointed, "frontier_z")

    @classmethod
    def storage(cls, settings: Any, env: rlx.EnvSpec, groups: tuple[str, ...]) -> dict[str, rlx.Storage]:
        replay = super().storage(settings, env, groups)["replay"]
        window, extras = max(replay.window, settings.frontier.window), {"z": rlx.Column((settings.z_dim,))}
        return {"replay": replace(replay, window=window, extras=extras)}

    def __init__(self, settings: FBFrontierSettings, env: rlx.EnvSpec, context: rlx.Context) -> None:
        super().__init__(settings, env, context)
        self.frontier_z = torch.zeros(_DIRECTIONS * settings.frontier.best, settings.z_dim, device=self.device)

    def learn(self, buffers: Mapping[str, Any]) -> Metrics:
        fb_updates = self.updates - self.gather_updates
        if fb_updates >= 0 and fb_updates % self.settings.frontier.refresh_updates == 0:
            self.find_frontier(buffers["replay"])
        return super().learn(buffers)

    def find_frontier(self, replay: SequenceSource) -> None:
        """Keeps, for each of many random directions, the stretches whose mean B lies farthest along it."""
        settings = self.settings.frontier
        rows = replay.sample_sequences(settings.candidates, settings.window)
        # Where an episode ends its last state repeats, which would look like a state that the robot sustained.
        is_whole = rows[-1] != rows[-2]
        rows = rows[1:, is_whole] if is_whole.sum() >= settings.best else rows[1:]
        obs = {name: replay.read(f"obs.{name}", rows) for name in self.model.encoder.groups}
        directions = self.model.uniform_z(_DIRECTIONS, self.generator)
        means = self.model.encode(obs).mean(0)
        self.frontier_z = self.model.project(means[(directions @ means.T).topk(settings.best).indices.flatten()])

    def mix_tasks(self, batch: Replayed, others: Sequence[tuple[float, Tensor]] = ()) -> Tensor:
        rows = len(batch.action)
        drawn = torch.randint(len(self.frontier_z), (rows,), generator=self.generator, device=self.device)
        z = super().mix_tasks(batch, [*others, (self.settings.p_frontier, self.frontier_z[drawn])])
        return self.relabelled(batch, z, self.settings.p_relabel)
