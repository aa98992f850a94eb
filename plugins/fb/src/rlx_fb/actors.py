"""The actor with which FB explores."""

import numpy as np
import torch

import rlx
from rlx import torch_tools
from rlx.agent_tools import RecentRows, perturb
from rlx_fb.model import Model
from rlx_fb.settings import FBSettings


class Explorer(rlx.Actor):
    """Acts at random during the warm-up and then with noise, for a task that changes periodically."""

    def __init__(self, settings: FBSettings, model: Model, recent_z: RecentRows, env: rlx.EnvSpec, seed: int) -> None:
        self.model = model
        self.generator = torch.Generator(model.device).manual_seed(seed)
        self.z = model.uniform_z(env.num_envs, self.generator)
        self.episode_step = np.zeros(env.num_envs, np.int64)
        self._settings = settings
        self._recent_z = recent_z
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

    def state_dict(self) -> rlx.State:
        state = torch_tools.to_state({"z": self.z, "generator": self.generator.get_state()})
        return {**state, "episode_step": self.episode_step, "env_steps": self._env_steps}

    def load_state_dict(self, state: rlx.State) -> None:
        self.z.copy_(torch_tools.from_state(state["z"]))
        torch_tools.load_generator(self.generator, state["generator"])
        self.episode_step = state["episode_step"].copy()
        self._env_steps = state["env_steps"]
