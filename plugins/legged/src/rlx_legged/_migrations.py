"""Keeps the stored runs of legged robots working."""

from typing import Any, ClassVar

import rlx

_HALF_A_STEP = 0.01
_PUSH_KEYS = {"push_interval": "interval", "push_speed": "linear", "push_spin": "angular"}


class Format2(rlx.Migration):
    """Format 1 took a model file as it was, and had other keys for randomisation than the worlds.

    It rounded the wait for a push up, and counted it from one.
    """

    format = 2
    retired: ClassVar = {
        "env.randomization.torso_com": "It is now env.randomization.center_of_mass.",
        **{f"env.randomization.{old}": f"It is now env.pushes.{new}." for old, new in _PUSH_KEYS.items()},
    }

    def recipe(self, run: rlx.OldRun) -> None:
        env = run.recipe["env"]
        _rename_keys(run.recipe)
        if env.get("type") == "legged":
            from rlx_legged._assembly import assemble
            from rlx_legged.settings import STARTER, LeggedSettings
            from rlx_motions import keep_motion_reading

            env.setdefault("repair", False)
            env["robot"] = {"axes": None, "locked": []} | env.get("robot", {})
            robot = {key: env[key] for key in ("robot", "repair", "substeps", "action_scale") if key in env}
            robot["model"] = run.path("env", "model")
            keep_motion_reading(run, lambda: assemble(LeggedSettings(**robot)).robot.skeleton, (STARTER,))

    def state(self, part: str, state: rlx.State) -> None:
        if part == "env":
            _count_waits_from_zero(state)


def _rename_keys(settings: dict[str, Any]) -> None:
    """Also where an evaluator or a team replaces settings of a legged env."""
    if isinstance(ranges := settings.get("randomization"), dict):
        if "torso_com" in ranges:
            ranges["center_of_mass"] = ranges.pop("torso_com")
        if pushes := {new: ranges.pop(old) for old, new in _PUSH_KEYS.items() if old in ranges}:
            settings["pushes"] = pushes
            if "interval" in pushes:
                pushes["interval"] = [round(seconds + _HALF_A_STEP, 9) for seconds in pushes["interval"]]
    for inner in settings.values():
        if isinstance(inner, dict):
            _rename_keys(inner)


def _count_waits_from_zero(state: rlx.State) -> None:
    """Also in an env that holds legged robots inside it."""
    if "joint_offset" in state:
        state["steps_to_push"] = state["steps_to_push"] - 1
    for inner in state.values():
        if isinstance(inner, dict):
            _count_waits_from_zero(inner)
