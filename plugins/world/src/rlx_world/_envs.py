"""The worlds as rlx envs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import mujoco
import numpy as np
from gymnasium import spaces

import rlx
from rlx_motions import Clips, find_files
from rlx_world import _rewards
from rlx_world._functions import UserFunction
from rlx_world._interface import control_interface
from rlx_world._models import model_files
from rlx_world._stored import stored_observations, stored_rewards, write_physics
from rlx_world._task import Task
from rlx_world._world import World, build_task, checked_rows
from rlx_world.settings import CartPoleSettings, DoublePendulumSettings, MazeSettings, MujocoSettings, PendulumSettings


class WorldEnv(rlx.Env):
    """A `World` as an env. A subclass gives its `Settings`, and `world_settings` to make a world of them.

    Its main observation group is `state`. A physics state is `qpos`, `qvel` and `act`, side by side.
    """

    task: ClassVar[str] = "mujoco"
    """The first argument of `World`."""
    task_steps: ClassVar[int | None] = None
    """As in `rlx.EnvSpec`."""

    @classmethod
    def world_settings(cls, settings: Any) -> dict[str, Any]:
        """The keywords of `World`, with `num_envs` and without `seed`."""
        return dict(settings)

    @classmethod
    def plan(cls, settings: Any) -> rlx.EnvSpec:
        return _describe(build_task(cls.task, cls.world_settings(settings)), cls.task_steps)

    def __init__(self, settings: Any, context: rlx.Context) -> None:
        self._task = build_task(self.task, self.world_settings(settings))
        self.world = World(self._task, seed=context.seed)
        self.spec = _describe(self._task, self.task_steps)
        self._endless = False

    def reset(self) -> rlx.Obs:
        self._endless = False
        return self._task.groups(self.world.reset())

    def step(self, action: rlx.Array) -> rlx.Step:
        outcome = self.world.step(action, autoreset=False)
        info = {name: getattr(outcome, name) for name in ("diverged", "episode_length", "episode_return")}
        info["physics"] = self._physics().astype(np.float32)
        if self._task.aux_terms:
            info["aux"] = self._task.aux(self.world.simulator.qpos, np.asarray(action))
        terminated, truncated = outcome.terminated, outcome.truncated
        if self._endless:
            terminated, truncated = outcome.diverged, np.zeros_like(truncated)
        obs = next_obs = self._task.groups(outcome.next_obs)
        if (ended := np.flatnonzero(terminated | truncated)).size:
            restarted = outcome.next_obs.copy()
            restarted[ended] = self.world.reset(ended)
            obs = self._task.groups(restarted)
        reward = outcome.reward.astype(np.float32)
        return rlx.Step(
            obs=obs, next_obs=next_obs, reward=reward, terminated=terminated, truncated=truncated, info=info
        )

    def start_from(self, physics: rlx.Array) -> rlx.Obs:
        states = self._checked(physics, self.spec.num_envs)
        self.world.reset()
        write_physics(self.world.simulator, states)
        self._endless = True
        return self._task.groups(self.world.observe())

    def observe_physics(self, physics: rlx.Array) -> rlx.Obs:
        return self._task.groups(stored_observations(self._task, self._checked(physics)))

    def function_rewards(self, functions: Sequence[Callable[..., Any]], physics: rlx.Array) -> rlx.Array:
        return stored_rewards(self._task, [UserFunction("reward", each) for each in functions], self._checked(physics))

    def pose(self, physics: rlx.Array) -> rlx.Array:
        """Joint positions without those of free joints, unless there are no others."""
        positions = self._task.joint_positions(np.array(physics)[:, : self.world.model.nq])
        internal = self._task.joints.internal
        return positions[:, internal] if internal.size else positions

    def task_starts(self) -> rlx.Array:
        """Those of new episodes."""
        self.reset()
        return self._physics()

    def goals(self, source: str | None = None) -> dict[str, rlx.Array]:
        return {}

    def at_rest(self, physics: rlx.Array) -> rlx.Array:
        model, resting = self.world.model, np.array(physics)
        resting[:, model.nq : model.nq + model.nv] = 0
        return resting

    def control_interface(self) -> dict[str, Any]:
        return control_interface(self._task)

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> rlx.Array:
        return self.world.picture(index, width, height)

    def state_dict(self) -> rlx.State:
        return {"world": self.world.state_dict(), "endless": self._endless}

    def load_state_dict(self, state: rlx.State) -> None:
        self.world.load_state_dict(state["world"])
        self._endless = bool(state["endless"])

    def close(self) -> None:
        self.world.close()

    def _checked(self, physics: rlx.Array, rows: int | None = None) -> rlx.Array:
        return checked_rows("physics states", physics, rows, self.spec.physics_size)

    def _physics(self) -> rlx.Array:
        simulator = self.world.simulator
        return np.concatenate([simulator.qpos, simulator.qvel, simulator.act], axis=1)


class DemonstratedEnv(WorldEnv):
    def demonstrations(self, source: str | None = None) -> Clips:
        clips = self._clips(source)
        return replace(clips, obs=self.observe_physics(clips.physics)) if clips else clips

    def goals(self, source: str | None = None) -> dict[str, rlx.Array]:
        """The last frame of each clip and, unless the clips are others, the model's named keyframes."""
        model = self.world.model
        goals = {f"{clip.name}_{len(clip.physics) - 1}": clip.physics[-1] for clip in self._clips(source)}
        for key in map(model.key, range(model.nkey if source is None else 0)):
            if key.name:
                goals[key.name] = np.concatenate([key.qpos, key.qvel, key.act], dtype=np.float32)
        return {name: self.at_rest(state[None])[0] for name, state in goals.items()}

    def _clips(self, source: str | None) -> Clips:
        return self._task.clips if source is None else self._task.read_clips(source)


class RewardTasksEnv(WorldEnv):
    reward_functions: ClassVar[Mapping[str, _rewards.Reward]]

    def reward_tasks(self) -> list[str]:
        return list(self.reward_functions)

    def rewards(self, tasks: Sequence[str], physics: rlx.Array) -> rlx.Array:
        if unknown := [name for name in tasks if name not in self.reward_functions]:
            raise rlx.InputError(f"{self.task} has no task {unknown[0]!r}; it has {', '.join(self.reward_functions)}")
        states = self._checked(physics)
        return np.array([self.reward_functions[name](states) for name in tasks], np.float32)


class MujocoEnv(DemonstratedEnv):
    """Any MJCF or URDF model, with the user's own reward, endings and demonstrations."""

    Settings = MujocoSettings

    @classmethod
    def files_at(cls, path: str) -> list[Path]:
        return model_files(path) if Path(path).is_file() else find_files(path, any_txt=True)[0]

    def set_priorities(self, weights: Mapping[str, float]) -> None:
        """Sets how often each demonstration starts an episode."""
        self._task.clips.set_priorities(weights)

    def state_dict(self) -> rlx.State:
        return super().state_dict() | {"priorities": self._task.clips.named_priorities()}

    def load_state_dict(self, state: rlx.State) -> None:
        super().load_state_dict(state)
        if state.get("priorities"):
            self.set_priorities(state["priorities"])


class PendulumEnv(RewardTasksEnv):
    """Swing a pendulum up."""

    Settings = PendulumSettings
    task = "pendulum"
    reward_functions = _rewards.PENDULUM


class DoublePendulumEnv(WorldEnv):
    """Swing a double pendulum up."""

    Settings = DoublePendulumSettings
    task = "double_pendulum"


class CartPoleEnv(WorldEnv):
    """Balance a pole on a cart."""

    Settings = CartPoleSettings
    task = "cartpole"


class MazeEnv(DemonstratedEnv, RewardTasksEnv):
    """Push a point mass round a block."""

    Settings = MazeSettings
    task = "maze"
    reward_functions = _rewards.MAZE


def _describe(task: Task, task_steps: int | None) -> rlx.EnvSpec:
    model, num_envs = task.model, task.settings.num_envs
    if not model.nu:
        raise rlx.InputError(f"{task.name} has no actuators, so an agent has nothing to control")
    state_size = mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_INTEGRATION)
    frames = task.clips.lengths
    groups: Any = {name: spaces.Box(-np.inf, np.inf, (size,), np.float32) for name, size in task.group_sizes.items()}
    return rlx.EnvSpec(
        num_envs=num_envs,
        observation_space=spaces.Dict(groups),
        action_space=spaces.Box(-1.0, 1.0, (model.nu,), np.float32),
        episode_steps=task.episode_steps,
        task_steps=task_steps,
        control_period=task.control_period,
        physics_size=model.nq + model.nv + model.na,
        aux_terms=dict(task.aux_terms),
        demonstration_groups=tuple(groups) if frames else (),
        demonstration_frames=frames,
        unrecorded=task.force_columns(),
        memory_bytes=2 * model.nbuffer + 8 * num_envs * (state_size + 2 * task.observation_space.shape[0]),
        notices=tuple(task.notices),
    )
