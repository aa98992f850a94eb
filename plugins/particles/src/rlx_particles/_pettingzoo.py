"""The particle tasks behind PettingZoo's parallel API."""

import pkgutil
from typing import Any

import numpy as np
from gymnasium import spaces

import rlx
from rlx_particles._tasks import Particles
from rlx_particles.plugin import rlx_envs

try:
    from pettingzoo import ParallelEnv
except ImportError:
    raise rlx.InputError("parallel_env needs PettingZoo; run `pip install pettingzoo`") from None


def parallel_env(task: str, render_mode: str | None = None, **settings: Any) -> "ParallelParticles":
    """One environment of a task, such as `target`, with the settings that a recipe would give it.

    An agent observes one row per node: what kind of node it is and its state relative to the agent's, or zeros if it
    is out of sight. The agent's own row holds its absolute state. Each agent gets the team's reward, and its
    `constraints` in the info.
    """
    tasks = {offer.name: offer.target for offer in rlx_envs()}
    if task not in tasks:
        raise rlx.InputError(f"there is no particle task {task!r}; choose from {', '.join(tasks)}")
    if render_mode not in (None, "rgb_array"):
        raise rlx.InputError(f"render_mode: {render_mode!r} is not offered; use 'rgb_array' or None")
    task_type = pkgutil.resolve_name(tasks[task])
    return ParallelParticles(task_type, task_type.Settings(num_envs=1, **settings), render_mode)


class ParallelParticles(ParallelEnv):  # type: ignore[misc]
    """See `parallel_env`."""

    def __init__(self, task_type: type[Particles], settings: Any, render_mode: str | None) -> None:
        self.metadata = {"name": f"rlx_{task_type.__name__.lower()}", "render_modes": ["rgb_array"]}
        self.render_mode = render_mode
        self._build = lambda seed: task_type(settings, rlx.Context(seed=seed))
        self._env = self._build(np.random.SeedSequence().entropy)
        self.possible_agents = [f"agent_{index}" for index in range(settings.num_agents)]
        self.agents: list[str] = []
        shape = self._env.spec.groups["nodes"].shape
        self.observation_spaces = {name: spaces.Box(-np.inf, np.inf, shape) for name in self.possible_agents}
        self.action_spaces = {name: spaces.Box(-1, 1, (2,)) for name in self.possible_agents}

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Box:
        return self.action_spaces[agent]

    def _views(self, obs: rlx.Obs) -> dict[str, rlx.Array]:
        nodes, views = obs["nodes"][0], {}
        for index, name in enumerate(self.possible_agents):
            view = nodes.copy()
            view[:, :4] -= nodes[index, :4]
            view[~obs["edges"][0, index]] = 0
            view[index] = nodes[index]
            views[name] = view
        return views

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        if seed is not None:
            self._env = self._build(seed)
        self.agents = list(self.possible_agents)
        return self._views(self._env.reset()), {name: {} for name in self.agents}

    def step(self, actions: dict[str, rlx.Array]) -> tuple[dict[str, Any], ...]:
        if not (names := self.agents):
            raise rlx.InputError("no episode is under way; call reset first")
        step = self._env.step(np.array([[actions[name] for name in names]], np.float32))
        if ended := bool(step.truncated[0]):
            self.agents = []
        return (
            self._views(step.next_obs),
            dict.fromkeys(names, float(step.reward[0])),
            dict.fromkeys(names, False),
            dict.fromkeys(names, ended),
            {name: {"constraints": row} for name, row in zip(names, step.info["constraints"][0], strict=True)},
        )

    def render(self) -> rlx.Array | None:
        return self._env.picture() if self.render_mode else None
