"""The Python face of `rlx prompt`."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

import rlx
from rlx.video_tools import require_pictures
from rlx_prompts import _files, _saved
from rlx_prompts._blind_spots import motion_notices, reward_notices
from rlx_prompts._hashing import weights_hash
from rlx_prompts._inference import infer
from rlx_prompts._prompt import Prompt
from rlx_prompts._references import References, goal_prompt, tracking_prompt
from rlx_prompts._rewards import Reward, RewardFunction, compute_rewards
from rlx_prompts._rollouts import Rollouts, require_prompts, starts, summarize, usual_steps
from rlx_prompts._sample import FRESH_STATES, Sample, sample_of
from rlx_prompts._video import FORMATS, SMOOTH, film


@dataclass(frozen=True, eq=False)
class Result:
    """What a chain of prompts led to. Printing it gives one line for each."""

    prompts: tuple[Prompt, ...]
    scores: list[dict[str, float]]
    """For each prompt, means over the episodes. The first is the main one, and has the ends of a 95% interval."""
    states: rlx.Array = field(repr=False)
    """Physics states, of shape (steps + 1, episodes, size)."""

    def __str__(self) -> str:
        lines = [
            f"{prompt.kind} {prompt.name}, {prompt.steps} steps: {_as_text(scores)}"
            for prompt, scores in zip(self.prompts, self.scores, strict=True)
        ]
        return "\n".join(lines)


def _as_text(scores: dict[str, float]) -> str:
    parts = []
    for name, value in scores.items():
        if f"{name}_low" in scores:
            parts.append(f"{name} {value:.4g} ({scores[f'{name}_low']:.4g} to {scores[f'{name}_high']:.4g})")
        elif not name.endswith(("_low", "_high")) and (value or name != "diverged"):
            parts.append(f"{name} {value:.4g}")
    return ", ".join(parts) or "no score"


class Prompter:
    """Makes prompts for a run's agent, and plays them.

    Args:
        run: From `rlx.load` or `rlx.run`.
        episodes: How many are played at once, and averaged in a score.
        seed: Fixes their starts, dynamics and noise. Seed and episodes alike, the evaluators give the same scores.
        motions: Files in which to find goals and motions, in place of the env's own.
    """

    def __init__(
        self, run: rlx.Run, *, episodes: int = 10, seed: int = 0, motions: str | os.PathLike[str] | None = None
    ) -> None:
        _at_least(1, episodes=episodes)
        _at_least(0, seed=seed)
        agent: Any = run.agent
        require_prompts(run.env_spec, type(agent))
        self._agent: rlx.TakesPrompts = agent
        evaluators = (run.recipe.get("evaluators") or {}).values()
        self._tracking: dict[str, Any] = next((each for each in evaluators if each["type"] == "tracking"), {})
        self._rollouts = Rollouts(self._agent, run.make_env, seed, episodes)
        self._env: Any = run.make_env(seed, num_envs=1)
        self._references = References(self._env, None if motions is None else os.path.expanduser(motions))
        self.weights_hash = weights_hash(agent)
        """The hash that this model's prompts carry."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Releases the env."""
        self._env.close()

    def names(self) -> dict[str, list[str]]:
        """The standard tasks, goals and motions, under `reward`, `goal` and `track`."""
        tasks = list(self._env.reward_tasks()) if isinstance(self._env, rlx.HasRewardTasks) else []
        return {"reward": tasks, "goal": self._references.standard_goals(), "track": list(self._references.motions)}

    def reward(
        self, task: str | RewardFunction, steps: int | None = None, *, weighted: bool = True, best_of: int = 1
    ) -> Prompt:
        """For a task, a product or weighted sum of tasks and `module:function`s, or a function.

        A function takes physics states or, like the `reward` of a world env, (model, state, action).
        `weighted` leans on the most rewarding states. `best_of` tries that many prompts and keeps the best.
        """
        return self.rewards([task], steps, weighted=weighted, best_of=best_of)[0]

    def rewards(
        self,
        tasks: Sequence[str | RewardFunction],
        steps: int | None = None,
        *,
        weighted: bool = True,
        best_of: int = 1,
    ) -> list[Prompt]:
        """As `reward`, for many tasks at little more than the cost of one."""
        _at_least(1, best_of=best_of)
        rewards, steps = [Reward(task) for task in tasks], self._steps(steps)
        # Mistakes show before any states are collected.
        self._try_out(rewards)
        inferred = infer(self._rollouts, self._env, rewards, self._sample, steps, weighted, best_of)
        if barren := [reward.name for reward, prompt in zip(rewards, inferred, strict=True) if prompt is None]:
            raise rlx.InputError(
                f"the reward {barren[0]} is zero in all {len(self._sample.physics):,} sampled states, "
                "so it gives no prompt. Widen it, or train for longer."
            )
        _notify(*reward_notices(self._agent, self._env, rewards, self._sample.physics))
        return [self._signed(prompt) for prompt in inferred if prompt]

    def goal(self, pose: str | rlx.Array, steps: int | None = None) -> Prompt:
        """For one of the env's goals, a frame named `MOTION_FRAME` or `FILE_FRAME`, or a physics state."""
        name, state = (pose, self._references.goal(pose)) if isinstance(pose, str) else ("pose", self._states(pose, 1))
        return self._signed(goal_prompt(self._agent, self._env, name, state, self._steps(steps)))

    def track(
        self,
        motion: str | os.PathLike[str] | rlx.Array,
        steps: int | None = None,
        *,
        window: int | None = None,
        decay: float | None = None,
    ) -> Prompt:
        """For a motion by name, a file that holds one, or physics states a step apart. It ends after `steps` at most.

        Each step's prompt averages the next `window` frames, each weighted by `decay` times the one before.
        By default both are as in the run's `tracking` evaluator, or else 8 and 1.
        """
        window = self._tracking.get("window", 8) if window is None else window
        decay = self._tracking.get("decay", 1.0) if decay is None else decay
        _at_least(1, window=window, steps=1 if steps is None else steps)
        if not 0 < decay <= 1:
            raise rlx.InputError(f"decay must be above 0 and at most 1, not {decay}")
        if isinstance(motion, str | os.PathLike):
            name, states = self._references.motion(os.fspath(motion))
        else:
            name, states = "motion", self._states(motion, 2)
        if len(states) < 2:
            raise rlx.InputError(f"a motion to track needs two frames or more, and {name} has {len(states)}")
        _notify(*motion_notices(self._agent, self._env, name, states))
        return self._signed(tracking_prompt(self._agent, self._env, name, states, steps, window, decay))

    def play(self, *prompts: Prompt, video: str | os.PathLike[str] | None = None) -> Result:
        """Plays the prompts one after another, and films the first episode if `video` names an MP4 or GIF file.

        A chain that begins with a motion starts on its first frame.
        """
        self._require_own(prompts)
        path = None if video is None else video_destination(video)
        if path:
            require_pictures(self._rollouts.make_env)
        trajectories = self._rollouts.play(prompts)
        if path:
            first = trajectories.states[:, 0]
            _files.write(path, film(self._rollouts.make_env, prompts, first, path.suffix.lower(), SMOOTH))
        return Result(prompts, [summarize(scores) for scores in trajectories.scores], trajectories.states)

    def save(self, file: str | os.PathLike[str], *prompts: Prompt) -> None:
        """Writes prompts with the hash of the weights. A reward given as a function object is left out."""
        self._require_own(prompts)
        _saved.save(file, prompts)

    def load(self, file: str | os.PathLike[str], steps: int | None = None, *, trust_code: bool = False) -> list[Prompt]:
        """The prompts that `save` wrote, if these weights made them. `steps` replaces their own.

        A reward's `module:function` is imported only with `trust_code`.
        """
        size = self._agent.actor(1).prompt.shape[1]
        prompts = _saved.load(file, self.weights_hash, size, self._env.spec.physics_size, trust_code)
        self._try_out([prompt.reward for prompt in prompts if prompt.reward])
        return prompts if steps is None else [lasting(prompt, self._steps(steps)) for prompt in prompts]

    @cached_property
    def _sample(self) -> Sample:
        kept = self._agent.visited_states()
        if not len(kept):
            _notify(f"The run has kept no states, so the agent collects {FRESH_STATES:,} first.")
        return sample_of(self._rollouts, self._env, kept)

    def _try_out(self, rewards: Sequence[Reward]) -> None:
        compute_rewards(self._env, rewards, starts(self._env).repeat(2, axis=0))

    def _steps(self, steps: int | None) -> int:
        steps = usual_steps(self._env) if steps is None else steps
        _at_least(1, steps=steps)
        return steps

    def _states(self, given: rlx.Array, dimensions: int) -> rlx.Array:
        states, size = np.asarray(given, np.float32), self._env.spec.physics_size
        if states.ndim != dimensions or states.shape[-1] != size or not np.isfinite(states).all():
            shape = f"({size},)" if dimensions == 1 else f"(frames, {size})"
            raise rlx.InputError(f"need finite physics states of shape {shape}; these have shape {states.shape}")
        return states

    def _signed(self, prompt: Prompt) -> Prompt:
        return replace(prompt, weights_hash=self.weights_hash)

    def _require_own(self, prompts: Sequence[Prompt]) -> None:
        if not prompts:
            raise rlx.InputError("give at least one prompt")
        if foreign := [prompt.name for prompt in prompts if prompt.weights_hash != self.weights_hash]:
            raise rlx.InputError(f"the prompt {foreign[0]} was made with other weights, and means nothing to these")


def lasting(prompt: Prompt, steps: int) -> Prompt:
    """A motion can only be cut short."""
    if prompt.kind != "track" or prompt.reference is None:
        return replace(prompt, steps=steps)
    steps = min(steps, prompt.steps)
    return replace(prompt, steps=steps, vectors=prompt.vectors[:steps], reference=prompt.reference[: steps + 1])


def video_destination(file: str | os.PathLike[str]) -> Path:
    path = _files.destination(file)
    if path.suffix.lower() not in FORMATS:
        raise rlx.InputError(f"{path}: the name of a video must end in {' or '.join(FORMATS)}")
    return path


def _notify(*notices: str) -> None:
    for notice in notices:
        print(f"note: {notice}", file=sys.stderr)


def _at_least(least: int, **values: int) -> None:
    for name, value in values.items():
        if not isinstance(value, int | np.integer) or value < least:
            raise rlx.InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
