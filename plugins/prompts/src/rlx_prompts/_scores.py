"""Scores the episodes of a prompt."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy  # Its parts load when first used, which keeps `rlx prompt --list` quick.

import rlx
from rlx_prompts._emd import clip_emd
from rlx_prompts._prompt import Prompt
from rlx_prompts._rewards import compute_rewards
from rlx_protocols import CanFall, CanTravel, HasLinks, travel_tools

Scores = dict[str, rlx.Array]
"""One value per episode, by metric. The main metric comes first, and `diverged` last."""

_MAIN = ("return", "distance", "final_distance")
# Neighbouring frames differ little, and posing the robot in all of them takes long.
_LINK_STRIDE = 5


def step_scores(env: Any, prompt: Prompt, states: rlx.Array, step: int | None = None) -> rlx.Array:
    """For states of shape (frames, episodes, size): the reward, or the distance from the pose or place asked for.

    A motion is compared from its first frame on, or at `step` alone.
    """
    rows = states.reshape(-1, states.shape[-1])
    if prompt.reward:
        return compute_rewards(env, [prompt.reward], rows).reshape(states.shape[:2])
    if prompt.place:
        return np.linalg.norm(env.base_pose(rows)[:, :2] - prompt.place, axis=1).reshape(states.shape[:2])
    assert prompt.reference is not None
    frames = prompt.reference if step is None or prompt.motion is None else prompt.motion[step : step + 1]
    poses = env.pose(rows).astype(np.float64).reshape(*states.shape[:2], -1)
    return np.linalg.norm(poses - env.pose(frames)[:, None], axis=-1)


def score(env: Any, prompt: Prompt, states: rlx.Array, alive: rlx.Array) -> Scores:
    """`states` begins with the one in which the prompt was given, which counts only for a motion."""
    scores: Scores = {}
    if prompt.reward:
        scores["return"] = (step_scores(env, prompt, states[1:]) * alive[1:]).sum(axis=0, dtype=np.float64)
    elif prompt.kind != "reward":
        distances = step_scores(env, prompt, states if prompt.kind == "track" else states[1:])
        if prompt.kind != "go-to":
            scores["distance"] = distances.mean(axis=0)
        if prompt.kind != "track":
            scores["final_distance"] = distances[-1]
    rows = [_measures(env, prompt, episode) for episode in states.swapaxes(0, 1)]
    return scores | {name: np.array([row[name] for row in rows]) for name in rows[0]} | {"diverged": ~alive[-1]}


def _measures(env: Any, prompt: Prompt, states: rlx.Array) -> dict[str, float]:
    if prompt.motion is not None:
        emd = clip_emd(env.pose(states), env.pose(prompt.motion))
        return {"emd": emd} | following_scores(env, states, prompt.motion)
    if prompt.reference is not None:
        goal = prompt.reference.repeat(prompt.steps, axis=0)
        return {"upright": env.upright(states[1:], goal).mean()} if isinstance(env, CanFall) else {}
    measures = travel_tools.moving(env, states) if isinstance(env, CanTravel) else {}
    if isinstance(env, HasLinks):
        falls = measures.pop("falls")
        measures |= {"height": env.base_pose(states[len(states) // 5 :])[:, 2].mean(), "falls": falls}
    return {"falls": measures["falls"]} if prompt.place else measures


def following_scores(env: Any, states: rlx.Array, motion: rlx.Array) -> dict[str, float]:
    """How one episode followed a motion with its whole body: `upright`, `link_error` and those of travel."""
    measures = {"upright": float(env.upright(states, motion).mean())} if isinstance(env, CanFall) else {}
    if isinstance(env, HasLinks):
        own, wanted = (_local_links(env, each[::_LINK_STRIDE]) for each in (states, motion))
        measures["link_error"] = 1000 * float(np.linalg.norm(own - wanted, axis=-1).mean())
    return measures | (travel_tools.following(env, states, motion) if isinstance(env, CanTravel) else {})


def _local_links(env: HasLinks, states: rlx.Array) -> rlx.Array:
    """The links as seen from the base, with its heading taken out, since a prompt holds neither place nor heading."""
    links = env.link_positions(states)
    x, y, z = np.moveaxis(links - links[:, :1], -1, 0)
    turned = (x + 1j * y) * np.exp(-1j * env.base_pose(states)[:, 3:])
    return np.stack([turned.real, turned.imag, z], axis=-1)


def summarize(scores: Mapping[str, rlx.Array]) -> dict[str, float]:
    """Means over episodes. From two episodes on, the main metric has the ends of its 95% Student interval."""
    means = {name: float(np.mean(values, dtype=np.float64)) for name, values in scores.items()}
    main, values = next(iter(scores.items()))
    if main not in _MAIN or len(values) < 2:
        return means
    margin = float(scipy.special.stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(len(values)))
    return means | {f"{main}_low": means[main] - margin, f"{main}_high": means[main] + margin}
