"""What this plugin offers to rlx."""

from pathlib import Path

import rlx


@rlx.hookimpl
def rlx_envs() -> list[rlx.Offer]:
    summary = "The Unitree G1 humanoid with 29 joints, and motion clips to learn from"
    return [rlx.Offer("g1", "rlx_humanoid._env:G1", summary, "rlx_humanoid.settings:G1Settings")]


@rlx.hookimpl
def rlx_runs() -> dict[str, str]:
    return {"g1": str(Path(__file__).with_name("g1"))}


@rlx.hookimpl
def rlx_migrations() -> "list[rlx.Migration]":
    from rlx_humanoid._migrations import Format2

    return [Format2()]
