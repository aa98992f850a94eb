"""The `safety` evaluator."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import numpy as np
from PIL import Image, ImageDraw

import rlx
from rlx_defmarl._defmarl import DefMarl
from rlx_defmarl._ppo import team_of
from rlx_defmarl.settings import SafetySettings
from rlx_protocols import FilmsSteps, HasPictures, video_tools

_AGENTS_PER_BATCH = 1024
_MOST_FRAMES = 250
_VIOLATION_COLOUR = (214, 39, 40)


def _play(env: rlx.Env, actor: rlx.Actor, obs: rlx.Obs) -> Iterator[tuple[rlx.Decision, rlx.Step, rlx.Array]]:
    """The steps of one episode in every environment, each with a mask of those that were still in that episode."""
    assert env.spec.episode_steps is not None
    playing = np.ones(env.spec.num_envs, bool)
    for _ in range(env.spec.episode_steps):
        decision = actor.act(obs)
        step = env.step(decision.action)
        actor.observe(step)
        obs = step.obs
        yield decision, step, playing
        playing = playing & ~step.ended
        if not playing.any():
            return


def _score_episodes(env: rlx.Env, actor: rlx.Actor) -> dict[str, rlx.Array]:
    """Each metric for each environment."""
    team = team_of(env.spec, "the safety evaluator")
    rewards, constraints, infeasible = [], [], []
    steps, measures = np.zeros(env.spec.num_envs), np.zeros((env.spec.num_envs, len(team.measures)))
    for decision, step, playing in _play(env, actor, env.reset()):
        steps += playing
        rewards.append(np.where(playing, step.reward, 0))
        constraints.append(np.where(playing[:, None, None], step.info["constraints"], -np.inf))
        if "infeasible" in decision.extras:
            infeasible.append(playing * decision.extras["infeasible"].mean(axis=1))
        if team.measures:
            measures[playing] = step.info["measures"][playing]
    values = np.stack(constraints)  # (steps, environments, agents, constraints)
    kept = values.max(axis=0) <= 0
    safe = kept.all(axis=2)
    each = zip(team.constraints, kept.mean(axis=1).T, strict=True) if len(team.constraints) > 1 else ()
    return {
        "safety_rate": safe.mean(axis=1),
        # A robot that has fallen may be far from all danger.
        **({"falls": measures[:, team.measures.index("falls")]} if "falls" in team.measures else {}),
        "cost": -np.array(rewards, np.float64).sum(axis=0),
        "safe_episodes": safe.all(axis=1),
        "worst_constraint": values.max(axis=(0, 2, 3)),
        "violation": values.max(axis=(2, 3)).clip(min=0).sum(axis=0),
        **({"infeasible_share": np.sum(infeasible, axis=0) / steps} if infeasible else {}),
        "episode_steps": steps,
        **{f"safety_rate_{name}": rate for name, rate in each},
        **dict(zip(team.measures, measures.T, strict=True)),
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
        if settings.video and not issubclass(env_type, HasPictures):
            raise rlx.InputError("video: this env cannot draw itself")
        if settings.extremes and not issubclass(agent_type, DefMarl):
            raise rlx.InputError("extremes: only the agent defmarl has a budget to hold at its extremes")
        return rlx.EvaluatorSpec()

    def __init__(self, settings: SafetySettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        self._settings, self._group = settings, context.group
        self._make_env: rlx.MakeEnv = lambda seed, **changes: make_env(seed, **settings.env | changes)
        with closing(self._make_env(settings.seed, num_envs=1)) as env:
            agents = team_of(env.spec, "the safety evaluator").num_agents
        if settings.video:
            video_tools.require_pictures(self._make_env)
        self._batch_size = max(1, min(settings.num_envs, _AGENTS_PER_BATCH // agents))

    def _env(self, first_episode: int) -> rlx.Env:
        """The batch that starts with this episode, the same whichever rank builds it."""
        seed = np.random.SeedSequence([self._settings.seed, first_episode]).generate_state(1)[0]
        return self._make_env(int(seed), num_envs=min(self._batch_size, self._settings.episodes - first_episode))

    def _score(self, make_actor: Callable[[int], rlx.Actor]) -> dict[str, rlx.Array]:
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
            method = {key: str(value) if isinstance(value, tuple) else value for key, value in method.items()}
            for end in ("min", "max") if self._settings.extremes else ():
                metrics |= _summarise(self._score(partial(agent.actor, z_choice=end)), f"_at_z_{end}")
        table: list[dict[str, str | float]] = [
            {"item": f"episode {index}", **{name: float(values[index]) for name, values in episodes.items()}, **method}
            for index in range(self._settings.episodes)
        ]
        files = {}
        if self._settings.video and self._group.rank == 0:
            files["episode.gif"] = self._video(agent, int(episodes["safe_episodes"].argmin()))
        return rlx.Evaluation(metrics=metrics, table=table, files=files)

    def _video(self, agent: rlx.Agent, episode: int) -> bytes:
        """The episode again, as a GIF. A frame has a red border if a constraint is violated in the steps it covers."""
        index = episode % self._batch_size
        with closing(self._env(episode - index)) as env:
            assert isinstance(env, HasPictures)
            stride = -(-(env.spec.episode_steps or 1) // _MOST_FRAMES)
            seconds = stride * (env.spec.control_period or 0.04)
            obs = env.reset()
            frames, per_step = [Image.fromarray(env.picture(index))], 1
            for count, (_, step, _) in enumerate(_play(env, agent.actor(env.spec.num_envs), obs), start=1):
                if (step.info["constraints"][index] > 0).any():
                    for frame in frames[-per_step:]:
                        border = (0, 0, frame.width - 1, frame.height - 1)
                        ImageDraw.Draw(frame).rectangle(border, outline=_VIOLATION_COLOUR, width=6)
                if count % stride == 0 and isinstance(env, FilmsSteps):
                    pictures = env.pictures_of_step(index)
                    frames, per_step = [*frames, *map(Image.fromarray, pictures)], len(pictures)
                elif count % stride == 0 and not step.ended[index]:
                    frames.append(Image.fromarray(env.picture(index)))
                if step.ended[index]:
                    break
            return video_tools.gif(frames, seconds / per_step)
