"""Finds the installed plugins and what they offer. One that is broken does not affect the others."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points, version
from typing import Any

import pluggy

from rlx._catalogue import how_to_install
from rlx._errors import InputError
from rlx._hooks import Hooks, Offer
from rlx._messages import cause, suggestion

KINDS = ("env", "agent", "buffer", "evaluator", "prioritizer", "listener")

HANDED_OVER: dict[str, Any] = {}
"""The classes and functions that were given as values and cannot be imported, by their names in recipes."""


@dataclass(frozen=True)
class Entry:
    """An offer and the package that makes it."""

    offer: Offer
    package: str


class Registry:
    """The plugins installed now, but for those named in `RLX_DISABLE_PLUGINS`."""

    def __init__(self) -> None:
        self.entries: dict[str, dict[str, list[Entry]]] = {kind: {} for kind in KINDS}
        self.versions = {"rlx-core": version("rlx-core")}
        self.broken: list[str] = []
        self.command_hooks: list[tuple[str, Callable[..., object]]] = []
        self.hooks: list[pluggy.HookRelay] = []
        disabled = {name.strip().replace("-", "_") for name in os.environ.get("RLX_DISABLE_PLUGINS", "").split(",")}
        for point in sorted(entry_points(group="rlx"), key=lambda point: point.name):
            if point.name.replace("-", "_") not in disabled:
                self._add(point)

    @property
    def problems(self) -> list[str]:
        """Plugins that could not be loaded, and names that are offered twice."""
        clashes = [
            _clash(kind, name, entries)
            for kind, offered in self.entries.items()
            for name, entries in offered.items()
            if len(entries) > 1
        ]
        return self.broken + clashes

    def entry(self, kind: str, name: str) -> Entry:
        """The one offer of a name."""
        entries = self.entries[kind].get(name, [])
        if len(entries) > 1:
            raise InputError(_clash(kind, name, entries))
        if not entries:
            advice = how_to_install(kind, name) or suggestion(name, self.entries[kind])
            raise InputError(" ".join([f"no {kind} named {name!r} is installed.", advice, *self.broken]))
        return entries[0]

    def component(self, kind: str, name: str) -> Any:
        """The class for a registered name or a `module:Class`."""
        target = name if ":" in name else self.entry(kind, name).offer.target
        found = import_code(target)
        base = getattr(importlib.import_module("rlx"), kind.capitalize())
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(f"{target} is not a subclass of rlx.{base.__name__}")
        if missing := sorted(getattr(found, "__abstractmethods__", ())):
            raise InputError(f"{target} does not define {', '.join(missing)}")
        return found

    def settings(self, kind: str, name: str) -> Any:
        """A component's settings class, where possible without importing the component."""
        target = None if ":" in name else self.entry(kind, name).offer.settings
        return import_code(target) if target else self.component(kind, name).Settings

    def first(self, hook: str, **arguments: Any) -> Any:
        """The first answer that a plugin gives to a hook, or None."""
        answers = (getattr(hooks, hook)(**arguments) for hooks in self.hooks)
        return next((answer for answer in answers if answer is not None), None)

    def migrations(self, after: int = 0) -> list[Any]:
        """Those to the formats after this one, in order."""
        found = [each for hooks in self.hooks for offered in hooks.rlx_migrations() for each in offered]
        return sorted((each for each in found if each.format > after), key=lambda each: each.format)

    def _add(self, point: EntryPoint) -> None:
        # Each access to a distribution's metadata parses its file again.
        metadata = point.dist.metadata if point.dist else None
        package = metadata["Name"] if metadata else point.name
        try:
            _check_core_version((metadata and metadata.get_all("Requires-Dist")) or [], self.versions["rlx-core"])
            plugin = point.load()
            _check_core_version([f"rlx-core{getattr(plugin, 'REQUIRES_CORE', '')}"], self.versions["rlx-core"])
            manager = _manager_of(plugin, self.versions["rlx-core"])
            offers = [(kind, offer) for kind in KINDS for offer in _offers(manager, kind)]
        except (Exception, SystemExit) as error:
            reason = error if isinstance(error, InputError) else cause(error)
            self.broken.append(f"The plugin {package} could not be loaded: {reason}.")
            return
        self.versions[package] = metadata["Version"] if metadata else "unknown"
        for kind, offer in offers:
            self.entries[kind].setdefault(offer.name, []).append(Entry(offer, package))
        self.command_hooks.append((package, manager.hook.rlx_commands))
        self.hooks.append(manager.hook)


def _check_core_version(requirements: list[str], installed: str) -> None:
    for text in requirements:
        if text.lower().replace("_", "-").startswith("rlx-core") and text not in ("rlx-core", f"rlx-core=={installed}"):
            from packaging.requirements import Requirement

            wanted = Requirement(text)
            if wanted.name.lower() in ("rlx-core", "rlx_core") and not wanted.specifier.contains(installed, True):
                raise InputError(f"it was built for rlx-core{wanted.specifier}, and this is rlx-core {installed}")


def _manager_of(plugin: object, core_version: str) -> pluggy.PluginManager:
    """A manager for one plugin alone, so that every offer and every failure has a known owner."""
    manager = pluggy.PluginManager("rlx")
    manager.add_hookspecs(Hooks)
    try:
        manager.register(plugin)
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        detail = " ".join(str(error).split())
        raise InputError(
            f"its hooks are misspelt or built for a core newer than rlx-core {core_version}: {detail}"
        ) from None
    return manager


def _offers(manager: pluggy.PluginManager, kind: str) -> Iterator[Offer]:
    for offers in getattr(manager.hook, f"rlx_{kind}s")():
        for offer in offers:
            if not isinstance(offer, Offer):
                raise InputError(f"rlx_{kind}s gave {offer!r}, which is not an rlx.Offer")
            yield offer


def _clash(kind: str, name: str, entries: list[Entry]) -> str:
    packages = " and ".join(entry.package for entry in entries)
    return f"The {kind} {name!r} is offered by both {packages}; uninstall one, or name it in RLX_DISABLE_PLUGINS."


def import_code(target: str, key: str | None = None) -> Any:
    """What a `module:name` stands for. If that fails, an `InputError` that begins with the setting's `key`.

    Mark the setting with `rlx.Code`, so that local modules are found and stored runs ask for trust.
    """
    if target in HANDED_OVER:
        return HANDED_OVER[target]
    module, _, attribute = target.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{f'{key}: ' if key else ''}cannot import {target}: {cause(error)}") from error
