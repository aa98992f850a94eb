"""A world as a Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

import rlx
from rlx_world._simulator import world_indices
from rlx_world._world import World, checked_rows

_RENDER_MODES = ["rgb_array"]
_Info = dict[str, Any]


class GymnasiumEnv(gymnasium.Env[rlx.Array, rlx.Array]):
    """A world of one. `gymnasium.make` gives a task's name and its settings in place of the world."""

    metadata = {"render_modes": _RENDER_MODES}  # noqa: RUF012

    def __init__(self, world: World | str, render_mode: str | None = None, **settings: Any) -> None:
        self.world = world = _as_world(world, settings)
        if world.num_envs != 1:
            raise rlx.InputError(f"a single env needs num_envs=1, not {world.num_envs}; use GymnasiumVectorEnv")
        self.metadata, self.render_mode = _metadata(world, render_mode), render_mode
        self.observation_space, self.action_space = world.observation_space, world.action_space

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[rlx.Array, _Info]:
        super().reset(seed=seed)
        return self.world.reset(seed=None if seed is None else [seed])[0], {}

    def step(self, action: rlx.Array) -> tuple[rlx.Array, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != self.action_space.shape:
            raise rlx.InputError(f"the action must have shape {self.action_space.shape}, not {np.shape(action)}")
        outcome = self.world.step([action], autoreset=False)
        info = {"diverged": True} if outcome.diverged[0] else {}
        return outcome.obs[0], float(outcome.reward[0]), bool(outcome.terminated[0]), bool(outcome.truncated[0]), info

    def render(self) -> Any:
        return self.world.picture() if self.render_mode else None

    def close(self) -> None:
        self.world.close()


class GymnasiumVectorEnv(VectorEnv[rlx.Array, rlx.Array, rlx.Array]):
    """All the worlds. It behaves as a `SyncVectorEnv` of `GymnasiumEnv`s does, seeds and auto-reset modes included."""

    def __init__(
        self,
        world: World | str,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = ", ".join(mode.value for mode in AutoresetMode)
            raise rlx.InputError(f"autoreset_mode must be one of {modes}, not {autoreset_mode!r}") from None
        if max_episode_steps is not None:
            settings = {"time_limit": None, **settings, "episode_steps": max_episode_steps}
        self.world = world = _as_world(world, settings)
        self.num_envs = world.num_envs
        self.metadata = _metadata(world, render_mode) | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.single_observation_space, self.single_action_space = world.observation_space, world.action_space
        self.observation_space = batch_space(world.observation_space, self.num_envs)
        self.action_space = batch_space(world.action_space, self.num_envs)
        self._ended = np.zeros(self.num_envs, bool)
        self._obs = world.observe()

    def reset(self, *, seed: Any = None, options: _Info | None = None) -> tuple[rlx.Array, _Info]:
        rows = world_indices((options or {}).get("reset_mask"), self.num_envs)
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = list(range(seed, seed + self.num_envs))
        seeds = [None] * self.num_envs if seed is None else list(seed)
        if len(seeds) != self.num_envs:
            raise rlx.InputError(f"got {len(seeds)} seeds for {self.num_envs} worlds")
        if seeded := [row for row in rows if seeds[row] is not None]:
            self._obs[seeded] = self.world.reset(seeded, seed=[seeds[row] for row in seeded])
        if unseeded := [row for row in rows if seeds[row] is None]:
            self._obs[unseeded] = self.world.reset(unseeded)
        self._ended[rows] = False
        return self._obs.copy(), {}

    def step(self, actions: rlx.Array) -> tuple[rlx.Array, rlx.Array, rlx.Array, rlx.Array, dict[str, Any]]:
        if self._ended.any():
            return self._step_and_restart(actions)
        same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        outcome = self.world.step(actions, autoreset=same_step)
        info, ended = _report(outcome.diverged), outcome.terminated | outcome.truncated
        if not same_step:
            self._ended = ended
        elif ended.any():
            final_obs = np.full(self.num_envs, None, object)
            for row in np.flatnonzero(ended):
                final_obs[row] = outcome.next_obs[row]
            info = {"final_obs": final_obs, "_final_obs": ended, "final_info": info, "_final_info": ended.copy()}
        self._obs[:] = outcome.obs
        return outcome.obs, outcome.reward, outcome.terminated, outcome.truncated, info

    def render(self) -> Any:
        return tuple(self.world.picture(index) for index in range(self.num_envs)) if self.render_mode else None

    def close_extras(self, **kwargs: Any) -> None:
        self.world.close()

    def _step_and_restart(self, actions: rlx.Array) -> tuple[rlx.Array, rlx.Array, rlx.Array, rlx.Array, _Info]:
        """The step after some episodes ended: those worlds reset and ignore their actions."""
        ended, running = np.flatnonzero(self._ended), np.flatnonzero(~self._ended)
        if self.autoreset_mode is AutoresetMode.DISABLED:
            raise rlx.InputError(f"worlds {ended.tolist()} have ended: reset them with options={{'reset_mask': ...}}")
        actions = checked_rows("actions", actions, self.num_envs, self.world.model.nu)
        reward, (terminated, truncated, diverged) = np.zeros(self.num_envs), np.zeros((3, self.num_envs), bool)
        if running.size:
            outcome = self.world.step(actions[running], running, autoreset=False)
            self._obs[running], reward[running], diverged[running] = outcome.obs, outcome.reward, outcome.diverged
            terminated[running], truncated[running] = outcome.terminated, outcome.truncated
        self._obs[ended] = self.world.reset(ended)
        self._ended = terminated | truncated
        return self._obs.copy(), reward, terminated, truncated, _report(diverged)


def _as_world(world: World | str, settings: dict[str, Any]) -> World:
    """Gymnasium envs differ from each other until `reset` is given a seed."""
    return World(world, **{"seed": None} | settings) if isinstance(world, str) else world


def _metadata(world: World, render_mode: str | None) -> dict[str, Any]:
    if render_mode not in (None, *_RENDER_MODES):
        raise rlx.InputError(f"render_mode must be rgb_array or None, not {render_mode!r}")
    return {"render_modes": list(_RENDER_MODES), "render_fps": max(1, round(1 / world.control_period))}


def _report(diverged: rlx.Array) -> dict[str, Any]:
    return {"diverged": diverged, "_diverged": diverged.copy()} if diverged.any() else {}
