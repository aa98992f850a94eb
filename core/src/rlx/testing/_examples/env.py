"""An env: a point on a plane that is rewarded for moving towards the centre."""

from collections.abc import Mapping

import numpy as np
from gymnasium import spaces
from pydantic import PositiveFloat, PositiveInt

import rlx

SIDES = {"east": (0.7, 0.0), "north": (0.0, 0.7), "west": (-0.7, 0.0), "south": (0.0, -0.7)}


class ExampleEnvSettings(rlx.EnvSettings):
    """A point whose action is its velocity."""

    episode_steps: PositiveInt = 20
    """Steps after which an episode is truncated."""
    speed: PositiveFloat = 0.1
    """The distance that an action of 1 moves the point along an axis."""
    goal_radius: PositiveFloat = 0.1
    """An episode terminates when the point is this near the centre."""


class ExampleEnv(rlx.Env):
    """Steps all of its environments with whole-array operations."""

    Settings = ExampleEnvSettings

    @classmethod
    def plan(cls, settings: ExampleEnvSettings) -> rlx.EnvSpec:
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict({"state": spaces.Box(-1, 1, (2,))}),
            action_space=spaces.Box(-1, 1, (2,)),
            episode_steps=settings.episode_steps,
        )

    def __init__(self, settings: ExampleEnvSettings, context: rlx.Context) -> None:
        super().__init__(settings, context)
        self.settings = settings
        self.rng = np.random.default_rng(context.seed)
        self.position: rlx.Array = np.zeros((settings.num_envs, 2), np.float32)
        self.age = np.zeros(settings.num_envs, np.int64)
        self.priorities = np.full(len(SIDES), 1 / len(SIDES))

    def reset(self) -> rlx.Obs:
        self._restart(np.ones(self.spec.num_envs, bool))
        return self._observe()

    def step(self, action: rlx.Array) -> rlx.Step:
        distance_before = np.linalg.norm(self.position, axis=1)
        self.position = (self.position + self.settings.speed * action).clip(-1, 1).astype(np.float32)
        self.age += 1
        distance = np.linalg.norm(self.position, axis=1)
        terminated = distance < self.settings.goal_radius
        truncated = ~terminated & (self.age >= self.settings.episode_steps)
        next_obs = self._observe()
        self._restart(terminated | truncated)
        return rlx.Step(
            obs=self._observe(),
            next_obs=next_obs,
            reward=distance_before - distance,
            terminated=terminated,
            truncated=truncated,
        )

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        """Optional: lets a prioritizer say how often episodes start on each side."""
        self.priorities = np.array([weights[side] for side in SIDES])

    def state_dict(self) -> rlx.State:
        rng = self.rng.bit_generator.state
        return {"position": self.position, "age": self.age, "priorities": self.priorities, "rng": rng}

    def load_state_dict(self, state: rlx.State) -> None:
        self.position = state["position"].copy()
        self.age = state["age"].copy()
        self.priorities = state["priorities"].copy()
        self.rng.bit_generator.state = state["rng"]

    def _observe(self) -> rlx.Obs:
        # A copy, as buffers and agents may keep what they are given.
        return {"state": self.position.copy()}

    def _restart(self, ended: rlx.Array) -> None:
        starts = self.rng.choice(list(SIDES.values()), size=ended.sum(), p=self.priorities)
        self.position[ended] = starts + self.rng.uniform(-0.2, 0.2, starts.shape)
        self.age[ended] = 0
