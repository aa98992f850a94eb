"""What this plugin offers to rlx."""

import rlx


@rlx.hookimpl
def rlx_envs() -> list[rlx.Offer]:
    summary = "Any legged robot from its MJCF or URDF file, and motion clips to learn from"
    return [rlx.Offer("legged", "rlx_legged._env:Legged", summary, "rlx_legged.settings:LeggedSettings")]


@rlx.hookimpl
def rlx_migrations() -> "list[rlx.Migration]":
    from rlx_legged._migrations import Format2

    return [Format2()]
