"""The actor with which an FB agent practises the prompts of `agent.practice`."""

import copy
import math

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx.agent_tools import RecentRows, perturb
from rlx.torch_tools import to_device
from rlx_fb.reference.clips import Clips
from rlx_fb.reference.model import ReferenceModel
from rlx_fb.reference.practice import TaskSampler
from rlx_fb.reference.visited import StrideMeans
from rlx_fb.settings import FBSettings
from rlx_fb.threads import torch_threads

_NOISE_MEMORY = 0.5


class PracticeExplorer(rlx.Actor):
    """Follows each prompt with noise that is correlated in time, and keeps a sample of the states."""

    def __init__(
        self,
        settings: FBSettings,
        env: rlx.EnvSpec,
        model: ReferenceModel,
        expert: rlx.ClipSource,
        visited: RecentRows,
        action_repeat: int,
        seed: int,
    ) -> None:
        assert settings.practice
        assert env.legged
        assert env.control_period
        self._model, self._policy, self._threads = model, model.controller, settings.threads
        self._layout = copy.deepcopy(model.encoder.layout).cpu()
        clips = Clips(expert, self._layout)
        if settings.gait_clock and not self._policy.stride.harmonics.any():
            self._policy.stride.fit(clips.references, env.control_period)
        self._practice = TaskSampler(
            settings.practice, env, self._layout, clips, settings.practice.window, action_repeat
        )
        self._states = StrideMeans(env, action_repeat, visited)
        turn = 2 * math.pi * env.legged.stride_rate * env.control_period * action_repeat
        self._tick = torch.tensor([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]]).to(
            model.device
        )
        self._rng = np.random.default_rng(seed)
        self._std = settings.actor.std * np.linspace(0.3, 1.5, env.num_envs, dtype=np.float32)[:, None]
        self._noise = np.zeros((env.num_envs, len(self._layout.body_joints)), np.float32)
        self._needs_prompt = np.ones(env.num_envs, bool)
        self._p_own, self._recent_share = settings.practice.p_own, min(turn / (2 * math.pi), 1)
        self._recent = torch.zeros(env.num_envs, self._layout.size)
        """Each robot's pose and velocity, as an exponential moving average over about one stride."""
        self._age = np.zeros(env.num_envs, np.int64)
        """The transitions since each robot was reset or fell."""

    def act(self, obs: rlx.Obs) -> rlx.Decision:
        with torch_threads(self._threads):
            self._renew_prompts(self._layout({name: torch.tensor(obs[name]) for name in self._layout.groups}))
            fresh = self._rng.standard_normal(self._noise.shape, np.float32)
            self._noise = _NOISE_MEMORY * self._noise + (1 - _NOISE_MEMORY**2) ** 0.5 * fresh
            read = self._model.select(obs, self._policy.groups)
            prompt, next_prompt = self._prompts(read["clock"])
            correction = perturb(self._policy.correction(read, prompt), self._model.tensor(self._std * self._noise))
            action = self._policy.action(prompt, correction)
        extras = {"prompt": prompt, "next_prompt": next_prompt, "correction": correction}
        return rlx.Decision(action.cpu().numpy(), {name: x.cpu().numpy() for name, x in extras.items()})

    def _renew_prompts(self, present: Tensor) -> None:
        """Updates the moving averages with each robot's present pose and velocity, and replaces finished prompts."""
        self._recent.lerp_(present, self._recent_share)
        self._recent[self._age == 0] = present[self._age == 0]
        if len(envs := np.flatnonzero(self._needs_prompt)):
            self._practice.renew(envs, present[envs][:, self._layout.posture].numpy(), self._rng)
            if len(settled := np.flatnonzero(self._age * self._recent_share > 2)):
                own = envs[self._rng.random(len(envs)) < self._p_own]
                self._practice.ask_for(own, self._recent[self._rng.choice(settled, len(own))])

    def _prompts(self, clock: Tensor) -> Tensor:
        """The prompts of this transition and of the next, each at its own phase of the gait."""
        windows = to_device(torch.stack([self._practice.windows(ahead) for ahead in (0, 1)]), clock.device)
        return self._policy.at_phase(
            self._model.encoder.code(windows).mean(-2), torch.stack([clock, clock @ self._tick])
        )

    def observe(self, step: rlx.Step) -> None:
        with torch_threads(self._threads):
            has_fallen = self._layout.has_fallen(torch.tensor(step.next_obs["gait"]), self._practice.prompts())
        self._needs_prompt = self._practice.advance(self._rng) | has_fallen.numpy() | step.ended
        self._age = np.where(has_fallen.numpy() | step.ended, 0, self._age + 1)
        self._states.add(step)

    def state_dict(self) -> rlx.State:
        return {
            "practice": self._practice.state_dict(),
            "rng": self._rng.bit_generator.state,
            "noise": self._noise,
            "needs_prompt": self._needs_prompt,
            "recent": self._recent.numpy(),
            "age": self._age,
            "states": self._states.state_dict(),
        }

    def load_state_dict(self, state: rlx.State) -> None:
        self._practice.load_state_dict(state["practice"])
        self._rng.bit_generator.state = state["rng"]
        self._noise, self._needs_prompt = state["noise"].copy(), state["needs_prompt"].copy()
        self._recent, self._age = torch.tensor(state["recent"]), state["age"].copy()
        self._states.load_state_dict(state["states"])
