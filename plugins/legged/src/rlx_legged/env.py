"""Env `legged`: the task for the robot in a user's file."""

import copy
from dataclasses import replace
from typing import Any

import mujoco

import rlx
from rlx_legged.assembly import assemble
from rlx_legged.clips import Library
from rlx_legged.robot import Robot
from rlx_legged.settings import STARTER, LeggedSettings
from rlx_legged.starter import Starter
from rlx_legged.task import LeggedTask


class Legged(LeggedTask):
    """Any robot with a floating base. Actions set PD targets, and the reward is zero."""

    Settings = LeggedSettings
    _settings: LeggedSettings

    @classmethod
    def _robot_of(cls, settings: LeggedSettings) -> Robot:
        return assemble(settings).robot

    @classmethod
    def _model_of(cls, settings: LeggedSettings) -> mujoco.MjModel:
        return copy.copy(assemble(settings).model)

    @classmethod
    def _library_of(cls, settings: LeggedSettings, name: str | None) -> Library | None:
        return Starter(assemble(settings), settings.stride_rate) if name == STARTER else None

    @classmethod
    def plan(cls, settings: LeggedSettings) -> rlx.EnvSpec:
        spec = super().plan(settings)
        return replace(spec, notices=assemble(settings).notices + spec.notices)

    @classmethod
    def derived_settings(cls, settings: LeggedSettings) -> dict[str, Any]:
        """A run keeps the guesses, so that better ones in a later release do not change its robot."""
        return super().derived_settings(settings) | {"robot": assemble(settings).description.model_dump(mode="json")}

    def control_interface(self) -> dict[str, Any]:
        """The model travels with the policy, unless it needs other files."""
        spec = assemble(self._settings).spec
        needs_files = any(asset.file for asset in (*spec.meshes, *spec.hfields, *spec.skins, *spec.textures))
        return super().control_interface() | ({} if needs_files else {"mjcf": spec.to_xml()})
