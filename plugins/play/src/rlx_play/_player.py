"""One environment, stepped by the policy."""

from collections import deque
from typing import Any

import numpy as np

import rlx
from rlx_play._prompt_worker import ActivePrompt

_USUAL_PERIOD = 0.02
_FALLEN_HEIGHT, _SECONDS_DOWN = 0.4, 2.0
_SECONDS_AVERAGED = 2.0


class Player:
    def __init__(self, env: Any, active: ActivePrompt) -> None:
        self.env, self.active = env, active
        self.period: float = env.spec.control_period or _USUAL_PERIOD
        self.can_travel = active.policy.takes_prompts and isinstance(env, rlx.CanTravel)
        self.resets_after_fall = True
        self.last_return: float | None = None
        self._recent: deque[rlx.Array] = deque(maxlen=max(1, round(_SECONDS_AVERAGED / self.period)))
        self.reset()

    def follow(self, active: ActivePrompt) -> None:
        """The robot goes on from where it is, unless it is given another motion."""
        before, self.active = self.active, active
        if not active.policy.takes_prompts or (self._motion is not None and active.command != before.command):
            self.reset()
        elif active.policy is not before.policy:
            self._actor = active.policy.agent.actor(1)

    def reset(self) -> None:
        """Starts a motion on its first frame, a task where the env starts tasks, or else an ordinary episode."""
        if (motion := self._motion) is not None:
            self._obs = self.env.start_from(motion[:1].copy())
        elif self.active.policy.takes_prompts and isinstance(self.env, rlx.HasTaskStarts):
            self._obs = self.env.start_from(self.env.task_starts())
        else:
            self._obs = self.env.reset()
        self._actor = self.active.policy.agent.actor(1)
        self._begin_counts()

    def step(self) -> None:
        prompt, motion = self.active.prompt, self._motion
        if prompt:
            self._actor.prompt = prompt.vectors[self.steps % len(prompt.vectors)][None]
        step = self.env.step(self._actor.act(self._obs).action)
        self._actor.observe(step)
        self._obs = step.obs
        self._count(step)
        has_fallen = self.resets_after_fall and motion is None and self._steps_down * self.period >= _SECONDS_DOWN
        if step.ended[0] and not self.active.policy.takes_prompts:  # The env has begun the next episode.
            self.last_return = self.episode_return
            self._begin_counts()
        elif step.ended[0] or has_fallen or (motion is not None and self.steps >= len(motion) - 1):
            self.reset()

    @property
    def reference(self) -> rlx.Array | None:
        """The physics state that the robot should be in now, under a goal or a motion."""
        states = self.active.prompt.reference if self.active.prompt else None
        return None if states is None else states[min(self.steps, len(states) - 1)]

    def velocity(self) -> rlx.Array | None:
        """Forward, leftward and turning, as means over the last seconds, since a robot sways with each step."""
        return self.env.heading_velocity(np.array(self._recent)).mean(axis=0) if self._recent else None

    @property
    def _motion(self) -> rlx.Array | None:
        prompt = self.active.prompt
        return prompt.reference if prompt and prompt.kind == "track" else None

    def _begin_counts(self) -> None:
        self.steps = self._steps_down = 0
        self.episode_return = 0.0
        self.violators: set[int] = set()
        """The agents of a team that have violated a constraint in this episode."""
        self._recent.clear()

    def _count(self, step: rlx.Step) -> None:
        self.steps += 1
        self.episode_return += float(step.reward[0])
        if self.env.spec.team:
            self.violators.update(np.flatnonzero((step.info["constraints"][0] > 0).any(axis=1)).tolist())
        if self.can_travel:
            self._recent.append(step.info["physics"][0])
            is_down = self.env.relative_height(step.info["physics"])[0] < _FALLEN_HEIGHT
            self._steps_down = self._steps_down + 1 if is_down else 0
