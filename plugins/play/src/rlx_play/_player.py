"""One environment, stepped by the policy, and the counts that the page shows of it."""

from collections import deque
from typing import Any

import numpy as np

import rlx
from rlx_play._policy import FALLEN_HEIGHT
from rlx_play._worker import ActivePrompt
from rlx_prompts import Rollout, step_scores
from rlx_protocols import HasTaskStarts

_USUAL_PERIOD, _SECONDS_AVERAGED = 0.02, 2.0
_SECONDS_DOWN, _SECONDS_TO_GET_UP = 2.0, 15.0
# In metres. A task that asks for a lower base asks for the floor.
_SITTING_HEIGHT = 0.3


class Player:
    def __init__(self, env: Any, active: ActivePrompt) -> None:
        self.env, self.active = env, active
        self.period: float = env.spec.control_period or _USUAL_PERIOD
        self.resets_after_fall = True
        self.falls = 0
        self.last_episode: tuple[float, int] | None = None
        """Its return, and how many agents of a team violated a constraint."""
        self.recent: deque[rlx.Array] = deque(maxlen=max(1, round(_SECONDS_AVERAGED / self.period)))
        """The physics states of the last seconds."""
        self.reset()

    def follow(self, active: ActivePrompt) -> None:
        """The robot goes on from where it is, unless it is given another motion."""
        before, self.active = self.active, active
        is_new = active.command != before.command
        if not active.policy.takes_prompts or (self._motion is not None and is_new):
            self.reset()
        elif active.policy is not before.policy:
            self._rollout.actor = active.policy.agent.actor(1)
        if is_new:
            self.steps, self.total = 0, 0.0

    def reset(self) -> None:
        """Starts a motion on its first frame, a task where the env starts tasks, or else an ordinary episode."""
        policy, motion = self.active.policy, self._motion
        start = self.env.task_starts() if policy.takes_prompts and isinstance(self.env, HasTaskStarts) else None
        self._rollout = Rollout(policy.agent, self.env, start if motion is None else motion[:1])
        self._begin_episode()

    def step(self) -> None:
        policy, prompt, motion = self.active.policy, self.active.prompt, self._motion
        step = self._rollout.step(prompt.at(self.steps, self.env, self._rollout.states) if prompt else None)
        self.steps += 1
        self.score = float(
            step_scores(self.env, prompt, step.info["physics"][None], self.steps)[0, 0] if prompt else step.reward[0]
        )
        self.total += self.score
        if self.env.spec.team:
            self.violators.update(np.flatnonzero((step.info["constraints"][0] > 0).any(axis=1)).tolist())
        if policy.can_travel:
            self._watch_for_falls(step.info["physics"])
        patience = _SECONDS_TO_GET_UP if policy.may_get_up else _SECONDS_DOWN
        stays_down = self.resets_after_fall and self.steps_down * self.period >= patience
        if step.ended[0] and not policy.takes_prompts:  # The env has begun the next episode.
            self.last_episode = self.total, len(self.violators)
            self._begin_episode()
        elif step.ended[0] or stays_down or (motion is not None and self.steps >= len(motion) - 1):
            self.reset()

    @property
    def reference(self) -> rlx.Array | None:
        """The physics state that the robot should be in now, under a goal or a motion."""
        states = self.active.prompt.reference if self.active.prompt else None
        return None if states is None else states[min(self.steps, len(states) - 1)]

    @property
    def _motion(self) -> rlx.Array | None:
        return self.active.prompt.motion if self.active.prompt else None

    def _begin_episode(self) -> None:
        self.steps = self.steps_down = 0
        self.score = self.total = 0.0
        """The reward or the distance of the last step, and its sum over the steps."""
        self.violators: set[int] = set()
        self.recent.clear()

    def _watch_for_falls(self, states: rlx.Array) -> None:
        self.recent.append(states[0])
        height = self.env.relative_height(states)[0]
        # A robot that is trying to get up stays fallen until it is well off the floor.
        is_down = height < FALLEN_HEIGHT * (1.5 if self.steps_down else 1) and not self._asks_for_the_floor()
        self.falls += bool(is_down and not self.steps_down)
        self.steps_down = self.steps_down + 1 if is_down else 0

    def _asks_for_the_floor(self) -> bool:
        prompt = self.active.prompt
        if prompt and prompt.reward:
            return any(each.get("height", 1) < _SITTING_HEIGHT for each in prompt.reward.targets(self.env).values())
        return self.reference is not None and self.env.relative_height(self.reference[None])[0] < 1.5 * FALLEN_HEIGHT
