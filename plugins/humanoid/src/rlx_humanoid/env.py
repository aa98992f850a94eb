"""Env `g1`: the task of BFM-Zero (arXiv 2511.04131), which is env `legged` with the G1's own data."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import rlx
from rlx_humanoid.description import described
from rlx_humanoid.goals import published_frames
from rlx_humanoid.libraries import library_motions
from rlx_humanoid.model import assemble
from rlx_humanoid.reward_tasks import TASKS
from rlx_humanoid.settings import LIBRARIES, G1Settings
from rlx_legged import Assembly, LeggedTask, Library
from rlx_legged.reward_tasks import Tasks


class G1(LeggedTask):
    """The Unitree G1, with 29 joints. A physics state is MuJoCo's qpos (36) followed by its qvel (35)."""

    Settings = G1Settings
    _settings: G1Settings

    @classmethod
    def _assemble(cls, settings: G1Settings) -> Assembly:
        robot = replace(
            described(settings.gains),
            action_scale=settings.action_scale,
            clips_have_world_spin=settings.legacy_angular_velocity,
        )
        return assemble(settings.model, robot, settings.self_collision)

    @classmethod
    def _library_of(cls, settings: G1Settings, name: str | None) -> Library | None:
        return library_motions if name in LIBRARIES else None

    @cached_property
    def _tasks(self) -> Tasks:
        return TASKS

    def goals(self, source: str | None = None) -> dict[str, rlx.Array]:
        """Those of the published goals that are in the env's own motions, or in those at `source`."""
        return {name: self.at_rest(state) for name, state in published_frames(self.whole_motions(source)).items()}

    def control_interface(self) -> dict[str, Any]:
        own = self._settings.model_dump(include={"gains", "legacy_angular_velocity"})
        return super().control_interface() | own
