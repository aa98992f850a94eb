"""Env `legged`: the task for the robot in a user's file."""

from typing import Any

import rlx
from rlx_legged._assembly import DescribedAssembly, assemble
from rlx_legged._checks import check_standing, check_starter
from rlx_legged._clips import Library
from rlx_legged._starter import Starter
from rlx_legged._task import LeggedTask
from rlx_legged.settings import STARTER, LeggedSettings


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
        assembly = assemble(settings)
        return super().derived_settings(settings) | {
            "robot": assembly.description.model_dump(mode="json"),
            "action_scale": assembly.robot.action_scale,
            "substeps": assembly.robot.substeps,
        }

    @classmethod
    def plan(cls, settings: LeggedSettings) -> rlx.EnvSpec:
        assembly = assemble(settings)
        try:
            if settings.repair and (settings.motions == STARTER or settings.with_starter):
                check_starter(assembly)
            if settings.repair:
                check_standing(assembly)
        except ValueError as error:
            raise rlx.InputError(f"{settings.model}: {error}") from None
        return super().plan(settings)
