"""Keeps the stored runs of the G1 working."""

import rlx


class Format2(rlx.Migration):
    """Format 1 read doubtful motion files in their format's usual way."""

    format = 2

    def recipe(self, run: rlx.OldRun) -> None:
        if run.recipe["env"].get("type") == "g1":
            from rlx_humanoid._description import SKELETON
            from rlx_humanoid.settings import LIBRARIES
            from rlx_motions import keep_motion_reading

            keep_motion_reading(run, lambda: SKELETON, LIBRARIES)
