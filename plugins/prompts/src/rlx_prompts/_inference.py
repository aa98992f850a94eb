"""From rewards to prompts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import rlx
from rlx_prompts._prompt import Prompt
from rlx_prompts._rewards import Reward, compute_rewards
from rlx_prompts._rollouts import Rollouts
from rlx_prompts._sample import Sample

_SHARE_PER_DRAW = 0.1
# Smaller rewards become denormal numbers when they are weighted, which are slow and point nowhere.
_NEGLIGIBLE = 1e-20


def infer(
    rollouts: Rollouts,
    env: rlx.Env,
    rewards: Sequence[Reward],
    sample: Sample,
    steps: int,
    weighted: bool,
    best_of: int,
) -> list[Prompt | None]:
    """A prompt for each reward, or None if it is zero in all of the sample. The states are encoded once for all."""
    values = compute_rewards(env, rewards, sample.physics)
    sizes = np.abs(values)
    values[sizes < _NEGLIGIBLE] = 0
    if weighted:
        # The weighting is made for rewards of at most 1.
        values /= np.maximum(sizes.max(axis=1, keepdims=True), 1)
    draws = [_vectors(rollouts.agent, sample.obs, values, weighted)]
    rng, count = np.random.default_rng(rollouts.seed), len(sample.physics)
    for _ in range(best_of - 1):
        rows = rng.choice(count, max(1, round(_SHARE_PER_DRAW * count)), replace=False)
        part = {name: group[rows] for name, group in sample.obs.items()}
        draws.append(_vectors(rollouts.agent, part, values[:, rows], weighted))
    return [
        _best(rollouts, [reward_prompt(reward, draw[index], steps) for draw in draws if index in draw])
        for index, reward in enumerate(rewards)
    ]


def reward_prompt(reward: Reward, vector: rlx.Array, steps: int) -> Prompt:
    return Prompt(kind="reward", name=reward.name, steps=steps, vectors=vector[None], reward=reward)


def _vectors(agent: rlx.TakesPrompts, obs: rlx.Obs, values: rlx.Array, weighted: bool) -> dict[int, rlx.Array]:
    usable = np.flatnonzero(values.any(axis=1)).tolist()
    return dict(zip(usable, agent.reward_prompts(obs, values[usable], weighted), strict=True)) if usable else {}


def _best(rollouts: Rollouts, candidates: Sequence[Prompt]) -> Prompt | None:
    if len(candidates) < 2:
        return next(iter(candidates), None)
    # Other episodes than those of the score, which choosing would otherwise flatter.
    trials = replace(rollouts, seed=rollouts.seed + 1)
    return max(candidates, key=lambda prompt: trials.play([prompt]).scores[0]["return"].mean())
