"""A world as a Stable-Baselines3 env. This is the only module that imports PyTorch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import rlx
from rlx_world._world import World

try:
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import VecEnv
except ImportError:
    raise rlx.InputError("Stable-Baselines3 is missing; run `pip install stable-baselines3`") from None


class WorldVecEnv(VecEnv):
    """All the worlds. It reports episodes as `Monitor` does, so it needs no `VecMonitor`."""

    metadata: dict[str, Any]

    def __init__(self, world: World, render_mode: str | None = None) -> None:
        self.world = world
        self.render_mode = render_mode
        super().__init__(world.num_envs, world.observation_space, world.action_space)
        self.metadata["render_fps"] = max(1, round(1 / world.control_period))

    def reset(self) -> rlx.Array:
        seeds = [seed for seed in self._seeds if seed is not None]
        self._reset_seeds()
        self._reset_options()
        return self.world.reset(seed=seeds or None)

    def step_async(self, actions: rlx.Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[rlx.Array, rlx.Array, rlx.Array, list[dict[str, Any]]]:
        outcome = self.world.step(self._actions)
        ended = outcome.terminated | outcome.truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(ended):
            infos[row] = {
                "terminal_observation": outcome.next_obs[row],
                "TimeLimit.truncated": not outcome.terminated[row],
                "diverged": bool(outcome.diverged[row]),
                "episode": {"r": float(outcome.episode_return[row]), "l": int(outcome.episode_length[row])},
            }
        return outcome.obs, outcome.reward.astype(np.float32), ended, infos

    def get_images(self) -> Sequence[rlx.Array]:
        return [self.world.picture(index) for index in range(self.num_envs)]

    def close(self) -> None:
        self.world.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        value = self.render_mode if attr_name == "render_mode" else getattr(self.world, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self._all_worlds(indices), attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        """Calls a method of the `World`, once for all."""
        return [getattr(self._all_worlds(indices), method_name)(*method_args, **method_kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _all_worlds(self, indices: Any) -> World:
        if sorted(self._get_indices(indices)) != list(range(self.num_envs)):
            raise rlx.InputError("the worlds are one object, so this applies to all of them: leave `indices` out")
        return self.world
