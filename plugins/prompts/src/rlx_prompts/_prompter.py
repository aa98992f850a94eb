"""What `rlx prompt` does, for Python."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

import rlx
from rlx_prompts import _saved
from rlx_prompts._inference import FRESH_STATES, Sample, infer, sample_of
from rlx_prompts._notices import motion_notices, reach_notices, reward_notices
from rlx_prompts._prompt import Prompt
from rlx_prompts._references import References, goal_prompt
from rlx_prompts._rewards import Reward, RewardFunction, compute_rewards, numbers
from rlx_prompts._rollout import Episodes, require_prompts, starts, usual_steps
from rlx_prompts._scores import summarize
from rlx_prompts._search import CANDIDATES, search
from rlx_prompts._steering import VELOCITIES
from rlx_prompts._video import video_destination, write_video
from rlx_protocols import HasLinks, HasRewardTasks, video_tools

_BLEND_STEPS = 50
# A place gets the time of a slow walk to it, and some seconds to turn and settle.
_SLOW_WALK, _SPARE_SECONDS = 0.4, 5.0


@dataclass(frozen=True, eq=False)
class Result:
    """What a chain of prompts led to. Printing it gives one line for each."""

    prompts: tuple[Prompt, ...]
    scores: list[dict[str, float]]
    """For each prompt, means over the episodes. The first is the main one, and has the ends of a 95% interval."""
    states: rlx.Array = field(repr=False)
    """Physics states, of shape (steps + 1, episodes, size)."""

    def __str__(self) -> str:
        pairs = zip(self.prompts, self.scores, strict=True)
        return "\n".join(f"{each.kind} {each.name}, {each.steps} steps: {_as_text(scores)}" for each, scores in pairs)


def _as_text(scores: dict[str, float]) -> str:
    parts = []
    for name, value in scores.items():
        if f"{name}_low" in scores:
            parts.append(f"{name} {value:.4g} ({scores[f'{name}_low']:.4g} to {scores[f'{name}_high']:.4g})")
        elif not name.endswith(("_low", "_high")) and (value or name != "diverged"):
            parts.append(f"{name} {value:.4g}")
    return ", ".join(parts) or "no score"


class Prompter:
    """Makes prompts for a run's agent, and plays them. The weights are loaded when they are first needed.

    Args:
        run: From `rlx.load` or `rlx.run`.
        episodes: How many are played at once, and averaged in a score.
        seed: Fixes their starts, dynamics and noise. Seed and episodes alike, the evaluators give the same scores.
        motions: Files in which to find goals and motions, in place of the env's own.
        notify: Takes each notice, such as that a reward is out of reach. By default they go to standard error.
    """

    def __init__(
        self,
        run: rlx.Run,
        *,
        episodes: int = 10,
        seed: int = 0,
        motions: str | os.PathLike[str] | None = None,
        notify: Callable[[str], None] = rlx.notify,
    ) -> None:
        _at_least(1, episodes=episodes)
        _at_least(0, seed=seed)
        if not run.env_spec.physics_size:
            require_prompts(run.env_spec, type(run.agent))
        self._run, self._seed, self._count, self._notify = run, seed, episodes, notify
        self._env: Any = run.make_env(seed, num_envs=1)
        self._references = References(self._env, None if motions is None else os.path.expanduser(motions))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Releases the env."""
        self._env.close()

    @cached_property
    def weights_hash(self) -> str:
        """The hash that this model's prompts carry."""
        return _saved.weights_hash(self._run.agent)

    def names(self) -> dict[str, list[str]]:
        """The standard tasks, goals and motions, under `reward`, `goal` and `track`."""
        tasks = list(self._env.reward_tasks()) if isinstance(self._env, HasRewardTasks) else []
        return {"reward": tasks, "goal": self._references.standard_goals(), "track": list(self._references.motions)}

    def check(self, kind: str, name: str) -> None:
        """Refuses a `reward`, `goal` or `track` that cannot be found, without loading the weights."""
        if kind == "reward":
            self._try_out([Reward(name)])
        else:
            (self._references.goal if kind == "goal" else self._references.motion)(name)

    def reward(
        self, task: str | RewardFunction, steps: int | None = None, *, weighted: bool = True, best_of: int = 1
    ) -> Prompt:
        """For a task, a product or weighted sum of tasks and `module:function`s, or a function.

        A function takes (physics), (physics, link) or, like the `reward` of a world env, (model, state, action).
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
        self._try_out(rewards)
        states = self._sample.physics
        values = compute_rewards(self._env, rewards, states)
        self._tell(reach_notices(self._env, rewards, values, states))
        inferred = infer(self._episodes, rewards, values, self._sample.obs, steps, weighted, best_of)
        if unearned := [reward.name for reward, prompt in zip(rewards, inferred, strict=True) if prompt is None]:
            raise rlx.InputError(
                f"the reward {unearned[0]} is out of reach: it is zero in all {len(states):,} sampled states, "
                "so it gives no prompt. Widen it, or train for longer."
            )
        self._tell(reward_notices(self._episodes.agent, self._env, rewards, states))
        return [self._signed(prompt) for prompt in inferred if prompt]

    def velocity(self, forward: float, left: float = 0, turn: float = 0, steps: int | None = None) -> Prompt:
        """For a speed ahead and to the left in m/s, and a rate of turning left in rad/s."""
        return self.reward(velocity_task((forward, left, turn)), steps)

    def go_to(self, x: float, y: float, steps: int | None = None) -> Prompt:
        """For a place on the floor, in metres. A task starts at 0, 0 and faces along x."""
        x, y = numbers(f"{x},{y}", "a place", "X,Y")
        if not isinstance(self._env, HasLinks):
            raise rlx.InputError("going to a place needs a legged robot, and this env has none")
        usual = round((np.hypot(x, y) / _SLOW_WALK + _SPARE_SECONDS) / self._run.env_spec.control_period)
        steps = self._steps(usual if steps is None else steps)
        return self._signed(Prompt(kind="go-to", name=f"{x:g},{y:g}", steps=steps, vectors=self._gaits, place=(x, y)))

    def goal(self, pose: str | rlx.Array, steps: int | None = None) -> Prompt:
        """For one of the env's goals, a frame named `MOTION_FRAME` or `FILE_FRAME`, or a physics state."""
        name, state = (pose, self._references.goal(pose)) if isinstance(pose, str) else ("pose", self._states(pose, 1))
        return self._signed(goal_prompt(self._episodes.agent, self._env, name, state, self._steps(steps)))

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
        evaluators = (self._run.recipe.get("evaluators") or {}).values()
        tracking: dict[str, Any] = next((each for each in evaluators if each["type"] == "tracking"), {})
        window = tracking.get("window", 8) if window is None else window
        decay = tracking.get("decay", 1.0) if decay is None else decay
        _at_least(1, window=window)
        if not 0 < decay <= 1:
            raise rlx.InputError(f"decay must be above 0 and at most 1, not {decay}")
        if isinstance(motion, str | os.PathLike):
            name, states = self._references.motion(os.fspath(motion))
        else:
            name, states = "motion", self._states(motion, 2)
        if len(states) < 2:
            raise rlx.InputError(f"a motion to track needs two frames or more, and {name} has {len(states)}")
        agent = self._episodes.agent
        self._tell(motion_notices(agent, self._env, name, states))
        vectors = agent.tracking_prompts(self._env.observe_physics(states), window, decay)
        whole = Prompt(kind="track", name=name, steps=len(vectors), vectors=vectors, reference=np.array(states, "f"))
        return self._signed(whole if steps is None else whole.lasting(self._steps(steps)))

    def refine(self, prompt: Prompt, rounds: int = 10, *, candidates: int = CANDIDATES) -> Prompt:
        """Searches near a reward's, goal's or motion's prompt for a better one, on other episodes than `play` uses.

        Each round plays `candidates` episodes. If the search finds nothing better, the prompt stays as it is.
        """
        self._require_own([prompt])
        _at_least(1, rounds=rounds)
        _at_least(2, candidates=candidates)
        if prompt.reward is None and prompt.reference is None:
            raise rlx.InputError(f"{prompt.kind} {prompt.name} cannot be refined: it has no reward or pose to score")
        codes = self._episodes.agent.goal_prompts(self._sample.obs)
        return replace(prompt, vectors=search(replace(self._episodes, count=candidates), prompt, codes, rounds))

    def play(self, *prompts: Prompt, video: str | os.PathLike[str] | None = None, blend: bool = False) -> Result:
        """Plays the prompts one after another, and films the first episode if `video` names an MP4 or GIF file.

        A chain that begins with a motion starts on its first frame. With `blend`, each prompt fades in from the one
        before over its first 50 steps.
        """
        self._require_own(prompts)
        path = None if video is None else video_destination(video)
        if path:
            video_tools.require_pictures(self._run.make_env)
        scores, states = self._episodes.play(prompts, _BLEND_STEPS * blend)
        if path:
            write_video(path, self._run.make_env, prompts, states[:, 0])
        return Result(prompts, [summarize(each) for each in scores], states)

    def save(self, file: str | os.PathLike[str], *prompts: Prompt) -> None:
        """Writes prompts with the hash of the weights. A reward given as a function object is left out."""
        self._require_own(prompts)
        _saved.save(file, prompts)

    def load(self, file: str | os.PathLike[str], steps: int | None = None, *, trust_code: bool = False) -> list[Prompt]:
        """The prompts that `save` wrote, if these weights made them. `steps` replaces their own.

        A reward's `module:function` is imported only with `trust_code`.
        """
        size = self._episodes.agent.actor(1).prompt.shape[1]
        prompts = _saved.load(file, self.weights_hash, size, self._env.spec.physics_size, trust_code)
        self._try_out([prompt.reward for prompt in prompts if prompt.reward])
        return prompts if steps is None else [prompt.lasting(self._steps(steps)) for prompt in prompts]

    @cached_property
    def _episodes(self) -> Episodes:
        agent: Any = self._run.agent
        require_prompts(self._run.env_spec, type(agent))
        return Episodes(agent, self._run.make_env, self._seed, self._count)

    @cached_property
    def _sample(self) -> Sample:
        kept = self._episodes.agent.visited_states()
        if not len(kept):
            self._notify(f"The run has kept no states, so the agent collects {FRESH_STATES:,} first.")
        return sample_of(self._episodes, self._env, kept)

    @cached_property
    def _gaits(self) -> rlx.Array:
        """A prompt for each velocity that steers the robot to a place."""
        values = compute_rewards(self._env, [Reward(velocity_task(each)) for each in VELOCITIES], self._sample.physics)
        return self._episodes.agent.reward_prompts(self._sample.obs, values)

    def _tell(self, notices: Iterable[str]) -> None:
        for notice in notices:
            self._notify(notice)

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


def velocity_task(velocity: Iterable[float]) -> str:
    return "velocity=" + ",".join(f"{round(value, 3) + 0.0:g}" for value in velocity)


def _at_least(least: int, **values: int) -> None:
    for name, value in values.items():
        if not isinstance(value, int | np.integer) or value < least:
            raise rlx.InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
