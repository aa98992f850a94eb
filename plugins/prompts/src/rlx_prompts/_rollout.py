"""The one prompted rollout, which the evaluators, `rlx prompt`, `rlx play` and the search all use."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

import rlx
from rlx_prompts._prompt import Prompt
from rlx_prompts._scores import Scores, score
from rlx_protocols import HasTaskStarts, ProjectsPrompts, TakesPrompts

_USUAL_STEPS = 500


@dataclass(frozen=True)
class Trajectories:
    states: rlx.Array
    """Of shape (steps + 1, episodes, size). A robot that diverged stays in its last state before that."""
    alive: rlx.Array
    """For each of those states, whether the episode has not yet diverged."""
    penalties: rlx.Array
    """Of shape (steps, episodes): the env's auxiliary terms, with the negative weights that it suggests."""


class Rollout:
    """An agent acting in an env, from the physics states `start`, or else from a reset."""

    def __init__(self, agent: Any, env: Any, start: rlx.Array | None = None) -> None:
        self.env = env
        self.states: Any = start
        """The latest physics states, if the env has any."""
        self._obs = env.reset() if start is None else env.start_from(start.copy())
        self.actor = agent.actor(env.spec.num_envs)

    def step(self, prompts: rlx.Array | None = None, noise: rlx.Array | None = None) -> rlx.Step:
        """One control step, with one prompt for all robots or one for each, and `noise` added to the actions."""
        if prompts is not None:
            self.actor.prompt = np.array(np.broadcast_to(prompts, (self.env.spec.num_envs, prompts.shape[-1])), "f")
        action = self.actor.act(self._obs).action
        step: rlx.Step = self.env.step(action if noise is None else np.clip(action + noise, -1, 1).astype("f"))
        self.actor.observe(step)
        self._obs, self.states = step.obs, step.info.get("physics")
        return step

    def run(self, steps: int, prompts: Callable[[int, rlx.Array], rlx.Array]) -> Trajectories:
        """Takes `steps` steps. `prompts` is given the number of each, and the physics states before it."""
        spec = self.env.spec
        try:
            states = np.empty((steps + 1, spec.num_envs, spec.physics_size), np.float32)
        except (MemoryError, ValueError):
            raise rlx.InputError(f"{spec.num_envs:,} episodes of {steps:,} steps do not fit in memory") from None
        states[0], alive = self.states, np.ones(states.shape[:2], bool)
        penalties, weights = np.zeros((steps, spec.num_envs), np.float32), list(spec.aux_terms.values())
        for index in range(steps):
            step = self.step(prompts(index, states[index]))
            alive[index + 1] = alive[index] & ~step.ended
            states[index + 1] = np.where(alive[index + 1, :, None], step.info["physics"], states[index])
            if weights:
                penalties[index] = step.info["aux"] @ weights
        return Trajectories(states, alive, penalties)


@dataclass(frozen=True)
class Episodes:
    """Plays prompts in new envs. One seed gives every prompt the same starts, dynamics and noise."""

    agent: TakesPrompts
    make_env: rlx.MakeEnv
    seed: int
    count: int

    def open(self) -> closing[Any]:
        return closing(self.make_env(self.seed, num_envs=self.count))

    def play(self, prompts: Sequence[Prompt], blend_steps: int = 0) -> tuple[list[Scores], rlx.Array]:
        """The scores of each prompt, and the states. Each prompt fades in from the one before over `blend_steps`."""
        firsts = np.cumsum([0, *(prompt.steps for prompt in prompts)], dtype=object).tolist()

        def vectors(step: int, states: rlx.Array) -> rlx.Array:
            index = sum(step >= first for first in firsts) - 1
            own, prompt = step - firsts[index], prompts[index]
            new, share = prompt.at(own, env, states), (own + 1) / (min(blend_steps, prompt.steps) or 1)
            if index == 0 or share >= 1:
                return new
            old = prompts[index - 1].at(prompts[index - 1].steps, env, states)
            return project(self.agent, np.atleast_2d(old + share * (new - old)))

        with self.open() as env:
            played = Rollout(self.agent, env, starts(env, prompts[0])).run(firsts[-1], vectors)
            spans = [slice(first, first + each.steps + 1) for first, each in zip(firsts, prompts, strict=False)]
            pairs = zip(prompts, spans, strict=True)
            return [score(env, each, played.states[span], played.alive[span]) for each, span in pairs], played.states


def project(agent: TakesPrompts, vectors: rlx.Array) -> rlx.Array:
    """Puts each row back on the agent's sphere, if its prompts lie on one."""
    return agent.project_prompts(vectors.astype(np.float32)) if isinstance(agent, ProjectsPrompts) else vectors


def starts(env: Any, prompt: Prompt | None = None) -> rlx.Array:
    """The state in which each robot begins: a motion's first frame, or else where the env starts its tasks."""
    if prompt and prompt.motion is not None:
        return prompt.motion[:1].repeat(env.spec.num_envs, axis=0)
    if isinstance(env, HasTaskStarts):
        return env.task_starts()
    # A reset shows no physics state, but a step does.
    env.reset()
    return env.step(np.zeros((env.spec.num_envs, *env.spec.action_space.shape), np.float32)).info["physics"]


def usual_steps(env: rlx.Env) -> int:
    """The length of an episode for a reward or a goal."""
    return env.spec.task_steps or env.spec.episode_steps or _USUAL_STEPS


def require_prompts(env: rlx.EnvSpec, agent_type: type) -> None:
    if not issubclass(agent_type, TakesPrompts):
        raise rlx.InputError("this needs an agent that takes prompts, such as fb, fb_cpr or fb_cpr_aux")
    if not env.physics_size:
        raise rlx.InputError("prompts are made of physics states, and the env has none")
