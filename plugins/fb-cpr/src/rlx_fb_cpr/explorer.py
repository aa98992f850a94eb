"""Exploration in which some environments try to track a demonstration."""

import math

import numpy as np
import torch

import rlx
from rlx import torch_tools
from rlx.agent_tools import RecentRows
from rlx_fb import Explorer, Model
from rlx_fb_cpr.settings import FBCPRSettings


class TrackingExplorer(Explorer):
    """Each environment has its own window and phase, so episodes need not run in lockstep."""

    def __init__(
        self,
        settings: FBCPRSettings,
        model: Model,
        recent_z: RecentRows,
        env: rlx.EnvSpec,
        seed: int,
        expert: rlx.WindowSource,
        action_repeat: int = 1,
    ) -> None:
        super().__init__(settings, model, recent_z, env, seed)
        self._expert = expert
        self._share = settings.expert_rollout_share
        self._window = settings.expert_window
        self._steps = settings.expert_rollout_steps
        self._repeat = action_repeat
        self._tracking = np.zeros(env.num_envs, bool)
        self._tasks = torch.zeros(env.num_envs, self._steps, model.z_dim, device=model.device)

    def refresh_tasks(self) -> None:
        super().refresh_tasks()
        # A transition lasts as many frames of the clip as it has env steps.
        phase = self.episode_step % math.ceil(self._steps / self._repeat) * self._repeat
        starting = np.flatnonzero(phase == 0)
        if len(starting):
            chosen = self._choose(starting)
            self._tracking[starting] = False
            self._tracking[chosen] = True
            if len(chosen):
                frames = self._expert.sample_windows(len(chosen), self._steps)
                self._tasks[chosen] = self.model.tracking_z(frames, self._window)
        tracking = np.flatnonzero(self._tracking)
        self.z[tracking] = self._tasks[tracking, phase[tracking]]

    def _choose(self, starting: rlx.Array) -> rlx.Array:
        """The configured share of `starting`, without replacement."""
        count = self._share * len(starting)
        if len(starting) < len(self._tracking):
            # Always rounding down would never choose an environment that starts alone.
            count += torch.rand((), generator=self.generator, device=self.model.device).item()
        order = torch.randperm(len(starting), generator=self.generator, device=self.model.device)
        return starting[order[: int(count)].cpu().numpy()]

    def state_dict(self) -> rlx.State:
        return super().state_dict() | {"tracking": self._tracking, "tasks": torch_tools.to_state(self._tasks)}

    def load_state_dict(self, state: rlx.State) -> None:
        super().load_state_dict(state)
        # Expert rollouts may have been switched on, or their length changed, for this resume.
        if "tasks" in state and state["tasks"].shape == self._tasks.shape:
            self._tracking = state["tracking"].copy()
            self._tasks.copy_(torch_tools.from_state(state["tasks"]))
