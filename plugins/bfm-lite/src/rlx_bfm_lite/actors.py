"""The actors: one that practises, and one that follows prompts."""

import numpy as np
import torch

import rlx
from rlx.agent_tools import Groups, PromptFollower
from rlx_bfm_lite.code import GROUPS, Code
from rlx_bfm_lite.networks import CORRECTION_UNIT, Policy
from rlx_bfm_lite.settings import BFMLiteSettings
from rlx_fb import torch_threads
from rlx_fb.reference import StrideMeans, TaskSampler

_NOISE_MEMORY = 0.5


def tensors(obs: rlx.Obs, names: tuple[str, ...], device: torch.device | None = None) -> Groups:
    if missing := [name for name in names if name not in obs]:
        raise rlx.InputError(f"the agent reads {', '.join(missing)}, but these observations have only {', '.join(obs)}")
    return {name: torch.tensor(obs[name], dtype=torch.float32, device=device) for name in names}


def follower(policy: Policy, num_envs: int, threads: int, height: float, repeat: int) -> PromptFollower:
    """Takes the mean action for its prompt. Until it is given one, it holds the default pose."""

    def mean_action(obs: rlx.Obs, z: torch.Tensor) -> torch.Tensor:
        with torch_threads(threads):
            return policy(tensors(obs, policy.groups, z.device), z)

    prompt = np.zeros((num_envs, policy.code.size), np.float32)
    prompt[:, policy.code.height - 1] = -1
    prompt[:, policy.code.height] = height
    return PromptFollower(mean_action, prompt, policy.boost.device, repeat)


class Explorer(rlx.Actor):
    """Follows the prompts of `practice` with noise that is correlated in time, and keeps a sample of the states."""

    def __init__(
        self,
        settings: BFMLiteSettings,
        policy: Policy,
        code: Code,
        practice: TaskSampler,
        states: StrideMeans,
        seed: int,
    ) -> None:
        self._policy, self._code, self._practice, self._states = policy, code, practice, states
        self._threads = settings.threads
        self._rng = np.random.default_rng(seed)
        count = len(practice.prompts())
        self._std = settings.actor.std / CORRECTION_UNIT * np.linspace(0.3, 1.5, count, dtype=np.float32)[:, None]
        self._noise = np.zeros((count, len(code.body_joints)), np.float32)
        self._last_correction = np.zeros_like(self._noise)
        self._needs_prompt = np.ones(count, bool)

    def act(self, obs: rlx.Obs) -> rlx.Decision:
        with torch_threads(self._threads):
            if len(envs := np.flatnonzero(self._needs_prompt)):
                self._practice.renew(envs, obs["pose"][envs], self._rng)
            fresh = self._rng.standard_normal(self._noise.shape, np.float32)
            self._noise = _NOISE_MEMORY * self._noise + (1 - _NOISE_MEMORY**2) ** 0.5 * fresh
            z = self._practice.prompts().to(self._policy.boost.device)
            read = tensors(obs, self._policy.groups, z.device)
            target = self._policy.gait(z, read["clock"])
            correction = self._policy.correction(read, target) + torch.from_numpy(self._std * self._noise).to(z.device)
            action = self._policy.action(target, correction)
            extras = {"z": z, "next_z": self._practice.prompts(1), "correction": correction}
        stored = {name: x.cpu().numpy() for name, x in extras.items()} | {"last_correction": self._last_correction}
        self._last_correction = stored["correction"].copy()
        return rlx.Decision(action.cpu().numpy(), stored)

    def observe(self, step: rlx.Step) -> None:
        with torch_threads(self._threads):
            has_fallen = self._code.has_fallen(self._code(tensors(step.next_obs, GROUPS)), self._practice.prompts())
        self._needs_prompt = self._practice.advance(self._rng) | has_fallen.numpy() | step.ended
        self._last_correction[step.ended] = 0
        self._states.add(step)

    def state_dict(self) -> rlx.State:
        return {
            "practice": self._practice.state_dict(),
            "rng": self._rng.bit_generator.state,
            "noise": self._noise,
            "last_correction": self._last_correction,
            "needs_prompt": self._needs_prompt,
            "states": self._states.state_dict(),
        }

    def load_state_dict(self, state: rlx.State) -> None:
        self._practice.load_state_dict(state["practice"])
        self._rng.bit_generator.state = state["rng"]
        self._noise, self._needs_prompt = state["noise"].copy(), state["needs_prompt"].copy()
        self._last_correction = state["last_correction"].copy()
        self._states.load_state_dict(state["states"])
