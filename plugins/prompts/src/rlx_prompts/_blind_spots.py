"""Finds what a reward or a motion asks for that no prompt can hold, because the agent's B does not read it."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

import rlx
from rlx_prompts._rewards import Reward, compute_rewards
from rlx_prompts._rollouts import starts

_STATES, _BEST_SHARE, _PROBES = 5_000, 0.01, 4
_MOVING_SPEED = 0.2


def unread(agent: rlx.TakesPrompts, env: Any, states: rlx.Array) -> rlx.Array:
    """For each number of a physics state, whether the codes stay the same when it changes."""
    probes, size = states[np.linspace(0, len(states) - 1, _PROBES).astype(int)], states.shape[1]
    nudged = probes + np.vstack([np.zeros(size), 0.1 * np.eye(size)])[:, None]
    codes = agent.goal_prompts(env.observe_physics(nudged.reshape(-1, size).astype(np.float32)))
    codes = codes.reshape(size + 1, -1)
    return np.abs(codes[1:] - codes[0]).max(axis=1) <= 1e-5 * np.abs(codes[0]).max()


def reward_notices(agent: rlx.TakesPrompts, env: Any, rewards: Sequence[Reward], states: rlx.Array) -> list[str]:
    """For each reward whose best states lose nearly all their lead when all that B does not read is made average."""
    states = states[:: -(-len(states) // _STATES)]
    is_unread = unread(agent, env, states)
    averaged = np.where(is_unread, states.mean(axis=0), states)
    before, after = (compute_rewards(env, rewards, each) for each in (states, averaged))
    notices = []
    for reward, own, left in zip(rewards, before, after, strict=True):
        best = np.argsort(own)[-max(1, round(_BEST_SHARE * len(own))) :]
        if own[best].mean() - left[best].mean() > 0.8 * (own[best].mean() - own.mean()) > 0:
            notices.append(
                f"The reward {reward.name} depends mostly on something that this agent's B does not read, such as a "
                "place or a speed, so its prompt cannot ask for that."
            )
    return notices


def motion_notices(agent: rlx.TakesPrompts, env: Any, name: str, states: rlx.Array) -> list[str]:
    """For a motion that travels, if it would not without the numbers that B does not read."""
    if not isinstance(env, rlx.CanTravel):
        return []
    # A task's start stands in for what is not read. Zeros would not do, as they make no quaternion.
    start = starts(cast(rlx.Env, env))[0]
    speed, seen = (
        np.linalg.norm(env.heading_velocity(each)[:, :2], axis=1).mean()
        for each in (states, np.where(unread(agent, env, states), start, states))
    )
    if speed < _MOVING_SPEED or seen > speed / 2:
        return []
    return [f"The motion {name} travels, but this agent's B reads no velocity, so its prompts hold only the poses."]
