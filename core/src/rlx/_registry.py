"""The hooks of plugins, and what the installed ones offer. One that is broken does not affect the others."""

# mypy: disable-error-code="empty-body"

import glob
import importlib
import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.metadata import EntryPoint, PackageNotFoundError, entry_points, version
from typing import Any, NamedTuple

import pluggy

from rlx._errors import InputError, cause, suggestion
from rlx._shipped import how_to_install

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
        """Subclasses of `rlx.Env`. Each other kind has such a hook too."""

    rlx_agents = rlx_buffers = rlx_evaluators = rlx_prioritizers = rlx_listeners = rlx_envs

    @hookspec
    def rlx_migrations(self) -> Iterable[Any]:
        """Instances of `rlx.Migration`. It is also called for a mistyped key, so keep it light."""

    @hookspec
    def rlx_runs(self) -> Mapping[str, str]:
        """The folders of trained runs that come with the plugin, by name."""

    @hookspec
    def rlx_commands(self, app: Any) -> None:
        """Adds commands to the `rlx` program, which is a Typer app."""

    @hookspec
    def rlx_next_steps(self, env_type: type) -> Mapping[str, str]:
        """Commands that take a run with this env, each with its purpose, to suggest when training ends."""

    @hookspec(firstresult=True)
    def rlx_group(self) -> Any:
        """The `rlx.Group` that joins the ranks which `torchrun` started."""


KINDS = ("env", "agent", "buffer", "evaluator", "prioritizer", "listener")

HANDED_OVER: dict[str, Any] = {}
"""The classes and functions that were given as values and cannot be imported, by their names in recipes."""


class Entry(NamedTuple):
    """An offer and the package that makes it."""

    offer: Offer
    package: str


class Registry:
    """The plugins installed now, but for those `left_out`, which are broken or named in `RLX_DISABLE_PLUGINS`."""

    def __init__(self) -> None:
        self.entries: dict[str, dict[str, list[Entry]]] = {kind: {} for kind in KINDS}
        self.versions = {"rlx-core": version("rlx-core")}
        self.packages: dict[object, str] = {}
        """The package of each plugin's module."""
        self.broken: list[str] = []
        self.left_out = set(os.environ.get("RLX_DISABLE_PLUGINS", "").replace("-", "_").replace(",", " ").split())
        self._requirements: list[str] = []
        self._manager = pluggy.PluginManager("rlx")
        self._manager.add_hookspecs(Hooks)
        self.hook = self._manager.hook
        for point in sorted(entry_points(group="rlx"), key=lambda point: point.name):
            if point.name.replace("-", "_") not in self.left_out:
                self._add(point)

    @property
    def problems(self) -> list[str]:
        """Plugins that could not be loaded, and names that are offered twice."""
        clashes = (self._clash(kind, name) for kind in KINDS for name in self.entries[kind])
        return [*dict.fromkeys(self.broken), *filter(None, clashes)]

    @cached_property
    def library_versions(self) -> dict[str, str]:
        """Of the packages that the plugins depend on."""
        versions = {}
        for name in sorted({"numpy", *(re.split(r"[^\w.-]", text)[0] for text in self._requirements)}):
            with suppress(PackageNotFoundError):
                versions[name] = self.versions.get(name) or version(name)
        return versions

    def entry(self, kind: str, name: str) -> Entry:
        """The one offer of a name."""
        if name not in self.entries[kind]:
            advice = how_to_install(kind, name) or suggestion(name, self.entries[kind])
            raise InputError("\n  ".join([f"no {kind} named {name!r} is installed. {advice}", *self.broken]))
        if clash := self._clash(kind, name):
            raise InputError(clash)
        return self.entries[kind][name][0]

    def component(self, kind: str, name: str) -> Any:
        """The class for a registered name or a `module:Class`."""
        target = name if ":" in name else self.entry(kind, name).offer.target
        found, base = import_code(target), import_code(f"rlx:{kind.capitalize()}")
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(f"{target} is not a subclass of rlx.{base.__name__}")
        if missing := sorted(getattr(found, "__abstractmethods__", ())):
            raise InputError(f"{target} does not define {', '.join(missing)}")
        return found

    def settings(self, kind: str, name: str) -> Any:
        """A component's settings class, where possible without importing the component."""
        target = None if ":" in name else self.entry(kind, name).offer.settings
        return import_code(target) if target else self.component(kind, name).Settings

    def migrations(self, after: int = 0) -> list[Any]:
        """Those to the formats after this one, in order."""
        found = [each for offered in self.hook.rlx_migrations()[::-1] for each in offered if each.format > after]
        return sorted(found, key=lambda each: each.format)

    def _clash(self, kind: str, name: str) -> str | None:
        packages = [entry.package for entry in self.entries[kind][name]]
        advice = "uninstall one, or name it in RLX_DISABLE_PLUGINS"
        return f"The {kind} {name!r} is offered by both {' and '.join(packages)}; {advice}." if packages[1:] else None

    def _add(self, point: EntryPoint) -> None:
        assert point.dist
        metadata, plugin = point.dist.metadata, None
        package, requirements = metadata["Name"], metadata.get_all("Requires-Dist") or []
        try:
            self._check_core_version(requirements)
            plugin = point.load()
            self._check_core_version([f"rlx-core{getattr(plugin, 'REQUIRES_CORE', '')}"])
            offers = self._register(plugin)
        except (Exception, SystemExit) as error:
            if plugin and self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            self.broken.append(f"The plugin {package} could not be loaded: {cause(error)}.")
            self.left_out.add(point.name)
            return
        self.packages[plugin], self.versions[package] = package, metadata["Version"]
        self._requirements += [text for text in requirements if "extra ==" not in text]
        for kind, offer in offers:
            self.entries[kind].setdefault(offer.name, []).append(Entry(offer, package))

    def _register(self, plugin: object) -> list[tuple[str, Any]]:
        """Returns its offers, each with its kind."""
        try:
            self._manager.register(plugin)
            self._manager.check_pending()
        except pluggy.PluginValidationError as error:
            detail = " ".join(str(error).split())
            raise InputError(f"its hooks are misspelt or built for another version of the core: {detail}") from None
        hooks = [(kind, each) for kind in KINDS for each in getattr(self.hook, f"rlx_{kind}s").get_hookimpls()]
        offers = [(kind, offer) for kind, each in hooks if each.plugin is plugin for offer in each.function() or ()]
        for kind, offer in offers:
            if not isinstance(offer, Offer):
                raise InputError(f"rlx_{kind}s gave {offer!r}, which is not an rlx.Offer")
        return offers

    def _check_core_version(self, requirements: list[str]) -> None:
        core = self.versions["rlx-core"]
        for text in set(requirements) - {"rlx-core", f"rlx-core=={core}"}:
            if re.match(r"rlx[-_]core(?![\w-])", text, re.IGNORECASE):
                from packaging.requirements import Requirement

                if not (wanted := Requirement(text).specifier).contains(core, prereleases=True):
                    raise InputError(f"it was built for rlx-core{wanted}, and this is rlx-core {core}")


def installed() -> Registry:
    """Loading the plugins is slow, so it is repeated only when packages have come or gone."""
    packages = tuple((folder, *glob.glob("*-info", root_dir=folder)) for folder in sys.path)
    return _registry_for(packages, os.environ.get("RLX_DISABLE_PLUGINS"))


@lru_cache(maxsize=1)
def _registry_for(*state: object) -> Registry:
    return Registry()


def offers(kind: str) -> dict[str, Offer]:
    """What the installed plugins offer of a kind, such as `agent`, by name."""
    return {name: entries[0].offer for name, entries in installed().entries[kind].items()}


def run_path(given: str | os.PathLike[str]) -> str:
    """The folder of the shipped run of this name, if there is one and no such folder exists. Otherwise `given`."""
    if os.path.isdir(text := os.fspath(given)):
        return text
    return next((runs[text] for runs in installed().hook.rlx_runs() if text in runs), text)


def import_code(target: str, key: str | None = None) -> Any:
    """What a `module:name` stands for. If that fails, an `InputError` that begins with the setting's `key`.

    Mark the setting with `rlx.Code`, so that local modules are found and stored runs ask for trust.
    """
    module, _, attribute = target.partition(":")
    try:
        return HANDED_OVER[target] if target in HANDED_OVER else getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(f"{f'{key}: ' if key else ''}cannot import {target}: {cause(error)}") from error
