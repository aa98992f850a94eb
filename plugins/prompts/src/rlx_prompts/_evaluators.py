"""The evaluators `reward_tasks`, `goals` and `recovery`."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

import rlx
from rlx_prompts._inference import infer, reward_prompt, sample_of
from rlx_prompts._prompt import Prompt
from rlx_prompts._references import References, goal_prompt
from rlx_prompts._rewards import Reward, compute_rewards
from rlx_prompts._rollout import Episodes, Rollout, require_prompts, starts, usual_steps
from rlx_prompts._scores import Scores, summarize
from rlx_prompts._video import brief_gif
from rlx_prompts.settings import GoalsSettings, RecoverySettings, RewardTasksSettings
from rlx_protocols import HasDemonstrations, HasFloorStarts, HasGoals, HasPictures, HasRewardTasks, video_tools

# Of the height at which tasks start.
_STANDING_HEIGHT = 0.8


class _PromptEvaluator(rlx.Evaluator):
    @classmethod
    def plan(
        cls, settings: Any, env: rlx.EnvSpec, env_type: type[rlx.Env], agent_type: type[rlx.Agent]
    ) -> rlx.EvaluatorSpec:
        require_prompts(env, agent_type)
        if settings.video and not issubclass(env_type, HasPictures):
            raise rlx.InputError("video: this env cannot draw itself")
        cls._check_env(settings, env_type)
        return rlx.EvaluatorSpec()

    @staticmethod
    @abstractmethod
    def _check_env(settings: Any, env_type: type[rlx.Env]) -> None: ...

    def __init__(self, settings: Any, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        self._settings, self._group = settings, context.group
        self._make_env: rlx.MakeEnv = lambda seed, **changes: make_env(seed, **settings.env, **changes)
        if settings.video:
            video_tools.require_pictures(self._make_env)
        self._env: Any = self._make_env(settings.seed, num_envs=1)
        self._steps = settings.episode_steps or usual_steps(self._env)

    def _episodes(self, agent: Any) -> Episodes:
        return Episodes(agent, self._make_env, self._settings.seed, self._settings.episodes)

    def _checked(self, tasks: Sequence[str]) -> list[Reward]:
        """Finds unknown names and broken functions before any training."""
        rewards = [Reward(task) for task in tasks]
        compute_rewards(self._env, rewards, starts(self._env).repeat(2, axis=0))
        return rewards

    def _infer(
        self, episodes: Episodes, rewards: Sequence[Reward], weighted: bool = True, best_of: int = 1
    ) -> list[tuple[Prompt, Scores]]:
        # Each rank keeps its own sample, and a stored run opens with that of rank 0.
        kept = self._group.broadcast(episodes.agent.visited_states())
        if not rewards:
            return []
        sample = sample_of(episodes, self._env, kept, self._settings.fresh_states)
        values = compute_rewards(self._env, rewards, sample.physics)
        inferred = infer(episodes, rewards, values, sample.obs, self._steps, weighted, best_of)
        # Early in training no state may have earned a reward yet, which must not stop the run.
        default = episodes.agent.actor(1).prompt[0]
        return [
            (prompt or reward_prompt(reward, default, self._steps), {"unprompted": np.array([prompt is None])})
            for reward, prompt in zip(rewards, inferred, strict=True)
        ]

    def close(self) -> None:
        self._env.close()


class _ItemsEvaluator(_PromptEvaluator):
    """Plays each of its items on the same episodes."""

    higher_is_better: ClassVar[bool]

    @abstractmethod
    def _prompts(self, episodes: Episodes, share: slice) -> Sequence[tuple[Prompt, Scores]]:
        """For this share of the items, each with any further scores."""

    def evaluate(self, agent: rlx.Agent) -> rlx.Evaluation:
        episodes, rank, size, mine = self._episodes(agent), self._group.rank, self._group.size, []
        for prompt, further in self._prompts(episodes, slice(rank, None, size)):
            (own,), states = episodes.play([prompt])
            # A reward cannot be sent to another rank, and is no longer needed.
            mine.append((replace(prompt, reward=None), own | further, states[:, 0].copy()))
        shares = self._group.gather(mine)
        played = [shares[index % size][index // size] for index in range(sum(map(len, shares)))]
        scores = [own for _, own, _ in played]

        # Episodes of one number share their dynamics, so the interval is over their means across the items.
        metrics = summarize({name: np.mean([each[name] for each in scores], axis=0) for name in scores[0]})
        main = next(iter(metrics))
        # Tasks ask for opposite velocities and different heights, so only the table has those.
        metrics = {name: mean for name, mean in metrics.items() if not name.endswith(("_speed", "_rate", "height"))}
        table: list[dict[str, Any]] = [{"item": prompt.name, **summarize(own)} for prompt, own, _ in played]
        metrics |= {f"{main}/{row['item']}": row[main] for row in table}
        files = {}
        if self._settings.video and rank == 0:
            order = np.argsort([row[main] for row in table])[:: -1 if self.higher_is_better else 1]
            for name, index in [("best.gif", order[0]), ("worst.gif", order[-1])][: len(order)]:
                prompt, _, states = played[index]
                files[name] = brief_gif(self._make_env, f"{prompt.kind}:  {prompt.name}", states[:-1], prompt.reference)
        return rlx.Evaluation(metrics=metrics, table=table, files=files)


class RewardTasks(_ItemsEvaluator):
    """The return of each reward task, with a prompt inferred from the agent's sample of states."""

    Settings = RewardTasksSettings
    higher_is_better = True

    @staticmethod
    def _check_env(settings: RewardTasksSettings, env_type: type[rlx.Env]) -> None:
        named = [name for task in settings.tasks or () for name in Reward(task).tasks]
        if (named or settings.tasks is None) and not issubclass(env_type, HasRewardTasks):
            raise rlx.InputError("the env has no reward tasks; give your own as tasks: [module:function]")

    def __init__(self, settings: RewardTasksSettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        super().__init__(settings, make_env, context)
        self._rewards = self._checked(settings.tasks or self._env.reward_tasks())
        if not self._rewards:
            raise rlx.InputError("tasks: the env has no standard tasks, so name some")

    def _prompts(self, episodes: Episodes, share: slice) -> list[tuple[Prompt, Scores]]:
        return self._infer(episodes, self._rewards[share], self._settings.weighted, self._settings.best_of)


class Goals(_ItemsEvaluator):
    """The distance from each goal pose, when it is the prompt."""

    Settings = GoalsSettings
    higher_is_better = False

    @staticmethod
    def _check_env(settings: GoalsSettings, env_type: type[rlx.Env]) -> None:
        if not issubclass(env_type, HasGoals | HasDemonstrations):
            raise rlx.InputError("the env has neither goals nor demonstrations to take them from")

    def __init__(self, settings: GoalsSettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        super().__init__(settings, make_env, context)
        references = References(self._env, settings.motions)
        self._goals = [(name, references.goal(name)) for name in settings.goals or references.standard_goals()]
        if not self._goals:
            raise rlx.InputError("goals: the env has neither goals nor demonstrations to take them from")

    def _prompts(self, episodes: Episodes, share: slice) -> list[tuple[Prompt, Scores]]:
        return [(goal_prompt(episodes.agent, self._env, *goal, self._steps), {}) for goal in self._goals[share]]


class Recovery(_PromptEvaluator):
    """How often, and how soon, a robot that is dropped on the floor and prompted only to stand gets up."""

    Settings = RecoverySettings

    @staticmethod
    def _check_env(settings: RecoverySettings, env_type: type[rlx.Env]) -> None:
        if not issubclass(env_type, HasFloorStarts):
            raise rlx.InputError("recovery needs a robot that can be laid on the floor, such as g1 or legged")

    def __init__(self, settings: RecoverySettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        super().__init__(settings, make_env, context)
        self._rewards = self._checked([settings.task] if settings.task else [])

    def evaluate(self, agent: rlx.Agent) -> rlx.Evaluation:
        episodes, lying, standing = self._episodes(agent), self._env.floor_starts(), starts(self._env)[0]
        inferred = self._infer(episodes, self._rewards)
        prompt = inferred[0][0] if inferred else goal_prompt(episodes.agent, self._env, "", standing, self._steps)
        start = np.repeat(list(lying.values()), episodes.count, axis=0)
        with replace(episodes, count=len(start)).open() as env:
            states = Rollout(agent, env, start).run(self._steps, lambda step, states: prompt.vectors).states
        seconds = np.array([self._seconds_to_stand(episode, standing) for episode in states.swapaxes(0, 1)])
        parts = zip(lying, seconds.reshape(len(lying), -1), strict=True)
        table: list[dict[str, Any]] = [{"item": name, **self._summary(own)} for name, own in parts]
        filmed = zip(lying, states.swapaxes(0, 1)[:: episodes.count], strict=True) if self._settings.video else ()
        return rlx.Evaluation(
            metrics=self._summary(seconds) | {f"stands_up/{row['item']}": row["stands_up"] for row in table},
            table=table,
            files={f"{name}.gif": brief_gif(self._make_env, f"recovery:  {name}", own) for name, own in filmed},
        )

    def _seconds_to_stand(self, states: rlx.Array, standing: rlx.Array) -> float:
        """When the robot first stood for a second on end, or NaN unless it also stood through the last one."""
        env, period = self._env, self._env.spec.control_period
        stands = env.upright(states, np.tile(standing, (len(states), 1)))
        stands &= env.relative_height(states) >= _STANDING_HEIGHT
        stays: Any = np.lib.stride_tricks.sliding_window_view(stands, min(round(1 / period), len(stands))).all(axis=1)
        return float(stays.argmax() * period) if stays[-1] else np.nan

    def _summary(self, seconds: rlx.Array) -> dict[str, float]:
        stood = seconds[np.isfinite(seconds)]
        mean = stood.mean() if len(stood) else self._steps * self._env.spec.control_period
        return {"stands_up": len(stood) / len(seconds), "seconds": float(mean)}
