"""Exploration in which some environments try to track a demonstration."""

import math
from typing import Any

import numpy as np
import torch

import rlx
from rlx_fb import Explorer
from rlx_protocols import WindowSource
from rlx_toolkit import torch_tools


class TrackingExplorer(Explorer):
    """Each environment has its own window and phase, so episodes need not run in lockstep."""

    def __init__(self, agent: Any, expert: WindowSource) -> None:
        settings, num_envs = agent.settings, agent.env.num_envs
        super().__init__(settings, agent.model, agent.recent_z, agent.env, agent.explorer_seed)
        self._expert, self._share, self._window = expert, settings.expert_rollout_share, settings.expert_window
        self._steps, self._repeat = settings.expert_rollout_steps, agent.context.action_repeat
        self.tracking = np.zeros(num_envs, bool)
        self._tasks = torch.zeros(num_envs, self._steps, settings.z_dim, device=agent.device)

    def refresh_tasks(self) -> None:
        super().refresh_tasks()
        # A transition lasts as many frames of the clip as it has env steps.
        phase = self.episode_step % math.ceil(self._steps / self._repeat) * self._repeat
        if len(starting := np.flatnonzero(phase == 0)):
            chosen = self._choose(starting)
            self.tracking[starting] = False
            self.tracking[chosen] = True
            if len(chosen):
                frames = self._expert.sample_windows(len(chosen), self._steps)
                self._tasks[chosen] = self.model.tracking_z(frames, self._window)
        tracking = np.flatnonzero(self.tracking)
        self.z[tracking] = self._tasks[tracking, phase[tracking]]

    def _choose(self, starting: rlx.Array) -> rlx.Array:
        """The configured share of `starting`, without replacement."""
        count = self._share * len(starting)
        if len(starting) < len(self.tracking):
            # Always rounding down would never choose an environment that starts alone.
            count += torch.rand((), generator=self.generator, device=self.model.device).item()
        order = torch.randperm(len(starting), generator=self.generator, device=self.model.device)
        return starting[order[: int(count)].cpu().numpy()]

    def state_dict(self) -> rlx.State:
        return super().state_dict() | {"tracking": self.tracking, "tasks": torch_tools.to_state(self._tasks)}

    def load_state_dict(self, state: rlx.State) -> None:
        super().load_state_dict(state)
        # Expert rollouts may have been switched on, or their length changed, for this resume.
        if "tasks" in state and state["tasks"].shape == self._tasks.shape:
            self.tracking = state["tracking"].copy()
            self._tasks.copy_(torch_tools.from_state(state["tasks"]))
