"""Keeps the stored runs of FB-CPR working."""

import rlx


class Format2(rlx.Migration):
    """In format 1 the discriminator read contact forces too."""

    format = 2

    def recipe(self, run: rlx.OldRun) -> None:
        agent = run.recipe["agent"]
        if {"discriminator", "p_relabel"} <= agent.keys() and "contact_forces" in run.recipe["env"].get("observe", ()):
            agent["discriminator"]["ignored"] = {}
