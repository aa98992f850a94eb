"""The hooks through which a plugin says what it offers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import pluggy

if TYPE_CHECKING:
    from pathlib import Path

    import typer

    from rlx._kinds.group import Group
    from rlx._kinds.migration import Migration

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


class Comparison(Protocol):
    """What `rlx.compare` returns: a table with a row for each group of runs. A notebook shows it as one."""

    @property
    def scores(self) -> dict[str, dict[str, dict[str, Any]]]:
        """By group and column: `iqm`, `interval` and the number of `runs`."""

    def to_csv(self) -> str: ...

    def to_markdown(self) -> str: ...

    def to_latex(self) -> str: ...

    def figure(self) -> Any:
        """The learning curves, as a Matplotlib figure."""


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
    def rlx_migrations(self) -> Iterable[Migration]:
        """What keeps the plugin's stored runs working. It is also called for a mistyped key, so keep it light."""
        raise NotImplementedError

    @hookspec
    def rlx_commands(self, app: typer.Typer) -> None:
        """Adds commands to the `rlx` program."""

    @hookspec
    def rlx_next_steps(self, env_type: type) -> Mapping[str, str]:
        """Commands that take a run with this env, each with its purpose, to suggest when training ends."""
        raise NotImplementedError

    @hookspec(firstresult=True)
    def rlx_group(self) -> Group:
        """Joins the other ranks of a run that `torchrun` started."""
        raise NotImplementedError

    @hookspec(firstresult=True)
    def rlx_finds_gpu(self) -> bool | None:
        """Whether `device: auto` would be a GPU, for the check of memory."""

    @hookspec(firstresult=True)
    def rlx_sweep(
        self,
        recipe: str | Mapping[str, Any],
        grid: Sequence[str] | Mapping[str, Sequence[Any]],
        out: Path | None,
        address: str | None,
        cpus: int,
        gpus: float,
        retries: int,
    ) -> list[Any]:
        """Does the work of `rlx.sweep`, on plain data, and gives an `rlx.Run` for each combination.

        Code named `__main__:...` exists only in this process.
        """
        raise NotImplementedError

    @hookspec(firstresult=True)
    def rlx_compare(
        self, runs: Sequence[tuple[str | None, Path]], metrics: Sequence[str], columns: Sequence[str]
    ) -> Comparison:
        """Does the work of `rlx.compare`. Each path comes with the name of its group, if it was given one."""
        raise NotImplementedError
