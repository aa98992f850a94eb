"""Finds goals and motions by name."""

import difflib
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

import rlx
from rlx_prompts._prompt import Prompt
from rlx_protocols import HasDemonstrations, HasGoals, HasWholeMotions, TakesPrompts

_MOST_DEFAULT_GOALS = 20
_NAMES_SHOWN = 6


class References:
    """The goals and motions of an env, or those in the files at `source`."""

    def __init__(self, env: Any, source: str | None) -> None:
        self._env, self._source = env, source

    @cached_property
    def clips(self) -> dict[str, rlx.Array]:
        env = self._env
        if isinstance(env, HasDemonstrations) and (self._source or self._env.spec.demonstration_groups):
            return {clip.name: clip.physics for clip in env.demonstrations(self._source)}
        if self._source:
            raise rlx.InputError(f"{self._source}: this env reads no motion files")
        return {}

    @cached_property
    def _frames(self) -> Mapping[str, int]:
        """The number of frames in each clip. Reading it from the spec avoids computing the clips' observations."""
        if self._source:
            return {name: len(physics) for name, physics in self.clips.items()}
        return self._env.spec.demonstration_frames

    @cached_property
    def motions(self) -> Mapping[str, rlx.Array]:
        return self._env.whole_motions(self._source) if isinstance(self._env, HasWholeMotions) else self.clips

    @cached_property
    def _own_goals(self) -> Mapping[str, rlx.Array]:
        return self._env.goals(self._source) if isinstance(self._env, HasGoals) else {}

    def standard_goals(self) -> list[str]:
        """The env's own, or else the middle frames of some clips."""
        if self._own_goals:
            return list(self._own_goals)
        middles = [f"{name}_{frames // 2}" for name, frames in self._frames.items()]
        count = min(len(middles), _MOST_DEFAULT_GOALS)
        return [middles[index * len(middles) // count] for index in range(count)]

    def motion(self, name: str) -> tuple[str, rlx.Array]:
        """The name and the physics states of a motion, of a clip, or of the one motion in a file."""
        if found := self._find(name):
            return found
        advice = _advice(name, self.motions) if self.motions else "The env has no demonstrations."
        raise rlx.InputError(f"there is no motion or file {name!r}. {advice}")

    def goal(self, name: str) -> rlx.Array:
        """The physics state of one of the env's goals, or of `MOTION_FRAME` at rest."""
        if name in self._own_goals:
            return self._own_goals[name]
        motion, _, frame = name.rpartition("_")
        if found := frame.isdecimal() and self._find(motion):
            states = found[1]
            if int(frame) >= len(states):
                raise rlx.InputError(f"the goal {name}: {motion} has the frames 0 to {len(states) - 1}")
            state = states[int(frame)]
            return self._env.at_rest(state[None])[0] if isinstance(self._env, HasGoals) else state
        if found := self._find(name):
            raise rlx.InputError(f"{name} is a motion; name one of its frames, {name}_0 to {name}_{len(found[1]) - 1}")
        known = self.standard_goals()
        advice = _advice(name, known) if known else "The env has neither goals nor demonstrations."
        raise rlx.InputError(f"there is no goal {name!r}. A frame is named MOTION_FRAME or FILE_FRAME. {advice}")

    def _find(self, name: str) -> tuple[str, rlx.Array] | None:
        # A motion that gives one clip shares its name, and may be the longer of the two.
        if name in self.motions:
            return name, self.motions[name]
        if name in self._frames:
            return name, self.clips[name]
        path = os.path.expanduser(name)
        if not os.path.exists(path):
            return None
        motions = References(self._env, path).motions
        if len(motions) != 1:
            raise rlx.InputError(
                f"{path} holds {len(motions)} motions: {_listing(motions)}. Give it as --motions, and choose by name."
            )
        return next(iter(motions.items()))


def goal_prompt(agent: TakesPrompts, env: Any, name: str, state: rlx.Array, steps: int) -> Prompt:
    reference = np.array(state, np.float32)[None]
    vectors = agent.goal_prompts(env.observe_physics(reference))
    return Prompt(kind="goal", name=name, steps=steps, vectors=vectors, reference=reference)


def _listing(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _advice(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), 1)
    return f"Did you mean {close[0]}?" if close else f"There are {_listing(known)}."
