"""Keeps the stored runs of the worlds working."""

from typing import ClassVar

import rlx


class Format2(rlx.Migration):
    """Format 1 had switches whose defaults gave a model other motors and controls, and read doubtful clips."""

    format = 2
    retired: ClassVar = {
        "env.drive_followers": "Mimic joints get no motor now. Remove it, or list the driven joints in `motors`.",
        "env.ranges_from_joints": "The joints' limits are used now. Remove it, or give your own `control_ranges`.",
        "env.scale_about_middle": "Ranges shrink about their middles now. Remove it, or give `control_ranges`.",
    }

    def recipe(self, run: rlx.OldRun) -> None:
        env = run.recipe["env"]
        if env.get("type") == "mujoco" or "drive_followers" in env:
            from rlx_world._migrations.files import keep_model

            keep_model(run)
