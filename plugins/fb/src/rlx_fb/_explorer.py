"""The actor with which FB explores."""

from typing import ClassVar

import numpy as np
import torch

import rlx
from rlx_fb._model import Model
from rlx_fb.settings import FBSettings
from rlx_toolkit import Checkpointed, RecentRows, perturb


class Explorer(Checkpointed, rlx.Actor):
    """Acts at random during the warm-up and then with noise, for a task that changes periodically."""

    checkpointed: ClassVar[tuple[str, ...]] = ("z", "generator", "episode_step", "_env_steps")

    def __init__(self, settings: FBSettings, model: Model, recent_z: RecentRows, env: rlx.EnvSpec, seed: int) -> None:
        self.model, self._settings, self._recent_z = model, settings, recent_z
        self.generator = torch.Generator(model.device).manual_seed(seed)
        self.z = model.uniform_z(env.num_envs, self.generator)
        self.episode_step = np.zeros(env.num_envs, np.int64)
        self._action_shape = (env.num_envs, *env.action_space.shape)
        self._env_steps = 0

    def refresh_tasks(self) -> None:
        """Gives a new task to each environment whose period has come round."""
        due = np.flatnonzero(self.episode_step % self._settings.z_period == 0)
        if not len(due):
            return
        recent = self._recent_z.rows
        if self._settings.mixed_rollouts and len(recent):
            self.z[due] = recent[torch.randint(len(recent), due.shape, generator=self.generator, device=recent.device)]
        else:
            self.z[due] = self.model.uniform_z(len(due), self.generator)

    def mean_action(self, obs: rlx.Obs) -> torch.Tensor:
        return self.model.mean_action(obs, self.z)

    def act(self, obs: rlx.Obs) -> rlx.Decision:
        self.refresh_tasks()
        draws = torch.empty(self._action_shape, device=self.model.device)
        if self._env_steps < self._settings.warmup_steps:
            action = draws.uniform_(-1, 1, generator=self.generator)
        else:
            noise = self._settings.actor.std * draws.normal_(generator=self.generator)
            action = perturb(self.mean_action(obs), noise)
        return rlx.Decision(action.cpu().numpy(), {"z": self.z.cpu().numpy().copy()})

    def observe(self, step: rlx.Step) -> None:
        self._env_steps += len(self.episode_step)
        self.episode_step = np.where(step.ended, 0, self.episode_step + 1)
