"""A point on a plane, whose action is its velocity: the smallest env with all that the FB family can use."""

import numpy as np
from gymnasium import spaces

import rlx
from rlx_protocols import Demonstration

FRAMES = 21


class PointSettings(rlx.EnvSettings):
    episode_steps: int = 20
    clips: int = 8


class Point(rlx.Env):
    Settings = PointSettings

    @classmethod
    def plan(cls, settings):
        plane = spaces.Box(-1, 1, (2,))
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict({"last_action": plane, "position": plane}),
            action_space=plane,
            episode_steps=settings.episode_steps,
            aux_terms={"effort": -1.0, "height": 0.0},
            physics_size=2,
            demonstration_groups=("position",),
            demonstration_frames={f"ray{index}": FRAMES for index in range(settings.clips)},
        )

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.rng = np.random.default_rng(context.seed)
        self.position = np.zeros((settings.num_envs, 2), np.float32)
        self.steps = 0
        self.limited = True

    def reset(self):
        obs = self.start_from(self.rng.uniform(-1, 1, self.position.shape))
        self.limited = True
        return obs

    def start_from(self, physics):
        self.position, self.steps, self.limited = physics.astype(np.float32), 0, False
        return {"last_action": np.zeros_like(self.position), "position": self.position}

    def step(self, action):
        self.position = position = np.clip(self.position + 0.2 * action, -1, 1).astype(np.float32)
        self.steps += 1
        next_obs = {"last_action": action.astype(np.float32), "position": position}
        ended = self.limited and self.steps == self.spec.episode_steps
        return rlx.Step(
            obs=self.reset() if ended else next_obs,
            next_obs=next_obs,
            reward=np.zeros(len(action), np.float32),
            terminated=np.zeros(len(action), bool),
            truncated=np.full(len(action), ended),
            info={"physics": position, "aux": np.stack([np.square(action).sum(1), position[:, 1] + 1], 1)},
        )

    def observe_physics(self, physics):
        return {"position": physics.astype(np.float32)}

    def pose(self, physics):
        return physics

    def demonstrations(self, source=None):
        """Rays from the centre. Any other source gives the same rays at half the length."""
        clips = []
        for index, name in enumerate(self.spec.demonstration_frames):
            angle = 2 * np.pi * index / len(self.spec.demonstration_frames)
            radii = np.linspace(0, 0.45 if source else 0.9, FRAMES)
            path = np.outer(radii, [np.cos(angle), np.sin(angle)]).astype(np.float32)
            clips.append(Demonstration(name=name, obs=self.observe_physics(path), physics=path))
        return clips

    def state_dict(self):
        return {"position": self.position, "steps": self.steps, "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state):
        self.position, self.steps = state["position"].copy(), state["steps"]
        self.rng.bit_generator.state = state["rng"]
