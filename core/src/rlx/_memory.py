"""Tells whether a planned run fits in this machine's memory."""

import copy
import sys
from contextlib import suppress
from dataclasses import replace

from rlx._errors import InputError
from rlx._kinds.env import EnvSpec
from rlx._machine import memory_limit
from rlx._messages import size_text
from rlx._planning import Plan
from rlx._recipes.schema import Choice
from rlx._recipes.sections import changed
from rlx._recipes.tree import dotted, leaves, put

_SETTINGS_TRIED = 16
_HOST_SHARE = 2 / 3
"""Of an agent on a GPU. Saving and the check for NaN copy its weights, targets and moments, but not its gradients."""


def shortage(plan: Plan) -> str | None:
    """If the run cannot fit, why, with the settings to lower."""
    needs = dict(plan.report.memory_bytes)
    if _on_gpu(plan.recipe.device):
        needs["agent"] = round(_HOST_SHARE * needs["agent"])
    total, limit = sum(needs.values()), memory_limit()
    if total <= limit:
        return None
    parts = [part for part in sorted(needs, key=lambda part: -needs[part]) if needs[part] > limit / len(needs)]
    advice = "; ".join(
        f"{part} takes {size_text(needs[part])}: lower {_settings_to_lower(plan, part)}" for part in parts
    )
    return f"the run needs about {size_text(total)} of memory, and this machine has {size_text(limit)} for it. {advice}"


def _on_gpu(device: str) -> bool:
    if device != "auto":
        return device != "cpu"
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_available())


def _settings_to_lower(plan: Plan, part: str) -> str:
    """The core does not know what settings mean, so it plans again with each of the largest ones halved."""
    envs = f"env.num_envs (now {plan.env.num_envs:,})"
    if part == "env":
        return envs
    choice = plan.recipe.agent if part == "agent" else plan.buffers[part.removeprefix("buffers.")]
    values = choice.settings.model_dump(mode="json", by_alias=True)
    sizes = {keys: value for keys, value in leaves(values) if type(value) is int and value > 1}
    needed = plan.report.memory_bytes[part]
    savings = {}
    for keys in sorted(sizes, key=lambda keys: -sizes[keys])[:_SETTINGS_TRIED]:
        halved = copy.deepcopy(values)
        put(halved, keys, sizes[keys] // 2)
        with suppress(InputError):
            smaller = replace(choice, settings=changed(choice.settings, halved, part))
            name = f"{part}.{dotted(keys)} (now {sizes[keys]:,})"
            savings[name] = 1 - _planned_bytes(plan, part, smaller, plan.env) / needed
    if plan.env.num_envs > 1:
        with suppress(InputError):
            fewer = replace(plan.env, num_envs=plan.env.num_envs // 2)
            savings[envs] = 1 - _planned_bytes(plan, part, choice, fewer) / needed
    useful = sorted((name for name in savings if savings[name] > 0.05), key=lambda name: -savings[name])
    return " or ".join(useful[:3]) or f"{envs} or the amount of data"


def _planned_bytes(plan: Plan, part: str, choice: Choice, env: EnvSpec) -> int:
    if part == "agent":
        return choice.component.plan(choice.settings, env).memory_bytes
    return choice.component.plan(choice.settings, env, plan.agent.buffers[part.removeprefix("buffers.")])
