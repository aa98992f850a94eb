"""What this plugin offers."""

import rlx


@rlx.hookimpl
def rlx_agents() -> list[rlx.Offer]:
    summary = "FB kept close to demonstrations by a discriminator (Meta Motivo)"
    return [rlx.Offer("fb_cpr", "rlx_fb_cpr:FBCPR", summary, "rlx_fb_cpr.settings:FBCPRSettings")]


@rlx.hookimpl
def rlx_migrations() -> "list[rlx.Migration]":
    from rlx_fb_cpr._migrations import Format2

    return [Format2()]
