"""The actor that collects training data for a `ReferencePolicy`."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx_fb.reference._clips import Clips
from rlx_fb.reference._tasks import TaskSampler
from rlx_toolkit import Checkpointed, Groups, RecentRows, to_tensor, to_tensors, torch_tools

_NOISE_MEMORY = 0.5


class StrideMeans(Checkpointed):
    """Keeps the mean physics state of each stride, from which reward prompts are inferred.

    Among single states, most that have a given speed only sway through it, and the prompt would ask for much less.
    """

    checkpointed = ("_sums", "_counts")

    def __init__(self, env: rlx.EnvSpec, length: int, kept: RecentRows) -> None:
        self._kept, self._length = kept, length
        self._sums = np.zeros((env.num_envs, env.physics_size), np.float32)
        self._counts = np.zeros(env.num_envs, np.int64)

    def add(self, step: rlx.Step) -> None:
        self._sums += step.info["physics"]
        self._counts += 1
        is_whole = self._counts == self._length
        self._kept.push(torch.from_numpy(self._sums[is_whole] / self._length))
        self._sums[is_whole | step.ended], self._counts[is_whole | step.ended] = 0, 0


class ReferenceExplorer(Checkpointed, rlx.Actor):
    """Follows a `TaskSampler`'s prompts with noise that is correlated in time, and keeps a sample of the states."""

    checkpointed: ClassVar[tuple[str, ...]] = ("practice", "rng", "_noise", "needs_prompt", "_states")

    def __init__(self, agent: Any, clips: Clips, window: int, std: float) -> None:
        env, repeat = agent.env, agent.context.action_repeat
        self.model, self.policy, self.layout = agent.model, agent.model.actor, clips.layout
        self.practice = TaskSampler(agent.settings.practice, env, clips, window, repeat)
        self.rng, self._threads = np.random.default_rng(agent.explorer_seed), agent.settings.threads
        self.strides_per_transition = env.legged.stride_rate * env.control_period * repeat
        self._states = StrideMeans(env, max(1, round(1 / self.strides_per_transition)), agent.recent_states)
        self._std = std * np.linspace(0.3, 1.5, env.num_envs, dtype=np.float32)[:, None]
        self._noise = np.zeros((env.num_envs, len(self.layout.body_joints)), np.float32)
        self.needs_prompt = np.ones(env.num_envs, bool)

    @abstractmethod
    def decide(self, obs: Groups, noise: Tensor) -> tuple[Tensor, Groups]:
        """The action, with this noise on the correction, and what the replay keeps beside it."""

    def act(self, obs: rlx.Obs) -> rlx.Decision:
        with torch_tools.threads(self._threads):
            present = self.layout(to_tensors({name: obs[name] for name in self.layout.groups}, torch.device("cpu")))
            self.renew_prompts(np.flatnonzero(self.needs_prompt), present)
            fresh = self.rng.standard_normal(self._noise.shape, np.float32)
            self._noise = _NOISE_MEMORY * self._noise + (1 - _NOISE_MEMORY**2) ** 0.5 * fresh
            noise = to_tensor(self._std * self._noise, self.model.device)
            action, extras = self.decide(self.model.select(obs, self.policy.groups), noise)
        return rlx.Decision(action.cpu().numpy(), torch_tools.to_state(extras))

    def renew_prompts(self, envs: rlx.Array, present: Tensor) -> None:
        """Replaces the prompts of `envs`. `present` is the reference of each robot's own state."""
        if len(envs):
            self.practice.renew(envs, present[envs][:, self.layout.posture].numpy(), self.rng)

    def observe(self, step: rlx.Step) -> None:
        with torch_tools.threads(self._threads):
            state = torch.tensor(step.next_obs[self.layout.fall_group])
            self.fell_or_ended = self.layout.has_fallen(state, self.practice.prompts()).numpy() | step.ended
        self.needs_prompt = self.practice.advance(self.rng) | self.fell_or_ended
        self._states.add(step)
