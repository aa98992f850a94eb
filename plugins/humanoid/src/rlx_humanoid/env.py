"""Env `g1`: the task of BFM-Zero (arXiv 2511.04131), which is env `legged` with the G1's own data."""

from functools import cached_property
from typing import Any

import mujoco

import rlx
from rlx_humanoid.description import described
from rlx_humanoid.goals import published_frames
from rlx_humanoid.libraries import library_motions
from rlx_humanoid.mesh_free import mesh_free_spec
from rlx_humanoid.model import build_model
from rlx_humanoid.reward_tasks import TASKS
from rlx_humanoid.settings import LIBRARIES, G1Settings
from rlx_legged.clips import Library
from rlx_legged.model import fit_to_task
from rlx_legged.reward_tasks import Tasks
from rlx_legged.robot import Robot
from rlx_legged.task import LeggedTask


class G1(LeggedTask):
    """The Unitree G1, with 29 joints. A physics state is MuJoCo's qpos (36) followed by its qvel (35)."""

    Settings = G1Settings
    _settings: G1Settings

    @classmethod
    def _robot_of(cls, settings: G1Settings) -> Robot:
        return described(settings.gains)

    @classmethod
    def _model_of(cls, settings: G1Settings) -> mujoco.MjModel:
        return build_model(settings.model, settings.gains, settings.self_collision)

    @classmethod
    def _library_of(cls, settings: G1Settings, name: str | None) -> Library | None:
        return library_motions if name in LIBRARIES else None

    @classmethod
    def plan(cls, settings: G1Settings) -> rlx.EnvSpec:
        if settings.model is not None:
            build_model(settings.model)
        return super().plan(settings)

    @cached_property
    def _tasks(self) -> Tasks:
        return TASKS

    def goals(self, source: str | None = None) -> dict[str, rlx.Array]:
        """Those of the published goals that are in the env's own motions, or in those at `source`."""
        return {name: self.at_rest(state) for name, state in published_frames(self.whole_motions(source)).items()}

    def control_interface(self) -> dict[str, Any]:
        settings = self._settings
        own = {"gains": settings.gains, "legacy_angular_velocity": settings.legacy_angular_velocity}
        # A user's own file may need meshes, so only the built-in model travels with the policy.
        if settings.model is None:
            own["mjcf"] = fit_to_task(mesh_free_spec(), self._robot, settings.self_collision).to_xml()
        return super().control_interface() | own
