"""Holds an action for several steps of the env, and makes one transition of them."""

from typing import Any

import numpy as np

from rlx._kinds.agent import Actor
from rlx._kinds.component import Array, Obs
from rlx._kinds.env import Env, Step


def repeated_step(env: Env, action: Array, times: int) -> Step:
    """Rewards add up, auxiliary terms are averaged, and other info is that of the transition's last step.

    Where an episode ends, so does the transition; the steps left over begin the next episode and are not stored.
    """
    whole = env.step(action)
    counted = np.ones(len(action), np.float32)
    for _ in range(times - 1):
        step, is_open = env.step(action), ~whole.ended
        counted += is_open
        info = dict(step.info)
        if "aux" in info:
            info["aux"] = whole.info["aux"] + (info["aux"] - whole.info["aux"]) / counted[:, None]
        whole = Step(
            obs=step.obs,
            next_obs=_where(is_open, step.next_obs, whole.next_obs),
            reward=whole.reward + is_open * step.reward,
            terminated=whole.terminated | (is_open & step.terminated),
            truncated=whole.truncated | (is_open & step.truncated),
            info=_where(is_open, info, whole.info),
        )
    return whole


def hold_actions(agent: Any, steps: int) -> None:
    """Makes an agent's actors hold their actions as it did in training."""
    make_actor = agent.actor

    def actor(*arguments: Any, **options: Any) -> Actor:
        made = make_actor(*arguments, **options)
        made.hold_actions(steps)
        return made

    if steps > 1:
        agent.actor = actor


def _where(rows: Array, chosen: Obs, others: Obs) -> Obs:
    return {
        name: np.where(rows.reshape(-1, *(1,) * (x.ndim - 1)), x, others[name]) if name in others else x
        for name, x in chosen.items()
    }
