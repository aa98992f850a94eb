"""Searches for a better prompt by playing many near it at once. The weights do not change."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

import rlx
from rlx_prompts._prompt import Prompt
from rlx_prompts._rollout import Episodes, Rollout, project, starts
from rlx_prompts._scores import step_scores
from rlx_protocols import CanFall, CanTravel

CANDIDATES = 128
_SEARCHED_STEPS, _ELITE_SHARE, _PENALTY_WEIGHT = 150, 0.125, 0.02
# The noise, as a share of how much each number of a prompt varies over the visited states.
_REWARD_NOISE, _MOTION_NOISE, _SHRINK = 0.5, 0.3, 0.9
_KNOT_STEPS, _TEMPERATURE = 25, 0.7


def search(episodes: Episodes, prompt: Prompt, codes: rlx.Array, rounds: int) -> rlx.Array:
    """New vectors for the prompt. `codes` are the prompts of visited states, and set the size of the noise."""
    rng = np.random.default_rng([episodes.seed, 1])
    episodes = replace(episodes, seed=int(rng.integers(2**30, 2**31)))
    short = prompt.lasting(min(prompt.steps, _SEARCHED_STEPS)) if prompt.motion is None else prompt
    method = _cross_entropy if prompt.motion is None else _annealing
    with episodes.open() as env:
        found = prompt.vectors + method(episodes.agent, env, short, codes.std(axis=0), rounds, rng)
        found = project(episodes.agent, found).astype(np.float32)
        # A search can be misled by luck, so half of a last batch plays the old prompt and half the new.
        both = np.stack([prompt.vectors, found] * episodes.count, axis=1)[:, : episodes.count]
        totals = _values(episodes.agent, env, prompt, both).sum(axis=0)
    return found if totals[1::2].mean() > totals[::2].mean() else prompt.vectors


def _cross_entropy(agent: Any, env: Any, prompt: Prompt, spread: rlx.Array, rounds: int, rng: Any) -> rlx.Array:
    """The cross-entropy method: each round draws from a Gaussian fitted to the best candidates of the last."""
    count = env.spec.num_envs
    mean, std = np.zeros_like(spread), _REWARD_NOISE * spread
    for _ in range(rounds):
        offsets = mean + std * rng.normal(size=(count, len(spread)))
        totals = _values(agent, env, prompt, prompt.vectors + offsets[None]).sum(axis=0)
        elites = offsets[np.argsort(-totals)[: max(2, round(_ELITE_SHARE * count))]]
        mean, std = elites.mean(axis=0), (std + elites.std(axis=0)) / 2
    return mean


def _annealing(agent: Any, env: Any, prompt: Prompt, spread: rlx.Array, rounds: int, rng: Any) -> rlx.Array:
    """Moves the offset at each knot to a softmax mean of the candidates', by their scores in the steps around it."""
    knots = np.linspace(0, prompt.steps - 1, max(2, prompt.steps // _KNOT_STEPS))
    between = np.stack([np.interp(np.arange(prompt.steps), knots, row) for row in np.eye(len(knots))], axis=1)
    offsets = np.zeros((len(knots), 1, len(spread)))
    for done in range(rounds):
        size = _MOTION_NOISE * _SHRINK**done * np.linspace(0.8, 1, len(knots))[:, None, None] * spread
        noise = size * rng.normal(size=(len(knots), env.spec.num_envs, len(spread)))
        values = _values(agent, env, prompt, prompt.vectors[:, None] + np.tensordot(between, offsets + noise, 1))
        local = between.T @ values
        weights = softmax(local / (_TEMPERATURE * local.std(axis=1, keepdims=True) + 1e-9), axis=1)
        offsets += (weights[..., None] * noise).sum(axis=1, keepdims=True)
    return between @ offsets[:, 0]


def _values(agent: Any, env: Any, prompt: Prompt, vectors: rlx.Array) -> rlx.Array:
    """What each step of each candidate is worth. `vectors` has the shape (1 or steps, candidates, size)."""
    rollout = Rollout(agent, env, starts(env, prompt))
    played = rollout.run(prompt.steps, lambda step, states: project(agent, vectors[min(step, len(vectors) - 1)]))
    values = step_scores(env, prompt, played.states)
    if prompt.reference is not None:
        # Joint angles can be right while the robot lies on the floor or steps on the spot.
        rows = played.states.reshape(-1, env.spec.physics_size)
        wanted = np.broadcast_to(prompt.reference[:, None], played.states.shape).reshape(rows.shape)
        values = -values
        if isinstance(env, CanFall):
            values -= ~env.upright(rows, wanted).reshape(values.shape)
        if isinstance(env, CanTravel):
            errors = (env.heading_velocity(rows) - env.heading_velocity(wanted)).reshape(*values.shape, 3)
            values -= 0.5 * np.linalg.norm(uniform_filter1d(errors, _KNOT_STEPS, axis=0), axis=-1)
    return np.where(played.alive[1:], values[1:] + _PENALTY_WEIGHT * played.penalties, values.min())
