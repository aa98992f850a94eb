"""An evaluator: the mean return of whole episodes, over all starts or for each of the env's named ones."""

from contextlib import closing

import numpy as np
from pydantic import PositiveInt

import rlx


class ExampleEvaluatorSettings(rlx.Settings):
    """Plays the deterministic actor."""

    episodes: PositiveInt = 16
    """Episodes to play, for each item if there are any."""
    items: tuple[str, ...] = ()
    """All the items that the env draws by priority. If given, each gets a score, which a prioritizer can follow."""


class ExampleEvaluator(rlx.Evaluator):
    """Builds its envs anew from one seed, so every evaluation has the same starts and there is no state to save."""

    Settings = ExampleEvaluatorSettings

    @classmethod
    def plan(
        cls, settings: ExampleEvaluatorSettings, env: rlx.EnvSpec, env_type: type[rlx.Env], agent_type: type[rlx.Agent]
    ) -> rlx.EvaluatorSpec:
        if env.episode_steps is None:
            raise rlx.InputError("this evaluator plays whole episodes, and the env's have no time limit")
        if settings.items and not issubclass(env_type, rlx.AcceptsPriorities):
            raise rlx.InputError("items: the env does not draw named items")
        return rlx.EvaluatorSpec(gives_scores=bool(settings.items))

    def __init__(self, settings: ExampleEvaluatorSettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        self.settings = settings
        self.make_env = make_env
        self.seed = context.seed

    def evaluate(self, agent: rlx.Agent) -> rlx.Evaluation:
        if not self.settings.items:
            return rlx.Evaluation(metrics={"return": self._mean_return(agent)})
        returns = {item: self._mean_return(agent, item) for item in self.settings.items}
        return rlx.Evaluation(
            metrics={"return": float(np.mean(list(returns.values())))},
            scores={item: -value for item, value in returns.items()},  # higher means harder
            table=[{"item": item, "return": value} for item, value in returns.items()],
        )

    def _mean_return(self, agent: rlx.Agent, item: str | None = None) -> float:
        """Over the first episode of each environment."""
        count = self.settings.episodes
        returns, running = np.zeros(count), np.ones(count, bool)
        with closing(self.make_env(self.seed, num_envs=count)) as env:
            if item is not None and isinstance(env, rlx.AcceptsPriorities):
                env.set_priorities({name: float(name == item) for name in self.settings.items})
            obs, actor = env.reset(), agent.actor(count)
            while running.any():
                step = env.step(actor.act(obs).action)
                actor.observe(step)
                returns += running * step.reward
                running &= ~step.ended
                obs = step.obs
        return float(returns.mean())
