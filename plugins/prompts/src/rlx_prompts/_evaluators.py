"""The evaluators `reward_tasks` and `goals`."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

import rlx
from rlx.video_tools import require_pictures
from rlx_prompts._inference import infer, reward_prompt
from rlx_prompts._prompt import Prompt
from rlx_prompts._references import References, goal_prompt
from rlx_prompts._rewards import Reward, compute_rewards
from rlx_prompts._rollouts import Rollouts, Scores, require_prompts, starts, summarize, usual_steps
from rlx_prompts._sample import sample_of
from rlx_prompts._video import BRIEF, film
from rlx_prompts.settings import GoalsSettings, RewardTasksSettings


class _PromptEvaluator(rlx.Evaluator):
    """Plays each of its items on the same episodes."""

    higher_is_better: ClassVar[bool]

    @classmethod
    def plan(
        cls, settings: Any, env: rlx.EnvSpec, env_type: type[rlx.Env], agent_type: type[rlx.Agent]
    ) -> rlx.EvaluatorSpec:
        require_prompts(env, agent_type)
        if settings.video and not issubclass(env_type, rlx.HasPictures):
            raise rlx.InputError("video: this env cannot draw itself")
        return rlx.EvaluatorSpec()

    def __init__(self, settings: Any, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        self._settings, self._group = settings, context.group
        self._make_env: rlx.MakeEnv = lambda seed, **changes: make_env(seed, **settings.env, **changes)
        if settings.video:
            require_pictures(self._make_env)
        self._env = self._make_env(settings.seed, num_envs=1)
        self._steps = settings.episode_steps or usual_steps(self._env)

    @abstractmethod
    def _prompts(self, rollouts: Rollouts, share: slice) -> Sequence[tuple[Prompt, Scores]]:
        """For this share of the items, each with any further scores."""

    def evaluate(self, agent: rlx.Agent) -> rlx.Evaluation:
        assert isinstance(agent, rlx.TakesPrompts)
        rollouts = Rollouts(agent, self._make_env, self._settings.seed, self._settings.episodes)
        rank, size = self._group.rank, self._group.size
        mine = []
        for prompt, further in self._prompts(rollouts, slice(rank, None, size)):
            trajectories = rollouts.play([prompt])
            # A user's function may not survive the trip to another rank, and is no longer needed.
            mine.append(
                (replace(prompt, reward=None), trajectories.scores[0] | further, trajectories.states[:, 0].copy())
            )
        shares = self._group.gather(mine)
        played = [shares[index % size][index // size] for index in range(sum(map(len, shares)))]
        prompts, scores, states = zip(*played, strict=True)

        # Episodes of one number share their dynamics, so the interval is over their means across the items.
        metrics = summarize({name: np.mean([each[name] for each in scores], axis=0) for name in scores[0]})
        main = next(iter(metrics))
        # Tasks ask for opposite velocities, so only the table has those.
        metrics = {name: mean for name, mean in metrics.items() if not name.endswith(("_speed", "_rate"))}
        table: list[dict[str, Any]] = [{"item": prompt.name, **summarize(own)} for prompt, own, _ in played]
        metrics |= {f"{main}/{row['item']}": row[main] for row in table}
        files = {}
        if self._settings.video and rank == 0:
            order = np.argsort([row[main] for row in table])[:: -1 if self.higher_is_better else 1]
            for name, index in [("best.gif", order[0]), ("worst.gif", order[-1])][: len(order)]:
                files[name] = film(self._make_env, [prompts[index]], states[index], ".gif", BRIEF)
        return rlx.Evaluation(metrics=metrics, table=table, files=files)

    def close(self) -> None:
        self._env.close()


class RewardTasks(_PromptEvaluator):
    """The return of each reward task, with a prompt inferred from the agent's sample of states."""

    Settings = RewardTasksSettings
    higher_is_better = True

    @classmethod
    def plan(
        cls, settings: RewardTasksSettings, env: rlx.EnvSpec, env_type: type[rlx.Env], agent_type: type[rlx.Agent]
    ) -> rlx.EvaluatorSpec:
        spec = super().plan(settings, env, env_type, agent_type)
        named = [name for task in settings.tasks or () for name in Reward(task).tasks]
        if (named or settings.tasks is None) and not issubclass(env_type, rlx.HasRewardTasks):
            raise rlx.InputError("the env has no reward tasks; give your own as tasks: [module:function]")
        return spec

    def __init__(self, settings: RewardTasksSettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        super().__init__(settings, make_env, context)
        env: Any = self._env
        self._rewards = [Reward(task) for task in settings.tasks or env.reward_tasks()]
        if not self._rewards:
            raise rlx.InputError("tasks: the env has no standard tasks, so name some")
        # Finds unknown names and broken functions before any training.
        compute_rewards(env, self._rewards, starts(env).repeat(2, axis=0))

    def _prompts(self, rollouts: Rollouts, share: slice) -> list[tuple[Prompt, Scores]]:
        settings, rewards = self._settings, self._rewards[share]
        # Each rank keeps its own sample, and a stored run opens with that of rank 0.
        kept = self._group.broadcast(rollouts.agent.visited_states())
        if not rewards:
            return []
        sample = sample_of(rollouts, self._env, kept, settings.fresh_states)
        inferred = infer(rollouts, self._env, rewards, sample, self._steps, settings.weighted, settings.best_of)
        # Early in training no state may have earned a reward yet, which must not stop the run.
        default = rollouts.agent.actor(1).prompt[0]
        return [
            (prompt or reward_prompt(reward, default, self._steps), {"unprompted": np.array([prompt is None])})
            for reward, prompt in zip(rewards, inferred, strict=True)
        ]


class Goals(_PromptEvaluator):
    """The distance from each goal pose, when it is the prompt."""

    Settings = GoalsSettings
    higher_is_better = False

    @classmethod
    def plan(
        cls, settings: GoalsSettings, env: rlx.EnvSpec, env_type: type[rlx.Env], agent_type: type[rlx.Agent]
    ) -> rlx.EvaluatorSpec:
        spec = super().plan(settings, env, env_type, agent_type)
        if not (issubclass(env_type, rlx.HasGoals) or issubclass(env_type, rlx.HasDemonstrations)):
            raise rlx.InputError("the env has neither goals nor demonstrations to take them from")
        return spec

    def __init__(self, settings: GoalsSettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        super().__init__(settings, make_env, context)
        references = References(self._env, settings.motions)
        self._goals = [(name, references.goal(name)) for name in settings.goals or references.standard_goals()]
        if not self._goals:
            raise rlx.InputError("goals: the env has neither goals nor demonstrations to take them from")

    def _prompts(self, rollouts: Rollouts, share: slice) -> list[tuple[Prompt, Scores]]:
        return [(goal_prompt(rollouts.agent, self._env, *goal, self._steps), {}) for goal in self._goals[share]]
