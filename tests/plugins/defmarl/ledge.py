"""A toy team env in which greed is unsafe."""

import numpy as np
from gymnasium import spaces

import rlx
from rlx_protocols import TeamSpec

STEPS = 8
UNITS = 0.001
"""The constraint is a plain signed distance, in units that make it tiny."""


class Ledge(rlx.Env):
    """Two agents start near 0, and pay for their distance from 1. Beyond 0.6 is unsafe.

    Standing still costs 0.8 an episode, and the best safe policy about 0.41.
    """

    @classmethod
    def plan(cls, settings):
        return rlx.EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(nodes=spaces.Box(-1, 1, (2, 2)), edges=spaces.Box(0, 1, (2, 2), bool)),
            action_space=spaces.Box(-1, 1, (2, 1)),
            episode_steps=STEPS,
            team=TeamSpec(num_agents=2, constraints=("ledge",), return_range=(-1.5, 0.5), edge_size=1),
        )

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self._rng = np.random.default_rng(context.seed)

    def _observe(self):
        nodes = np.stack([self._x, np.ones_like(self._x)], axis=2, dtype=np.float32)
        return {"nodes": nodes, "edges": np.zeros((len(nodes), 2, 2), bool)}

    def reset(self):
        self._x, self._elapsed = self._rng.uniform(-0.2, 0.2, (self.spec.num_envs, 2)), 0
        return self._observe()

    def step(self, action):
        beyond, reward = self._x[..., None] - 0.6, -0.1 * (1 - self._x).mean(axis=1, dtype=np.float32)
        self._x, self._elapsed = np.clip(self._x + 0.3 * action[..., 0], -1, 1), self._elapsed + 1
        next_obs, ended = self._observe(), np.full(len(reward), self._elapsed == STEPS)
        return rlx.Step(
            obs=self.reset() if ended[0] else next_obs,
            next_obs=next_obs,
            reward=reward,
            terminated=np.zeros_like(ended),
            truncated=ended,
            info={"constraints": (UNITS * beyond).astype(np.float32)},
        )
