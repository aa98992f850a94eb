"""The `safety` evaluator."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw

import rlx
from rlx import video_tools
from rlx_defmarl.defmarl import DefMarl
from rlx_defmarl.ppo import team_of
from rlx_defmarl.settings import SafetySettings

__all__ = ["Safety"]

_MakeActor: TypeAlias = Callable[[int], rlx.Actor]

_AGENTS_PER_BATCH = 1024
_MOST_FRAMES = 250
_VIOLATION_COLOUR = (214, 39, 40)


def _play(env: rlx.Env, actor: rlx.Actor, obs: rlx.Obs) -> Iterator[tuple[rlx.Decision, rlx.Step]]:
    """The steps of one episode in every environment."""
    assert env.spec.episode_steps is not None
    for _ in range(env.spec.episode_steps):
        decision = actor.act(obs)
        step = env.step(decision.action)
        actor.observe(step)
        obs = step.obs
        yield decision, step


def _score_episodes(env: rlx.Env, actor: rlx.Actor) -> dict[str, rlx.Array]:
    """Each metric for each environment."""
    rewards, constraints, infeasible = [], [], []
    for decision, step in _play(env, actor, env.reset()):
        rewards.append(step.reward)
        constraints.append(step.info["constraints"].max(axis=2))
        if "infeasible" in decision.extras:
            infeasible.append(decision.extras["infeasible"].mean(axis=1))
    worst = np.stack(constraints)  # (steps, environments, agents)
    safe = worst.max(axis=0) <= 0
    return {
        "safety_rate": safe.mean(axis=1),
        "cost": -np.array(rewards, np.float64).sum(axis=0),
        "safe_episodes": safe.all(axis=1),
        "worst_constraint": worst.max(axis=(0, 2)),
        "violation": worst.max(axis=2).clip(min=0).sum(axis=0),
        **({"infeasible_share": np.mean(infeasible, axis=0)} if infeasible else {}),
    }


def _summarise(episodes: dict[str, rlx.Array], suffix: str = "") -> dict[str, float]:
    return {
        name + suffix: float(values.max() if name == "worst_constraint" else values.mean())
        for name, values in episodes.items()
    }


class Safety(rlx.Evaluator):
    """The share of agents that never violate a constraint in their episode, and the team's cost."""

    Settings = SafetySettings

    @classmethod
    def plan(
        cls, settings: SafetySettings, env: rlx.EnvSpec, env_type: type[rlx.Env], agent_type: type[rlx.Agent]
    ) -> rlx.EvaluatorSpec:
        team_of(env, "the safety evaluator")
        if settings.video and not issubclass(env_type, rlx.HasPictures):
            raise rlx.InputError("video: this env cannot draw itself")
        if settings.extremes and not issubclass(agent_type, DefMarl):
            raise rlx.InputError("extremes: only the agent defmarl has a budget to hold at its extremes")
        return rlx.EvaluatorSpec()

    def __init__(self, settings: SafetySettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        self._settings, self._make_env, self._group = settings, make_env, context.group
        with closing(make_env(settings.seed, num_envs=1)) as env:
            agents = team_of(env.spec, "the safety evaluator").num_agents
        if settings.video:
            video_tools.require_pictures(make_env)
        self._batch_size = max(1, min(settings.num_envs, _AGENTS_PER_BATCH // agents))

    def _env(self, first_episode: int) -> rlx.Env:
        """The batch that starts with this episode, the same whichever rank builds it."""
        seed = np.random.SeedSequence([self._settings.seed, first_episode]).generate_state(1)[0]
        return self._make_env(int(seed), num_envs=min(self._batch_size, self._settings.episodes - first_episode))

    def _score(self, make_actor: _MakeActor) -> dict[str, rlx.Array]:
        firsts = range(0, self._settings.episodes, self._batch_size)
        own = {}
        for first in firsts[self._group.rank :: self._group.size]:
            with closing(self._env(first)) as env:
                own[first] = _score_episodes(env, make_actor(env.spec.num_envs))
        batches = {first: scores for share in self._group.gather(own) for first, scores in share.items()}
        return {name: np.concatenate([batches[first][name] for first in firsts]) for name in batches[0]}

    def evaluate(self, agent: rlx.Agent) -> rlx.Evaluation:
        episodes = self._score(agent.actor)
        metrics = _summarise(episodes)
        method: dict[str, str | float] = {}
        if isinstance(agent, DefMarl):
            method = agent.settings.model_dump(include={"z_choice", "safety_margin", "consensus"})
            for end in ("min", "max") if self._settings.extremes else ():
                metrics |= _summarise(self._score(partial(agent.actor, z_choice=end)), f"_at_z_{end}")
        table: list[dict[str, str | float]] = [
            {"item": f"episode {index}", **{name: float(values[index]) for name, values in episodes.items()}, **method}
            for index in range(self._settings.episodes)
        ]
        files = {}
        if self._settings.video and self._group.rank == 0:
            files["episode.gif"] = self._film(agent, int(episodes["safe_episodes"].argmin()))
        return rlx.Evaluation(metrics=metrics, table=table, files=files)

    def _film(self, agent: rlx.Agent, episode: int) -> bytes:
        """The episode again, as a GIF. A frame has a red border if a constraint is violated in the steps it covers."""
        index = episode % self._batch_size
        with closing(self._env(episode - index)) as env:
            assert isinstance(env, rlx.HasPictures)
            steps = env.spec.episode_steps or 1
            stride = -(-steps // _MOST_FRAMES)
            obs = env.reset()
            frames = [Image.fromarray(env.picture(index))]
            for count, (_, step) in enumerate(_play(env, agent.actor(env.spec.num_envs), obs), start=1):
                if (step.info["constraints"][index] > 0).any():
                    border = (0, 0, frames[-1].width - 1, frames[-1].height - 1)
                    ImageDraw.Draw(frames[-1]).rectangle(border, outline=_VIOLATION_COLOUR, width=6)
                if count % stride == 0 and count < steps:
                    frames.append(Image.fromarray(env.picture(index)))
            return video_tools.gif(frames, stride * (env.spec.control_period or 0.04))
