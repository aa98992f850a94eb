"""The hooks through which a plugin says what it offers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    import typer

hookspec = pluggy.HookspecMarker("rlx")
hookimpl = pluggy.HookimplMarker("rlx")


@dataclass(frozen=True)
class Offer:
    """A component, named by import path so that listing it imports nothing heavy."""

    name: str
    """What a recipe gives as `type`."""
    target: str
    """The class, as `module:Class`."""
    summary: str
    """One line for `rlx list`."""
    settings: str | None = None
    """Its settings class as `module:Class`, for `rlx describe` to read without importing `target`."""


class Hooks:
    """A plugin is a module in the entry-point group `rlx` that implements any of these.

    It may state which cores it works with, as in `REQUIRES_CORE = ">=0.1"`, or depend on `rlx-core` in its metadata.
    """

    @hookspec
    def rlx_envs(self) -> Iterable[Offer]:
        """Subclasses of `rlx.Env`."""
        raise NotImplementedError

    @hookspec
    def rlx_agents(self) -> Iterable[Offer]:
        """Subclasses of `rlx.Agent`."""
        raise NotImplementedError

    @hookspec
    def rlx_buffers(self) -> Iterable[Offer]:
        """Subclasses of `rlx.Buffer`."""
        raise NotImplementedError

    @hookspec
    def rlx_evaluators(self) -> Iterable[Offer]:
        """Subclasses of `rlx.Evaluator`."""
        raise NotImplementedError

    @hookspec
    def rlx_prioritizers(self) -> Iterable[Offer]:
        """Subclasses of `rlx.Prioritizer`."""
        raise NotImplementedError

    @hookspec
    def rlx_listeners(self) -> Iterable[Offer]:
        """Subclasses of `rlx.Listener`. Each hears every run and owns the recipe section of its name."""
        raise NotImplementedError

    @hookspec
    def rlx_commands(self, app: typer.Typer) -> None:
        """Adds commands to the `rlx` program."""
