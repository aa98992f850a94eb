"""Tells whether a planned run fits in this machine's memory."""

from rlx._machine import memory_limit
from rlx._messages import size_text
from rlx._planning import Plan
from rlx._registry import Registry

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
    return bool(Registry().first("rlx_finds_gpu"))


def _settings_to_lower(plan: Plan, part: str) -> str:
    envs = f"env.num_envs (now {plan.env.num_envs:,})"
    if part == "env":
        return envs
    if part == "agent":
        return f"the sizes of its networks and batches (see `rlx describe agent {plan.recipe.agent.name}`) or {envs}"
    if capacity := getattr(plan.buffers[part.removeprefix("buffers.")].settings, "capacity", None):
        return f"{part}.capacity (now {capacity:,})"
    return f"{envs} or the amount of data"
