"""Plays prompts in an env, and scores the episodes."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import stdtrit

import rlx
from rlx import travel_tools
from rlx_prompts._prompt import Prompt
from rlx_prompts._rewards import compute_rewards

_USUAL_STEPS = 500
_MAIN = ("return", "distance")

Scores = dict[str, rlx.Array]
"""One value per episode, by metric. The main metric comes first, and `diverged` last."""


@dataclass(frozen=True)
class Trajectories:
    states: rlx.Array
    """Of shape (steps + 1, episodes, size). A robot that diverged stays in its last sound state."""
    scores: list[Scores]
    """Of each prompt."""


@dataclass(frozen=True)
class Rollouts:
    """An agent and the envs in which it acts. One seed gives every prompt the same starts, dynamics and noise."""

    agent: rlx.TakesPrompts
    make_env: rlx.MakeEnv
    seed: int
    episodes: int

    def play(self, prompts: Sequence[Prompt]) -> Trajectories:
        """One prompt after another, with no reset between them."""
        env: Any = self.make_env(self.seed, num_envs=self.episodes)
        with closing(env):
            states, sound = self._roll_out(env, prompts)
            scores, first = [], 0
            for prompt in prompts:
                span = slice(first, first + prompt.steps + 1)
                scores.append(_score(env, prompt, states[span], sound[span]))
                first += prompt.steps
        return Trajectories(states, scores)

    def _roll_out(self, env: Any, prompts: Sequence[Prompt]) -> tuple[rlx.Array, rlx.Array]:
        steps = sum(prompt.steps for prompt in prompts)
        try:
            states = np.empty((steps + 1, self.episodes, env.spec.physics_size), np.float32)
        except (MemoryError, ValueError):
            raise rlx.InputError(f"{self.episodes:,} episodes of {steps:,} steps do not fit in memory") from None
        sound = np.ones(states.shape[:2], bool)
        opening = prompts[0]
        states[0] = opening.reference[0] if opening.kind == "track" and opening.reference is not None else starts(env)
        obs, actor = env.start_from(states[0].copy()), self.agent.actor(self.episodes)
        vectors = (prompt.vectors[step % len(prompt.vectors)] for prompt in prompts for step in range(prompt.steps))
        for frame, vector in enumerate(vectors, start=1):
            actor.prompt = np.repeat(vector[None], self.episodes, axis=0)
            step = env.step(actor.act(obs).action)
            actor.observe(step)
            sound[frame] = sound[frame - 1] & ~step.ended
            states[frame] = np.where(sound[frame, :, None], step.info["physics"], states[frame - 1])
            obs = step.obs
        return states, sound


def starts(env: rlx.Env) -> rlx.Array:
    """The state in which each environment begins a task."""
    if isinstance(env, rlx.HasTaskStarts):
        return env.task_starts()
    # A reset shows no physics state, but a step does.
    env.reset()
    return env.step(np.zeros((env.spec.num_envs, *env.spec.action_space.shape), np.float32)).info["physics"]


def usual_steps(env: rlx.Env) -> int:
    """The length of an episode for a reward or a goal."""
    return env.spec.task_steps or env.spec.episode_steps or _USUAL_STEPS


def require_prompts(env: rlx.EnvSpec, agent_type: type) -> None:
    if not issubclass(agent_type, rlx.TakesPrompts):
        raise rlx.InputError("this needs an agent that takes prompts, such as fb, fb_cpr or fb_cpr_aux")
    if not env.physics_size:
        raise rlx.InputError("prompts are made of physics states, and the env has none")


def summarize(scores: Mapping[str, rlx.Array]) -> dict[str, float]:
    """Means over episodes. From two episodes on, the main metric has the ends of its 95% Student interval."""
    means = {name: float(np.mean(values, dtype=np.float64)) for name, values in scores.items()}
    main, values = next(iter(scores.items()))
    if main not in _MAIN or len(values) < 2:
        return means
    margin = float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(len(values)))
    return means | {f"{main}_low": means[main] - margin, f"{main}_high": means[main] + margin}


def _score(env: Any, prompt: Prompt, states: rlx.Array, sound: rlx.Array) -> Scores:
    """`states` begins with the one in which the prompt was given, which counts only for a motion."""
    scores: Scores = {}
    if prompt.reward is not None:
        rewards = compute_rewards(env, [prompt.reward], states[1:].reshape(-1, states.shape[-1]))
        scores["return"] = (rewards.reshape(prompt.steps, -1) * sound[1:]).sum(axis=0, dtype=np.float64)
    elif prompt.reference is not None:
        scored = states if prompt.kind == "track" else states[1:]
        reference = np.broadcast_to(prompt.reference, (len(scored), states.shape[-1]))
        episodes, wanted = scored.swapaxes(0, 1), env.pose(reference)
        poses = np.stack([env.pose(episode) for episode in episodes])
        errors = np.linalg.norm(poses.astype(np.float64) - wanted, axis=-1)
        scores["distance"] = errors.mean(axis=1)
        if prompt.kind == "track":
            scores["emd"] = np.array([travel_tools.clip_emd(_emd, own, wanted) for own in poses])
        else:
            scores["final_distance"] = errors[:, -1]
        if isinstance(env, rlx.CanFall):
            scores["upright"] = np.array([env.upright(episode, reference).mean() for episode in episodes])
    if isinstance(env, rlx.CanTravel):
        scores |= _travel_scores(env, prompt, states.swapaxes(0, 1))
    return scores | {"diverged": ~sound[-1]}


def _travel_scores(env: Any, prompt: Prompt, episodes: rlx.Array) -> Scores:
    if prompt.kind == "reward":
        rows = [travel_tools.moving(env, episode) for episode in episodes]
    elif prompt.kind == "track" and prompt.reference is not None:
        rows = [travel_tools.following(env, episode, prompt.reference) for episode in episodes]
    else:
        return {}
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _emd(poses: rlx.Array, wanted: rlx.Array) -> float:
    """Between sets of one size the best transport is an assignment."""
    cost = cdist(poses, wanted)
    return float(cost[linear_sum_assignment(cost)].mean())
