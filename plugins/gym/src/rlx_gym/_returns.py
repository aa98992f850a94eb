"""The mean return of whole episodes."""

from contextlib import closing

import numpy as np

import rlx
from rlx_gym.settings import ReturnsSettings


class Returns(rlx.Evaluator):
    """Runs the deterministic actor for one episode in each of a number of new environments.

    Counting only each environment's first episode keeps short episodes from being counted more often than long ones.
    """

    Settings = ReturnsSettings

    @classmethod
    def plan(
        cls, settings: ReturnsSettings, env: rlx.EnvSpec, env_type: type[rlx.Env], agent_type: type[rlx.Agent]
    ) -> rlx.EvaluatorSpec:
        if settings.episode_steps is None and env.episode_steps is None:
            raise rlx.InputError("the env's episodes have no time limit, so set episode_steps")
        return rlx.EvaluatorSpec()

    def __init__(self, settings: ReturnsSettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        self._settings, self._make_env, self._context = settings, make_env, context

    def evaluate(self, agent: rlx.Agent) -> rlx.Evaluation:
        group, at_once = self._context.group, self._settings.num_envs
        share = len(range(group.rank, self._settings.episodes, group.size))
        random = np.random.default_rng([self._context.seed, group.rank])
        mine = []
        for done in range(0, share, at_once):
            mine += self._play(agent, min(at_once, share - done), int(random.integers(2**31)))
        episodes = [episode for part in group.gather(mine) for episode in part]
        returns, lengths, terminated = np.array(episodes).T
        metrics = {"return": returns.mean(), "return_std": returns.std()}
        metrics |= {"length": lengths.mean(), "terminated": terminated.mean()}
        table: list[dict[str, str | float]] = [
            {"item": f"episode {index}", "return": total, "length": length, "terminated": ended}
            for index, (total, length, ended) in enumerate(episodes)
        ]
        return rlx.Evaluation(metrics={name: float(value) for name, value in metrics.items()}, table=table)

    def _play(self, agent: rlx.Agent, count: int, seed: int) -> list[list[float]]:
        """The return, the length and whether it terminated, for each of `count` episodes."""
        totals, running = np.zeros((count, 3)), np.ones(count, bool)
        with closing(self._make_env(seed, num_envs=count)) as env:
            obs, actor = env.reset(), agent.actor(count)
            for _ in range(self._settings.episode_steps or env.spec.episode_steps or 0):
                step = env.step(actor.act(obs).action)
                actor.observe(step)
                totals[running] += np.column_stack([step.reward, running, step.terminated])[running]
                running &= ~step.ended
                if not running.any():
                    break
                obs = step.obs
        return totals.tolist()
