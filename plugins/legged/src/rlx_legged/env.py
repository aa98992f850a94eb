"""Env `legged`: the task for the robot in a user's file."""

from typing import Any

from rlx_legged.assembly import DescribedAssembly, assemble
from rlx_legged.clips import Library
from rlx_legged.settings import STARTER, LeggedSettings
from rlx_legged.starter import Starter
from rlx_legged.task import LeggedTask


class Legged(LeggedTask):
    """Any robot with a floating base. Actions set PD targets, and the reward is zero."""

    Settings = LeggedSettings

    @classmethod
    def _assemble(cls, settings: LeggedSettings) -> DescribedAssembly:
        return assemble(settings)

    @classmethod
    def _library_of(cls, settings: LeggedSettings, name: str | None) -> Library | None:
        return Starter(assemble(settings), settings.stride_rate) if name == STARTER else None

    @classmethod
    def derived_settings(cls, settings: LeggedSettings) -> dict[str, Any]:
        """A run keeps the guesses, so that better ones in a later release do not change its robot."""
        return super().derived_settings(settings) | {"robot": assemble(settings).description.model_dump(mode="json")}
