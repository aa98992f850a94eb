"""From rewards to prompts, by way of a sample of states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import rlx
from rlx_prompts._prompt import Prompt
from rlx_prompts._rewards import Reward
from rlx_prompts._rollout import Episodes, Rollout, starts

FRESH_STATES = 50_000
_ENVS, _STEPS_PER_PROMPT, _ACTION_NOISE = 64, 50, 0.1
_SHARE_PER_DRAW = 0.1
# Smaller rewards become denormal numbers when they are weighted, which are slow and point nowhere.
_NEGLIGIBLE = 1e-20


@dataclass(frozen=True)
class Sample:
    physics: rlx.Array
    obs: rlx.Obs


def sample_of(episodes: Episodes, env: Any, kept: rlx.Array, fresh_states: int = FRESH_STATES) -> Sample:
    """The states that the agent kept. If there are none, it roams through ordinary episodes to collect some."""
    if len(kept):
        return Sample(kept, env.observe_physics(kept))
    agent, rng, count = episodes.agent, np.random.default_rng(episodes.seed), min(_ENVS, fresh_states)
    with replace(episodes, count=count).open() as env:
        clips = [clip.physics for clip in env.demonstrations()] if env.spec.demonstration_groups else []
        latest = starts(env)
        groups, rollout, physics, sensed = list(env.observe_physics(latest)), Rollout(agent, env), [], []
        for index in range(-(-fresh_states // count)):
            if index % _STEPS_PER_PROMPT == 0:
                goals = rng.choice(np.concatenate(clips or [latest]), count)
                prompts = _half_random(agent.goal_prompts(env.observe_physics(goals)), rng)
            step = rollout.step(prompts, rng.normal(0, _ACTION_NOISE, (count, *env.spec.action_space.shape)))
            physics.append(latest := step.info["physics"])
            # As the robot sensed them, like the observations in a replay buffer.
            sensed.append({name: step.next_obs[name] for name in groups})
    obs = {name: np.concatenate([row[name] for row in sensed])[:fresh_states] for name in groups}
    return Sample(np.concatenate(physics)[:fresh_states], obs)


def _half_random(prompts: rlx.Array, rng: np.random.Generator) -> rlx.Array:
    """Turns about half of the prompts in random directions."""
    directions = rng.normal(size=prompts.shape)
    directions *= np.linalg.norm(prompts, axis=1, keepdims=True) / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.where(rng.random((len(prompts), 1)) < 0.5, directions, prompts)


def infer(
    episodes: Episodes,
    rewards: Sequence[Reward],
    values: rlx.Array,
    obs: rlx.Obs,
    steps: int,
    weighted: bool,
    best_of: int,
) -> list[Prompt | None]:
    """A prompt for each reward, from its `values` in the states `obs`, or None if they are all zero."""
    values = np.where(np.abs(values) < _NEGLIGIBLE, 0, values)
    if weighted:  # The weighting is made for rewards of at most 1.
        values = values / np.abs(values).max(axis=1, keepdims=True).clip(min=1)
    rng, count = np.random.default_rng(episodes.seed), values.shape[1]
    draws: list[Any] = [slice(None)]
    draws += [rng.choice(count, max(1, round(_SHARE_PER_DRAW * count)), replace=False) for _ in range(best_of - 1)]
    candidates: list[list[Prompt]] = [[] for _ in rewards]
    for rows in draws:
        if usable := np.flatnonzero(values[:, rows].any(axis=1)).tolist():
            part = {name: group[rows] for name, group in obs.items()}
            vectors = episodes.agent.reward_prompts(part, values[usable][:, rows], weighted)
            for index, vector in zip(usable, vectors, strict=True):
                candidates[index].append(reward_prompt(rewards[index], vector, steps))
    # Choosing on the episodes that are scored would flatter the score.
    trials = replace(episodes, seed=episodes.seed + 1)
    return [
        max(own, key=lambda prompt: trials.play([prompt])[0][0]["return"].mean()) if own[1:] else next(iter(own), None)
        for own in candidates
    ]


def reward_prompt(reward: Reward, vector: rlx.Array, steps: int) -> Prompt:
    return Prompt(kind="reward", name=reward.name, steps=steps, vectors=vector[None], reward=reward)
