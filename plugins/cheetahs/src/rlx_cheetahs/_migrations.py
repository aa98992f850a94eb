"""Keeps the stored runs of the cheetahs working."""

from typing import ClassVar

import rlx


class Format2(rlx.Migration):
    """Format 1 had two switches for the scaling of observations, and did not count falls."""

    format = 2
    retired: ClassVar = {
        "env.rescale": "For true, write `scaling: constants`.",
        "env.standardize": "For false, write `scaling: none`.",
    }

    def recipe(self, run: rlx.OldRun) -> None:
        env = run.recipe["env"]
        if {"standardize", "safe_distance"} <= env.keys():
            scaling = "standardize" if env.pop("standardize") else "none"
            env["scaling"] = "constants" if env.pop("rescale", False) else scaling

    def state(self, part: str, state: rlx.State) -> None:
        if part == "env" and state.keys() - {"upright_steps"} == {"worlds", "rng", "elapsed"}:
            state.setdefault("upright_steps", 0)
            state["tilted_steps"] = 0
