"""The states from which reward prompts are inferred."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

import rlx
from rlx_prompts._rollouts import Rollouts, starts

FRESH_STATES = 50_000
_ENVS = 64
_STEPS_PER_PROMPT = 50
_ACTION_NOISE = 0.1


@dataclass(frozen=True)
class Sample:
    physics: rlx.Array
    obs: rlx.Obs


def sample_of(rollouts: Rollouts, env: Any, physics: rlx.Array, fresh_states: int = FRESH_STATES) -> Sample:
    """These states, or fresh ones if there are none."""
    return Sample(physics, env.observe_physics(physics)) if len(physics) else _collect(rollouts, fresh_states)


def _collect(rollouts: Rollouts, count: int) -> Sample:
    """Lets the agent roam through ordinary episodes. Observations stay as it sensed them, as in a replay buffer."""
    rng = np.random.default_rng(rollouts.seed)
    env: Any = rollouts.make_env(rollouts.seed, num_envs=min(_ENVS, count))
    with closing(env):
        num_envs = env.spec.num_envs
        clips = env.demonstrations() if env.spec.demonstration_groups else ()
        shown = np.concatenate([clip.physics for clip in clips]) if clips else None
        latest = starts(env)
        groups = list(env.observe_physics(latest))
        physics, observed = [], []
        obs, actor = env.reset(), rollouts.agent.actor(num_envs)
        for index in range(-(-count // num_envs)):
            if index % _STEPS_PER_PROMPT == 0:
                goals = rng.choice(latest if shown is None else shown, num_envs)
                actor.prompt = _half_random(rollouts.agent.goal_prompts(env.observe_physics(goals)), rng)
            action = actor.act(obs).action
            step = env.step(np.clip(action + rng.normal(0, _ACTION_NOISE, action.shape), -1, 1).astype(np.float32))
            actor.observe(step)
            obs, latest = step.obs, step.info["physics"]
            physics.append(latest)
            observed.append({name: step.next_obs[name] for name in groups})
    joined = {name: np.concatenate([row[name] for row in observed])[:count] for name in groups}
    return Sample(np.concatenate(physics)[:count], joined)


def _half_random(prompts: rlx.Array, rng: np.random.Generator) -> rlx.Array:
    """Turns about half of the prompts in random directions."""
    directions = rng.normal(size=prompts.shape)
    directions *= np.linalg.norm(prompts, axis=1, keepdims=True) / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.where(rng.random((len(prompts), 1)) < 0.5, directions, prompts).astype(prompts.dtype)
