"""Finds what no prompt can ask for, because training never saw it or because the agent's B does not read it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import rlx
from rlx_prompts._rewards import Reward, compute_rewards
from rlx_prompts._rollout import starts
from rlx_prompts._steering import TOLERANCES
from rlx_protocols import CanTravel, HasLinks, TakesPrompts

_STATES, _BEST_SHARE, _PROBES = 5_000, 0.01, 4
_MOVING_SPEED, _LEAST_EARNED = 0.2, 0.1


def reach_notices(env: Any, rewards: Sequence[Reward], values: rlx.Array, states: rlx.Array) -> Iterator[str]:
    """For each reward that no state comes near. `values` are the rewards of the `states`."""
    has_links = isinstance(env, HasLinks)
    seen = np.column_stack([env.heading_velocity(states), env.base_pose(states)[:, 2]]) if has_links else states
    for reward, own in zip(rewards, values, strict=True):
        asked = reward.targets(env)
        missed = [f"{name} {text}" for name, each in asked.items() if has_links and (text := _miss(each, seen))]
        full = reward.formula(dict.fromkeys(reward.parts, 1.0))
        if missed:
            yield from missed
        elif 0 < own.max() < _LEAST_EARNED * full:
            yield f"{reward.name} is out of reach: the most that training saw of it is {own.max():.2g} of {full:g}."


def _miss(asked: Mapping[str, float], seen: rlx.Array) -> str:
    if not asked:
        return ""
    wanted, scales = np.array([(value, TOLERANCES[name]) for name, value in asked.items()]).T
    seen = seen[:, [list(TOLERANCES).index(name) for name in asked]]
    # One state proves nothing: a robot that falls is fast and low for a moment.
    order = np.argsort(np.square((seen - wanted) / scales).sum(axis=1))
    nearest = seen[order[: max(1, round(_BEST_SHARE * len(seen)))]].mean(axis=0)
    if (np.abs(nearest - wanted) <= scales).all():
        return ""
    request, found = (
        ", ".join(f"{name} {round(value, 2) + 0.0:g}" for name, value in zip(asked, row.tolist(), strict=True))
        for row in (wanted, nearest)
    )
    return f"is out of reach: it asks for {request}, and the nearest that training saw is {found}."


def _unread(agent: TakesPrompts, env: Any, states: rlx.Array) -> rlx.Array:
    """For each number of a physics state, whether B's output stays the same when it changes."""
    probes, size = states[np.linspace(0, len(states) - 1, _PROBES).astype(int)], states.shape[1]
    nudged = probes + np.vstack([np.zeros(size), 0.1 * np.eye(size)])[:, None]
    codes = agent.goal_prompts(env.observe_physics(nudged.reshape(-1, size).astype(np.float32)))
    codes = codes.reshape(size + 1, -1)
    return np.abs(codes[1:] - codes[0]).max(axis=1) <= 1e-5 * np.abs(codes[0]).max()


def reward_notices(agent: TakesPrompts, env: Any, rewards: Sequence[Reward], states: rlx.Array) -> Iterator[str]:
    """For each reward whose best states lose nearly all their lead when all that B does not read is made average."""
    states = states[:: -(-len(states) // _STATES)]
    averaged = np.where(_unread(agent, env, states), states.mean(axis=0), states)
    before, after = (compute_rewards(env, rewards, each) for each in (states, averaged))
    for reward, own, left in zip(rewards, before, after, strict=True):
        best = np.argsort(own)[-max(1, round(_BEST_SHARE * len(own))) :]
        if own[best].mean() - left[best].mean() > 0.8 * (own[best].mean() - own.mean()) > 0:
            yield (
                f"The reward {reward.name} depends mostly on something that this agent's B does not read, such as a "
                "place or a speed, so its prompt cannot ask for that."
            )


def motion_notices(agent: TakesPrompts, env: Any, name: str, states: rlx.Array) -> Iterator[str]:
    """For a motion that travels, if it would not without the numbers that B does not read."""
    if isinstance(env, CanTravel):
        # A task's start stands in for what is not read. Zeros would not do, as they make no quaternion.
        read = np.where(_unread(agent, env, states), starts(env)[0], states)
        speed, seen = (np.linalg.norm(env.heading_velocity(each)[:, :2], axis=1).mean() for each in (states, read))
        if speed >= _MOVING_SPEED and seen <= speed / 2:
            yield f"The motion {name} travels, but this agent's B reads no velocity, so its prompts hold only poses."
