"""Keeps the stored runs of the team agents working."""

import numpy as np

import rlx


class Format2(rlx.Migration):
    """Format 1 gave `safety_margin` on the critic's scale. Release 0.1.0 also had another layout of Adam's moments."""

    format = 2

    def recipe(self, run: rlx.OldRun) -> None:
        agent = run.recipe["agent"]
        if "z_choice" in agent and isinstance(margin := agent.get("safety_margin"), float) and margin > 0.5:
            scales = run.state("agent").get("constraint_scales")
            if scales is not None and scales.any():
                agent["safety_margin"] = np.where(scales, 0.5 + 2 * scales * (margin - 0.5), margin).tolist()

    def state(self, part: str, state: rlx.State) -> None:
        if part == "agent" and {"carried", "optimizers"} <= state.keys():
            if state.get("constraint_scales") is None:
                state["constraint_scales"] = 0.0
            for name, moments in state["optimizers"].items():
                if "step" not in moments:
                    weights = [x for key, x in state["weights"].items() if key.startswith(f"{name}.")]
                    state["optimizers"][name] = _flat_moments(moments, weights)
        if part == "explorer" and {"z", "states", "rng"} <= state.keys():
            state.setdefault("steps", 0)


def _flat_moments(by_number: rlx.State, weights: list[rlx.Array]) -> rlx.State:
    """A parameter that never had a gradient has no entry."""
    entries = [by_number.get(str(number), {}) for number in range(len(weights))]
    flat = {
        name: np.concatenate([own.get(name, 0 * like).ravel() for own, like in zip(entries, weights, strict=True)])
        for name in ("exp_avg", "exp_avg_sq")
    }
    return flat | {"step": np.array(max(own.get("step", 0) for own in entries), np.float32)}
