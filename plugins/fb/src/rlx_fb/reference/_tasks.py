"""The prompts that the robot trains on. None comes from a task's reward."""

import numpy as np
import torch
from torch import Tensor

import rlx
from rlx_fb.reference._clips import Clips
from rlx_fb.settings import PracticeSettings
from rlx_toolkit import Checkpointed

_STEADY_SECONDS = 1.0
_P_GOAL, _P_BLEND, _P_ZERO_SPEED = 0.05, 0.5, 0.5
_LIMB_CANDIDATES = 2


class TaskSampler(Checkpointed):
    """Gives each environment a motion to track or a steady prompt, and another when that is over."""

    checkpointed = ("_frames", "is_steady", "_steady")

    def __init__(self, settings: PracticeSettings, env: rlx.EnvSpec, clips: Clips, window: int, repeat: int) -> None:
        assert env.control_period
        self._settings, self._window, self._repeat = settings, window, repeat
        self._layout, self._clips, self._limbs = clips.layout, clips, env.legged.limbs
        self._steady_frames = max(1, round(_STEADY_SECONDS / env.control_period))
        self._p_change = repeat * env.control_period / settings.seconds
        self._median = clips.frames.median(0).values
        self._frames = np.zeros(env.num_envs, np.int64)
        self.is_steady = np.zeros(env.num_envs, bool)
        self._steady = torch.zeros(env.num_envs, self._layout.size)

    def prompts(self, transitions_ahead: int = 0) -> Tensor:
        """The reference of each environment."""
        is_steady = torch.from_numpy(self.is_steady)[:, None]
        return torch.where(is_steady, self._steady, self._clips.ahead(self._later(transitions_ahead), self._window))

    def windows(self, transitions_ahead: int) -> Tensor:
        """Of shape (environments, window, size): the references whose mean `prompts` gives."""
        windows = self._clips.windows(self._later(transitions_ahead), self._window)
        windows.numpy()[self.is_steady] = self._steady.numpy()[self.is_steady, None]
        return windows

    def _later(self, transitions: int) -> rlx.Array:
        return np.minimum(self._frames + transitions * self._repeat, self._clips.last_frame[self._frames])

    def advance(self, rng: np.random.Generator) -> rlx.Array:
        """Moves on by one transition, and says which prompts are over."""
        last = self._clips.last_frame[self._frames]
        self._frames = np.minimum(self._frames + self._repeat, last)
        # A motion lasts twice as long, as joining the next takes longer.
        is_late = rng.random(len(last)) < np.where(self.is_steady, 1, 0.5) * self._p_change
        return is_late | (~self.is_steady & (self._frames == last))

    def renew(self, envs: rlx.Array, poses: rlx.Array, rng: np.random.Generator) -> None:
        """A robot that is in a frame of a clip, as at the start of an episode, goes on from that frame."""
        found = self._clips.find(poses)
        self._frames[envs] = frames = np.where(found < 0, self._clips.draw(rng, len(envs)), found)
        p_motion = np.where(found < 0, self._settings.p_join, 1 - self._settings.p_steady)
        self.is_steady[envs] = rng.random(len(envs)) >= p_motion
        self._steady[envs] = self._steady_prompts(frames, rng)

    def ask_for(self, envs: rlx.Array, references: Tensor) -> None:
        """Replaces the steady prompts of these environments, but for the limbs."""
        layout = self._layout
        is_kept = torch.nn.functional.pad(layout.is_limb, (0, layout.size - len(layout.is_limb))) > 0
        is_kept[-1] = True
        self._steady[envs] = layout.consistent(torch.where(is_kept, self._steady[envs], references))

    def _steady_prompts(self, frames: rlx.Array, rng: np.random.Generator) -> Tensor:
        """A reward's prompt is a mean over states of many clips, and may ask for what no clip shows as a whole."""
        settings, clips, count = self._settings, self._clips, len(frames)

        def chance(p: float, size: int = 1) -> Tensor:
            return torch.from_numpy(rng.random((count, size)) < p)

        own = clips.ahead(frames, self._steady_frames)
        blend = self._median.lerp(own, torch.from_numpy(rng.random((count, 1), np.float32) ** 2))
        z = torch.where(chance(_P_BLEND), blend, own)
        (low, high), sideways, turn = settings.forward, settings.sideways, settings.turn
        velocity = torch.from_numpy(rng.uniform((low, -sideways, -turn), (high, sideways, turn), (count, 3))).float()
        velocity *= ~chance(_P_ZERO_SPEED, 3)
        is_random = chance(settings.p_random_velocity)
        z = torch.where(is_random, blend, z)
        z[:, self._layout.velocity] = torch.where(is_random, velocity, z[:, self._layout.velocity])
        z[:, -1] = 1
        for limb in map(list, self._limbs):
            z[:, limb] = torch.where(chance(settings.p_other_limb), self._limb_poses(limb, count, rng), z[:, limb])
        goal = clips.frames[frames].clone()
        goal[:, self._layout.velocity] = 0
        return self._layout.consistent(torch.where(chance(_P_GOAL), goal, z))

    def _limb_poses(self, limb: list[int], count: int, rng: np.random.Generator) -> Tensor:
        """The most unusual of a few, since recordings mostly show arms that hang."""
        poses = self._clips.frames[self._clips.draw(rng, count * _LIMB_CANDIDATES)][:, limb].view(count, -1, len(limb))
        return poses[torch.arange(count), (poses - self._median[limb]).norm(dim=-1).argmax(1)]
