"""The tracking evaluator."""

import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

import rlx
from rlx import travel_tools, video_tools
from rlx_emd.metrics import tracking_errors
from rlx_emd.settings import TrackingSettings

_SECONDS_PER_FRAME, _MOST_FRAMES, _PICTURE_SIZE = 0.1, 100, (400, 300)
# The progress display shows the first few metrics, and EMD misleads without these.
_LEADING = ("completed", "travel", "emd", "upright")


class Tracking(rlx.Evaluator):
    """Starts the robot on each clip's first frame, prompts it with the clip, and compares the poses."""

    Settings = TrackingSettings

    @classmethod
    def plan(
        cls, settings: TrackingSettings, env: rlx.EnvSpec, env_type: type[rlx.Env], agent_type: type[rlx.Agent]
    ) -> rlx.EvaluatorSpec:
        reads_clips = issubclass(env_type, rlx.HasDemonstrations)
        if not (env.demonstration_groups or (reads_clips and settings.motions)):
            advice = "; give the env some, or set this evaluator's `motions`" if reads_clips else ""
            raise rlx.InputError(f"tracking scores the env's demonstrations, and the env has none{advice}")
        if not issubclass(agent_type, rlx.TakesPrompts):
            raise rlx.InputError("tracking needs an agent that takes prompts, such as fb, fb_cpr or fb_cpr_aux")
        if settings.video and not issubclass(env_type, rlx.HasPictures):
            raise rlx.InputError("video: this env cannot draw itself")
        return rlx.EvaluatorSpec(gives_scores=_gives_scores(settings))

    def __init__(self, settings: TrackingSettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        self._settings = settings
        self._make_env = make_env
        self._group = context.group
        self._seed = context.group.broadcast(context.seed)
        with closing(make_env(self._seed, num_envs=1)) as env:
            assert isinstance(env, rlx.HasDemonstrations)
            self._clips = env.demonstrations(settings.motions)
        if settings.video:
            video_tools.require_pictures(make_env)
        if settings.wrong_prompts and len(self._clips) < 2:
            raise rlx.InputError("wrong_prompts needs at least two clips")

    def evaluate(self, agent: rlx.Agent) -> rlx.Evaluation:
        assert isinstance(agent, rlx.TakesPrompts)
        # Seeded by the weights: one model always gets one score, yet no clip keeps the same dynamics all run long.
        fingerprint = self._group.broadcast(zlib.crc32(self._prompts(agent, self._clips[0]).tobytes()))
        rng = np.random.default_rng([self._seed, fingerprint])
        clips = [self._clips[index] for index in rng.permutation(len(self._clips))]
        prompted = clips[1:] + clips[:1] if self._settings.wrong_prompts else clips
        mine = list(zip(clips, prompted, strict=True))[self._group.rank :: self._group.size]
        seed = int(rng.integers(2**31)) + self._group.rank * len(clips)
        results: dict[str, dict[str, float]] = {}
        extremes: dict[str, rlx.Array] = {}
        for start in range(0, len(mine), self._settings.num_envs):
            rows, played = self._score(agent, mine[start : start + self._settings.num_envs], seed + start)
            results |= rows
            if self._settings.video:
                extremes |= {name: played[name].copy() for name in _best_and_worst(rows)}
        for theirs in self._group.gather(results):
            results = results | theirs
        evaluation = self._summarize({clip.name: results[clip.name] for clip in self._clips})
        return replace(evaluation, files=self._films(results, extremes)) if self._settings.video else evaluation

    def _films(self, results: dict[str, dict[str, float]], mine: dict[str, rlx.Array]) -> dict[str, bytes]:
        played = {name: states for share in self._group.gather(mine) for name, states in share.items()}
        if self._group.rank:
            return {}
        clips = {clip.name: clip for clip in self._clips}
        with closing(self._make_env(self._seed, num_envs=1)) as env:
            shown = zip(("best.gif", "worst.gif"), _best_and_worst(results), strict=False)
            return {file: _film(env, clips[name], played[name]) for file, name in shown}

    def _prompts(self, agent: rlx.TakesPrompts, clip: rlx.Demonstration) -> rlx.Array:
        return agent.tracking_prompts(clip.obs, self._settings.window, self._settings.decay)

    def _score(
        self, agent: rlx.TakesPrompts, pairs: Sequence[tuple[rlx.Demonstration, rlx.Demonstration]], seed: int
    ) -> tuple[dict[str, dict[str, float]], dict[str, rlx.Array]]:
        """Plays one episode for each pair of a clip to score and a clip to prompt with. Gives scores and states."""
        clips = [clip for clip, _ in pairs]
        env: Any = self._make_env(seed, num_envs=len(clips))
        with closing(env):
            prompts = [self._prompts(agent, prompted) for _, prompted in pairs]
            states, diverged_at = _play(env, agent.actor(len(clips)), clips, prompts)
            played = [states[: len(clip.physics), index] for index, clip in enumerate(clips)]
            poses, references = [env.pose(own) for own in played], [env.pose(clip.physics) for clip in clips]
            with ThreadPoolExecutor(4) as pool:
                rows = list(pool.map(tracking_errors, poses, references))
            for row, own, clip, frame in zip(rows, played, clips, diverged_at, strict=True):
                if isinstance(env, rlx.CanFall):
                    row["upright"] = float(env.upright(own, clip.physics).mean())
                if isinstance(env, rlx.CanTravel):
                    row |= travel_tools.following(env, own, clip.physics)
                row["diverged"] = float(frame < len(own))
        names = [clip.name for clip in clips]
        return dict(zip(names, rows, strict=True)), dict(zip(names, played, strict=True))

    def _summarize(self, results: dict[str, dict[str, float]]) -> rlx.Evaluation:
        """Each metric is over the clips that have it."""
        metrics, rows = {}, results.values()
        for name in dict.fromkeys([*_LEADING, *(name for row in rows for name in row)]):
            if values := [row[name] for row in rows if name in row]:
                metrics[name] = travel_tools.pooled(rows) if name == "travel" else float(np.mean(values))
                if name not in ("diverged", "completed"):
                    metrics[f"{name}_std"] = float(np.std(values))
        scores = {name: self._hardness(row) for name, row in results.items()}
        return rlx.Evaluation(
            metrics=metrics,
            scores=scores if _gives_scores(self._settings) else {},
            table=[{"item": name, **row} for name, row in results.items()],
        )

    def _hardness(self, row: dict[str, float]) -> float:
        fell, missed = 1 - row.get("completed", 1), 1 - max(row.get("travel", 1), 0)
        return row["emd"] + self._settings.fall_penalty * fell + self._settings.travel_penalty * missed


def _film(env: rlx.Env, clip: rlx.Demonstration, states: rlx.Array) -> bytes:
    """A GIF in real time, with fewer frames a second for a long clip."""
    period = env.spec.control_period or _SECONDS_PER_FRAME
    stride = max(round(_SECONDS_PER_FRAME / period), -(-len(states) // _MOST_FRAMES))
    scene = video_tools.Scene(caption=f"track:  {clip.name}", states=states, reference=clip.physics)
    return video_tools.gif(video_tools.frames(env, [scene], stride, _PICTURE_SIZE), stride * period)


def _best_and_worst(results: dict[str, dict[str, float]]) -> list[str]:
    order = sorted(results, key=lambda name: (results[name]["emd"], name))
    return [order[0], order[-1]][: len(order)]


def _gives_scores(settings: TrackingSettings) -> bool:
    return settings.motions is None and not settings.wrong_prompts


def _play(
    env: Any, actor: rlx.PromptedActor, clips: Sequence[rlx.Demonstration], prompts: Sequence[rlx.Array]
) -> tuple[rlx.Array, rlx.Array]:
    """The states (frames, clips, size), and the frame at which each episode diverged, if it did.

    A diverged robot is scored as if it had stayed in its last sound state.
    """
    frames = max(len(clip.physics) for clip in clips)
    states = [np.stack([clip.physics[0] for clip in clips])]
    diverged_at = np.full(len(clips), frames)
    obs = env.start_from(states[0])
    for frame in range(1, frames):
        actor.prompt = np.stack([prompt[min(frame, len(prompt)) - 1] for prompt in prompts])
        step = env.step(actor.act(obs).action)
        actor.observe(step)
        diverged_at[step.ended & (diverged_at == frames)] = frame
        states.append(np.where((diverged_at <= frame)[:, None], states[-1], step.info["physics"]))
        obs = step.obs
    return np.stack(states), diverged_at
