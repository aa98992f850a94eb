"""Tells whether a planned run fits in this machine's memory."""

import os
import sys
from pathlib import Path

import psutil

from rlx._messages import size_text
from rlx._planning import Plan
from rlx._recipes.tree import dotted, leaves, reach

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """The bytes that this process could have: its share of the machine, or less under a limit."""
    limits = [psutil.virtual_memory().total]
    for name in _CONTAINER_LIMITS:
        if os.access(name, os.R_OK) and (text := Path(name).read_text().strip()).isdigit():
            limits.append(int(text))
    limit = min(limits) // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    if sys.platform == "linux" and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        return min(limit, cap)
    return limit


def shortage(plan: Plan) -> str | None:
    """If the run cannot fit, why, with the settings to lower."""
    needs = dict(plan.report.memory_bytes)
    if _on_gpu(plan.recipe.device):
        del needs["agent"]
    total, limit = sum(needs.values()), memory_limit()
    if total <= limit:
        return None
    parts = [part for part in sorted(needs, key=lambda part: -needs[part]) if needs[part] > limit / len(needs)]
    advice = "; ".join(
        f"{part} takes {size_text(needs[part])}: lower {_largest_settings(plan, part)}" for part in parts
    )
    return f"the run needs about {size_text(total)} of memory, and this machine has {size_text(limit)} for it. {advice}"


def _on_gpu(device: str) -> bool:
    if device != "auto":
        return device != "cpu"
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_available())


def _largest_settings(plan: Plan, part: str) -> str:
    """The core does not know what settings mean, but sizes are whole numbers, and the culprits are large ones."""
    section = tuple(part.split("."))
    sizes = {
        keys: value for keys, value in leaves(reach(plan.recipe.public, section)[1], section) if type(value) is int
    }
    largest = sorted(sizes, key=lambda keys: -sizes[keys])[:4]
    names = [f"{dotted(keys)} (now {sizes[keys]:,})" for keys in largest]
    if part != "agent" and ("env", "num_envs") not in largest:
        names.append(f"env.num_envs (now {plan.env.num_envs:,})")
    return " or ".join(names) or "its size"
