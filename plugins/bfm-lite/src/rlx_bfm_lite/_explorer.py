"""The actor that collects training data."""

from typing import Any

import numpy as np
from torch import Tensor

import rlx
from rlx_bfm_lite._networks import CORRECTION_UNIT
from rlx_fb.reference import Clips, ReferenceExplorer
from rlx_toolkit import Groups, to_tensor


class Explorer(ReferenceExplorer):
    """Stores each correction with the one before, as the actor pays for the change."""

    checkpointed = (*ReferenceExplorer.checkpointed, "_last_correction")

    def __init__(self, agent: Any, clips: Clips) -> None:
        super().__init__(agent, clips, agent.settings.expert_window, agent.settings.actor.std / CORRECTION_UNIT)
        self.policy.stride.fit(clips.references, agent.env.control_period)
        self._last_correction = np.zeros((agent.env.num_envs, len(self.layout.body_joints)), np.float32)

    def decide(self, obs: Groups, noise: Tensor) -> tuple[Tensor, Any]:
        z = to_tensor(self.practice.prompts(), noise.device)
        target = self.policy.at_phase(z, obs["clock"])
        correction = self.policy.correction(obs, target) + noise
        last, self._last_correction = self._last_correction, correction.cpu().numpy().copy()
        extras = {"z": z, "next_z": self.practice.prompts(1), "correction": correction, "last_correction": last}
        return self.policy.action(target, correction), extras

    def observe(self, step: rlx.Step) -> None:
        super().observe(step)
        self._last_correction[step.ended] = 0
