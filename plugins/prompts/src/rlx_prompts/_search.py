"""Searches for a better prompt by playing many near it at once. The weights do not change."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

import rlx
from rlx_prompts._prompt import Prompt
from rlx_prompts._rollout import Episodes, Rollout, project, starts
from rlx_prompts._scores import step_scores
from rlx_protocols import CanFall, CanTravel

CANDIDATES = 128
_SEARCHED_STEPS, _ELITE_SHARE, _PENALTY_WEIGHT = (100, 350), 0.25, 0.02
# Shares of how much each number of a prompt varies over the visited states.
_REWARD_NOISE, _MOTION_NOISE = 0.5, 0.1
_KNOT_STEPS, _SHRINK, _CORRECTION_NOISE, _WINDOW = 25, 0.9, 0.6, 4


def search(episodes: Episodes, prompt: Prompt, codes: rlx.Array, rounds: int) -> rlx.Array:
    """New vectors for the prompt. `codes` are the prompts of visited states, and set the size of the noise."""
    rng = np.random.default_rng([episodes.seed, 1])
    with replace(episodes, seed=int(rng.integers(2**30, 2**31))).open() as env:
        searcher = _Search(episodes.agent, env, codes.std(axis=0), rng)
        found = (searcher.cross_entropy if prompt.motion is None else searcher.anneal)(prompt, rounds)
        found = project(episodes.agent, found).astype(np.float32)
        # A search can be misled by luck, so half of a last batch plays the old prompt and half the new.
        both = np.stack([prompt.vectors, found] * episodes.count, axis=1)[:, : episodes.count]
        totals = searcher.play(prompt, both)[0].sum(axis=0)
    return found if totals[1::2].mean() > totals[::2].mean() else prompt.vectors


@dataclass(frozen=True)
class _Search:
    agent: Any
    env: Any
    spread: rlx.Array
    rng: np.random.Generator

    def cross_entropy(self, prompt: Prompt, rounds: int) -> rlx.Array:
        """Each round draws from a Gaussian that is fitted to the best candidates of the last."""
        mean, std = prompt.vectors, _REWARD_NOISE * self.spread
        # Early rounds are short, to be quick. Later ones are long, or a prompt that falls late would win.
        for steps in np.linspace(*_SEARCHED_STEPS, rounds, dtype=int).tolist():
            short = prompt.lasting(min(prompt.steps, steps))
            # The last third stands in for the steps that are not played.
            weights, tail = np.ones(short.steps), -(-short.steps // 3)
            weights[-tail:] += (prompt.steps - short.steps) / tail
            candidates = mean + std * self._noise(1, len(std))
            ranked = candidates[0, np.argsort(-weights @ self.play(short, candidates)[0])]
            elites = ranked[: max(2, round(_ELITE_SHARE * len(ranked)))]
            mean, std = elites.mean(axis=0, keepdims=True), (std + elites.std(axis=0)) / 2
        return mean

    def anneal(self, prompt: Prompt, rounds: int) -> rlx.Array:
        """Draws noise at knots along the motion, and averages the candidates by a softmax of their scores near each."""
        knots = np.linspace(0, prompt.steps - 1, max(2, prompt.steps // _KNOT_STEPS))
        shares = np.stack([np.interp(np.arange(prompt.steps), knots, row) for row in np.eye(len(knots))], axis=1)
        mean, wanted = prompt.vectors, self._encode(prompt.motion)
        error = np.zeros_like(mean)
        for done in range(rounds):
            size = _SHRINK**done * np.linspace(0.8, 1, len(knots))[:, None, None]
            noise = np.tensordot(shares, size * self._noise(len(knots), len(self.spread) + 1), 1)
            # Blind noise alone needs thousands of candidates. Much of it therefore goes along the last round's error.
            noise = _MOTION_NOISE * self.spread * noise[..., 1:] + _CORRECTION_NOISE * error[:, None] * noise[..., :1]
            values, states = self.play(prompt, mean[:, None] + noise)
            scores = shares.T @ values
            # A standard deviation that the few candidates which fall do not inflate.
            deviation = np.subtract(*np.percentile(scores, [84, 16], axis=1, keepdims=True)) / 2
            weights = scipy.special.softmax(scores / (deviation + 1e-9), axis=1)
            mean = mean + np.einsum("tc,tcd->td", shares @ weights, noise)
            best = np.argsort(-values.sum(axis=0))[: max(1, round(_ELITE_SHARE * values.shape[1]))]
            error = wanted - np.mean([self._encode(states[:, each]) for each in best], axis=0)
        return mean

    def play(self, prompt: Prompt, vectors: rlx.Array) -> tuple[rlx.Array, rlx.Array]:
        """The worth of each step of each candidate, and the states. `vectors` is (1 or steps, candidates, size)."""
        env, vectors = self.env, np.stack([project(self.agent, rows) for rows in vectors])
        rollout = Rollout(self.agent, env, starts(env, prompt))
        played = rollout.run(prompt.steps, lambda step, states: vectors[step % len(vectors)])
        values = step_scores(env, prompt, played.states)
        if prompt.reference is not None:
            # Joint angles can be right while the robot lies on the floor or steps on the spot.
            rows, values = played.states.reshape(-1, env.spec.physics_size), -values
            wanted = np.broadcast_to(prompt.reference[:, None], played.states.shape).reshape(rows.shape)
            if isinstance(env, CanFall):
                values -= ~env.upright(rows, wanted).reshape(values.shape)
            if isinstance(env, CanTravel):
                errors = (env.heading_velocity(rows) - env.heading_velocity(wanted)).reshape(*values.shape, 3)
                values -= 0.25 * np.linalg.norm(scipy.ndimage.uniform_filter1d(errors, _KNOT_STEPS, axis=0), axis=-1)
        return np.where(played.alive[1:], values[1:] + _PENALTY_WEIGHT * played.penalties, values.min()), played.states

    def _noise(self, knots: int, size: int) -> rlx.Array:
        """Of shape (knots, candidates, size), in opposite pairs, so that it leans nowhere by chance."""
        count = self.env.spec.num_envs
        half = self.rng.normal(size=(knots, -(-count // 2), size))
        return np.concatenate([half, -half], axis=1)[:, :count]

    def _encode(self, states: rlx.Array | None) -> rlx.Array:
        return self.agent.tracking_prompts(self.env.observe_physics(states), _WINDOW)
