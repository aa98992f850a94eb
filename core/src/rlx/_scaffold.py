"""Writes a new plugin: a renamed copy of one of the examples, with its packaging, tests and a recipe."""

import importlib.util
import os
import re
import shutil
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from rlx._catalogue import OFFERED_BY
from rlx._errors import InputError
from rlx._messages import suggestion
from rlx._registry import Registry

_SUMMARIES = {
    "env": "A point that is rewarded for moving towards the centre",
    "agent": "A linear policy that imitates its best-rewarded actions",
    "buffer": "The latest transitions, sampled uniformly",
    "evaluator": "The mean return of whole episodes",
    "prioritizer": "A softmax of the scores",
}
_TEAM_SUMMARY = "Points that cross a circle to their goals, and keep clear of each other"
_QUICK_SETTINGS = {"env": ', "num_envs": 4', "buffer": ', "capacity": 50'}
_OWN_PACKAGES = {"core", "bfm-zero", "play", "ray", *(plugin for plugins in OFFERED_BY.values() for plugin in plugins)}


@dataclass(frozen=True)
class NewPlugin:
    """The names of a plugin that offers one component."""

    folder: Path
    name: str
    """The component's, as recipes give it."""
    example: str
    """A kind of component, or `team` for an env that has a team."""
    core_version: str

    @property
    def kind(self) -> str:
        return "env" if self.example == "team" else self.example

    @property
    def package(self) -> str:
        return f"rlx-{self.name.replace('_', '-')}"

    @property
    def module(self) -> str:
        return f"rlx_{self.name}"

    @property
    def class_stem(self) -> str:
        return "".join(word.capitalize() for word in self.name.split("_"))

    @property
    def class_name(self) -> str:
        return self.class_stem + self.example.capitalize()

    @property
    def source_file(self) -> str:
        return f"src/{self.module}/{self.kind}.py"


def write_plugin(text: str, kind: str, registry: Registry) -> NewPlugin:
    """Makes the folder `text`, whose last part names the plugin. If that fails, nothing is left behind."""
    plugin = _named(text, kind.lower(), registry)
    files = {
        "pyproject.toml": _pyproject(plugin),
        "README.md": _readme(plugin),
        "recipe.yaml": _team_recipe(plugin) if plugin.example == "team" else _recipe(plugin),
        ".gitignore": "__pycache__/\ndist/\nruns/\n",
        f"src/{plugin.module}/__init__.py": f'"""A plugin for rlx that offers the {plugin.kind} `{plugin.name}`."""\n',
        f"src/{plugin.module}/plugin.py": _hooks(plugin),
        plugin.source_file: _component(plugin),
        f"tests/test_{plugin.name}_contract.py": _tests(plugin),
    }
    try:
        plugin.folder.mkdir(parents=True)
    except OSError as error:
        reason = "it exists already" if os.path.lexists(plugin.folder) else error.strerror
        raise InputError(f"cannot make the folder {plugin.folder}: {reason}") from None
    try:
        for place, content in files.items():
            (plugin.folder / place).parent.mkdir(parents=True, exist_ok=True)
            (plugin.folder / place).write_text(content, encoding="utf-8")
    except OSError as error:
        shutil.rmtree(plugin.folder, ignore_errors=True)
        raise InputError(f"cannot write to {plugin.folder}: {error.strerror}") from None
    return plugin


def _named(text: str, example: str, registry: Registry) -> NewPlugin:
    if example not in (examples := [*_SUMMARIES, "team"]):
        raise InputError(f"--kind: {example!r} is not a kind of component. {suggestion(example, examples)}")
    folder = Path(text)
    name = folder.name.lower().replace("-", "_").removeprefix("rlx_")
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or len(name) > 40:
        raise InputError(
            f"{folder.name or text!r} cannot name a plugin: use at most 40 letters and digits, a letter first, "
            "with - or _ between words, as in my-robot"
        )
    plugin = NewPlugin(folder, name, example, registry.versions["rlx-core"])
    kind = plugin.kind
    if plugin.package.removeprefix("rlx-") in _OWN_PACKAGES or _is_installed(plugin.module):
        raise InputError(f"there is a package {plugin.package} already; choose another name")
    owners = [entry.package for entry in registry.entries[kind].get(name, [])]
    owners += [f"rlx-{owner}" for owner, names in OFFERED_BY[kind].items() if name in names]
    if owners:
        raise InputError(f"{owners[0]} offers the {kind} {name!r} already; choose another name")
    return plugin


def _is_installed(module: str) -> bool:
    spec = importlib.util.find_spec(module)
    return spec is not None and spec.origin is not None


def _component(plugin: NewPlugin) -> str:
    example = resources.files("rlx._examples").joinpath(f"{plugin.example}.py").read_text(encoding="utf-8")
    return example.replace("Example", plugin.class_stem)


def _pyproject(plugin: NewPlugin) -> str:
    spaces = '"gymnasium>=1.2", ' if plugin.kind == "env" else ""
    return f"""\
[build-system]
requires = ["hatchling>=1.27"]
build-backend = "hatchling.build"

[project]
name = "{plugin.package}"
version = "0.1.0"
description = "The {plugin.kind} {plugin.name} for rlx"
readme = "README.md"
requires-python = ">=3.11"
# Do not add rlx-core: it is on no package index, so pip would find nothing there, or a stranger's package.
# REQUIRES_CORE in plugin.py says which versions work.
dependencies = [{spaces}"numpy>=2", "pydantic>=2.11"]

[project.optional-dependencies]
test = ["pytest>=8"]

[project.entry-points.rlx]
{plugin.name} = "{plugin.module}.plugin"

[tool.hatch.build.targets.wheel]
packages = ["src/{plugin.module}"]

[tool.pytest.ini_options]
testpaths = ["tests"]
"""


def _hooks(plugin: NewPlugin) -> str:
    return f'''\
"""What this plugin offers. Every rlx command loads this file, so it imports nothing heavy."""

import rlx

REQUIRES_CORE = ">={".".join(plugin.core_version.split(".")[:2])}"


@rlx.hookimpl
def rlx_{plugin.kind}s() -> list[rlx.Offer]:
    return [
        rlx.Offer(
            name="{plugin.name}",
            target="{plugin.module}.{plugin.kind}:{plugin.class_name}",
            summary="{_SUMMARIES.get(plugin.example, _TEAM_SUMMARY)}",
        )
    ]
'''


def _tests(plugin: NewPlugin) -> str:
    contract = f"{plugin.kind.capitalize()}Contract"
    return f"""\
from rlx.testing import {contract}


class Test{plugin.class_name}({contract}):
    {plugin.kind} = {{"type": "{plugin.name}"{_QUICK_SETTINGS.get(plugin.kind, "")}}}
"""


def _recipe(plugin: NewPlugin) -> str:
    types = {kind: f'"rlx.testing:Example{kind.capitalize()}"' for kind in _SUMMARIES}
    types[plugin.kind] = f'"{plugin.name}"'
    has_priorities = plugin.kind == "prioritizer"
    items = ", items: [east, north, west, south]" if has_priorities else ""
    prioritizer = f"prioritizer: {{type: {types['prioritizer']}, evaluator: play}}\n" if has_priorities else ""
    return f"""\
# The other parts are small examples that come with the core. `rlx list` shows what can take their places.
name: "{plugin.name}"
env: {{type: {types["env"]}}}
agent: {{type: {types["agent"]}}}
buffers:
  replay: {{type: {types["buffer"]}}}
evaluators:
  play: {{type: {types["evaluator"]}{items}}}
{prioritizer}train: {{env_steps: 4_000, eval_every: 1_000}}
"""


def _team_recipe(plugin: NewPlugin) -> str:
    return f"""\
# Def-MARL on this task. It needs the plugins defmarl and buffers. `rlx describe agent defmarl` explains each setting.
name: "{plugin.name}"
env: {{type: "{plugin.name}", num_envs: 128}}
agent:
  type: defmarl
  minibatches: 8
  chunk_steps: 16  # it must divide env.episode_steps
  policy_lr: 2.0e-3
  critic_lr: 3.0e-3
  lr_decay_updates: 100%
  discount: 0.9
  trace_decay: 0.9
  reward_scale: 1  # choose it so that an episode's discounted cost is a few tenths
  # On a budget above 0.5, agents seek more clearance than they need, and may stop short of their goals.
  z_min: 0
  z_max: 0.5
  standardize_over: rollout
  # `nearest` has a count for each kind of node, in the order of their flags: here one goal and two agents.
  # `facing` is the kind towards which an agent turns its view.
  # Set `reach` to the greatest distance that matters, in the task's units: beyond it all distances look the same.
  network: {{nearest: [1, 2], facing: 0, reach: 1, value_scale: 0.3, rnn: none}}
buffers: {{rollout: {{type: episodes}}}}
evaluators: {{safety: {{type: safety, episodes: 128, num_envs: 128}}}}
train: {{env_steps: 245_760, eval_every: 61_440}}
"""


def _readme(plugin: NewPlugin) -> str:
    return f"""\
# {plugin.package}

A plugin for rlx that offers the {plugin.kind} `{plugin.name}`. Its code is in `{plugin.source_file}`.

In this folder, and in an environment that has rlx:

```sh
pip install -e ".[test]"
rlx describe {plugin.kind} {plugin.name}
pytest
rlx run recipe.yaml
```
"""
