"""Env `g1`: the task of BFM-Zero (arXiv 2511.04131), which is env `legged` with the G1's own data."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import rlx
from rlx_humanoid._description import described
from rlx_humanoid._model import assemble
from rlx_humanoid._motions import library_motions
from rlx_humanoid._reward_tasks import TASKS
from rlx_humanoid.settings import LIBRARIES, G1Settings
from rlx_legged import Assembly, LeggedTask, Library
from rlx_legged.reward_tasks import Tasks
from rlx_legged.settings import STARTER_RISE

_GOAL_FRAMES = {
    "fallAndGetUp1_subject4": (2193, 2230, 3350, 5015),
    "dance1_subject2": (1150, 2877),
    "dance1_subject3": (505, 4024, 4700),
    "dance2_subject4": (670, 700),
    "fight1_subject3": (5559, 10229, 11981),
    "fightAndSports1_subject1": (252, 745, 1009),
    "walk2_subject1": (2588, 11375, 11384),
    "walk3_subject3": (9044,),
}
"""The goal poses of BFM-Zero: frames of LAFAN1 motions, counted at 50 Hz."""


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
        return library_motions if name in (*LIBRARIES, STARTER_RISE) else None

    @cached_property
    def _tasks(self) -> Tasks:
        return TASKS

    def goals(self, source: str | None = None) -> dict[str, rlx.Array]:
        """Those of the published goals that are in the env's own motions, or in those at `source`."""
        motions = self.whole_motions(source)
        return {
            f"{name}_{frame}": self.at_rest(motions[name][frame])
            for name, frames in _GOAL_FRAMES.items()
            for frame in frames
            if frame < len(motions.get(name, ()))
        }

    def control_interface(self) -> dict[str, Any]:
        own = self._settings.model_dump(include={"gains", "legacy_angular_velocity"})
        return super().control_interface() | own
