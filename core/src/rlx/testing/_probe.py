"""The env from which buffers are filled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rlx import Array, Context, Env, EnvSettings, EnvSpec, Obs, State, Step, import_code

_CLIPS = {"short": 9, "middle": 14, "long": 23}


class Probe(Env):
    """Every value is a new random number, so a row shows where it came from. Episodes end often, and out of step."""

    @classmethod
    def plan(cls, settings: EnvSettings) -> EnvSpec:
        return EnvSpec(
            num_envs=settings.num_envs,
            observation_space=spaces.Dict(
                {"state": spaces.Box(0, 1, (3,)), "grid": spaces.Box(0, 255, (2, 3), np.uint8)}
            ),
            action_space=spaces.Box(-1, 1, (2,)),
            aux_terms={"effort": -1.0},
            physics_size=3,
            demonstration_groups=("grid", "state"),
            demonstration_frames=_CLIPS,
        )

    def __init__(self, settings: EnvSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._rng = np.random.default_rng(context.seed)

    def reset(self) -> Obs:
        return self.observe_physics(self._draw(3))

    def step(self, action: Array) -> Step:
        physics, fate = self._draw(3), self._draw()
        return Step(
            obs=self.observe_physics(np.where(fate[:, None] < 0.3, self._draw(3), physics)),
            next_obs=self.observe_physics(physics),
            reward=self._draw(),
            terminated=fate < 0.15,
            truncated=(fate >= 0.15) & (fate < 0.3),
            info={"aux": self._draw(1), "physics": physics},
        )

    def start_from(self, physics: Array) -> Obs:
        return self.observe_physics(physics)

    def observe_physics(self, physics: Array) -> Obs:
        return {"state": physics.copy(), "grid": (255 * np.stack([physics, 1 - physics], axis=1)).astype(np.uint8)}

    def pose(self, physics: Array) -> Array:
        return physics

    def demonstrations(self, source: str | None = None) -> Sequence[Any]:
        paths = {name: np.random.default_rng(size).random((size, 3), np.float32) for name, size in _CLIPS.items()}
        clip = import_code("rlx:Demonstration")
        return [clip(name=name, obs=self.observe_physics(path), physics=path) for name, path in paths.items()]

    def state_dict(self) -> State:
        return {"rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: State) -> None:
        self._rng.bit_generator.state = state["rng"]

    def _draw(self, *shape: int) -> Array:
        return self._rng.random((self.spec.num_envs, *shape), np.float32)
