"""The envs, on the models that the package dm_control installs."""

import importlib.util
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import mujoco
import numpy as np

import rlx
from rlx_control import _tasks
from rlx_control.settings import CheetahSettings, WalkerSettings
from rlx_world import WorldEnv, load_spec

# The cheetah's file sets it, which a user cannot change.
warnings.filterwarnings("ignore", "compiler attribute 'settotalmass' is deprecated", module="rlx_world")


class _ControlEnv(WorldEnv):
    task_steps = 1000
    domain: ClassVar[str]
    frame_skip: ClassVar[int]
    reward_functions: ClassVar[Mapping[str, _tasks.Reward]]

    @classmethod
    def world_settings(cls, settings: Any) -> dict[str, Any]:
        return {
            **{key: getattr(settings, key) for key in ("num_envs", "threads", "episode_steps", "subgroups")},
            "model": _load_model(cls.domain),
            "frame_skip": cls.frame_skip,
            "time_limit": None,
            "observation": f"rlx_control._tasks:observe_{cls.domain}",
            "reset": f"rlx_control._tasks:reset_{cls.domain}",
            "reward": cls.reward_functions[settings.task] if settings.task else settings.reward,
        }

    @classmethod
    def plan(cls, settings: Any) -> rlx.EnvSpec:
        return replace(super().plan(settings), reward_task=settings.task or settings.reward)

    def __init__(self, settings: Any, context: rlx.Context) -> None:
        super().__init__(settings, context)
        self.spec = replace(self.spec, reward_task=settings.task or settings.reward)
        own = {settings.reward: rlx.import_code(settings.reward, "env.reward")} if settings.reward else {}
        self._functions = {**self.reward_functions, **own}

    def reward_tasks(self) -> list[str]:
        return list(self.reward_functions)

    def rewards(self, tasks: Sequence[str], physics: rlx.Array) -> rlx.Array:
        for name in tasks:
            if name not in self._functions:
                raise rlx.InputError(f"{self.domain} has no task {name!r}; it has {', '.join(self.reward_functions)}")
        return self.function_rewards([self._functions[name] for name in tasks], physics).astype(np.float32)

    def pose(self, physics: rlx.Array) -> rlx.Array:
        """The angles of the legs' joints."""
        return super().pose(physics)[:, 3:]

    def picture(self, index: int = 0, width: int = 480, height: int = 360) -> rlx.Array:
        return self.world.picture(index, width, height, "side")


class Walker(_ControlEnv):
    """The planar walker of DeepMind Control."""

    Settings = WalkerSettings
    domain = "walker"
    frame_skip = 10
    reward_functions = _tasks.WALKER

    def reward_tasks(self) -> list[str]:
        """Papers report either `spin` or `flip` as the fourth."""
        return ["stand", "walk", "run", "spin"]


class Cheetah(_ControlEnv):
    """The cheetah of DeepMind Control."""

    Settings = CheetahSettings
    domain = "cheetah"
    frame_skip = 1
    reward_functions = _tasks.CHEETAH


def _load_model(domain: str) -> mujoco.MjSpec:
    # The package is only looked for, since importing its suite would load OpenGL.
    package = importlib.util.find_spec("dm_control")
    if package is None or package.origin is None:
        raise rlx.InputError(f"{domain}: its model comes with dm_control; run `pip install --no-deps dm_control`")
    spec = load_spec(Path(package.origin).with_name("suite") / f"{domain}.xml")
    # The sensor of speed would run in every substep. The world adds its own if a reward needs one.
    for sensor in spec.sensors:
        spec.delete(sensor)
    return spec
