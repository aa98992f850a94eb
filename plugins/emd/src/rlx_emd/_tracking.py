"""The tracking evaluator."""

import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from typing import Any

import numpy as np

import rlx
from rlx_emd._metrics import tracking_errors
from rlx_emd.settings import TrackingSettings
from rlx_prompts import Rollout, brief_gif, following_scores
from rlx_protocols import (
    CanTravel,
    Demonstration,
    FiltersClips,
    HasDemonstrations,
    HasPictures,
    TakesPrompts,
    travel_tools,
    video_tools,
)

# The progress display shows the first few metrics, and EMD misleads without these.
_LEADING = ("completed", "travel", "emd", "upright")
_APART = ("completed", "emd", "upright", "link_error", "rises")
_RUNNING_SPEED = 1.5
# Of the standing height.
_DOWN, _UP = 0.4, 0.8

Row = dict[str, Any]


class Tracking(rlx.Evaluator):
    """Starts the robot on each clip's first frame, prompts it with the clip, and compares the poses."""

    Settings = TrackingSettings

    @classmethod
    def plan(
        cls, settings: TrackingSettings, env: rlx.EnvSpec, env_type: type[rlx.Env], agent_type: type[rlx.Agent]
    ) -> rlx.EvaluatorSpec:
        reads_clips = issubclass(env_type, HasDemonstrations)
        if not (env.demonstration_groups or (reads_clips and settings.motions)):
            advice = "; give the env some, or set this evaluator's `motions`" if reads_clips else ""
            raise rlx.InputError(f"tracking scores the env's demonstrations, and the env has none{advice}")
        if not issubclass(agent_type, TakesPrompts):
            raise rlx.InputError("tracking needs an agent that takes prompts, such as fb, fb_cpr or fb_cpr_aux")
        if settings.video and not issubclass(env_type, HasPictures):
            raise rlx.InputError("video: this env cannot draw itself")
        return rlx.EvaluatorSpec(gives_scores=_gives_scores(settings))

    def __init__(self, settings: TrackingSettings, make_env: rlx.MakeEnv, context: rlx.Context) -> None:
        self._settings, self._make_env, self._group = settings, make_env, context.group
        self._seed = context.group.broadcast(context.seed)
        with closing(make_env(self._seed, num_envs=1)) as env:
            assert isinstance(env, HasDemonstrations)
            self._clips = {clip.name: clip for clip in env.demonstrations(settings.motions)}
            self._left_out = env.left_out_clips() if isinstance(env, FiltersClips) and not settings.motions else 0
        if settings.video:
            video_tools.require_pictures(make_env)
        if settings.wrong_prompts and len(self._clips) < 2:
            raise rlx.InputError("wrong_prompts needs at least two clips")

    def evaluate(self, agent: rlx.Agent) -> rlx.Evaluation:
        settings, rank, clips = self._settings, self._group.rank, list(self._clips.values())
        # Seeded by the weights: one model always gets one score, yet no clip keeps the same dynamics all run long.
        fingerprint = self._group.broadcast(zlib.crc32(self._prompts(agent, clips[0]).tobytes()))
        rng = np.random.default_rng([self._seed, fingerprint])
        clips = [clips[index] for index in rng.permutation(len(clips))]
        prompted = clips[1:] + clips[:1] if settings.wrong_prompts else clips
        mine = list(zip(clips, prompted, strict=True))[rank :: self._group.size]
        seed = int(rng.integers(2**31)) + rank * len(clips)
        rows: dict[str, Row] = {}
        extremes: dict[str, rlx.Array] = {}
        for start in range(0, len(mine), settings.num_envs):
            batch, played = self._play(agent, mine[start : start + settings.num_envs], seed + start)
            rows |= batch
            extremes |= {name: played[name].copy() for name in _best_and_worst(batch) if settings.video}
        for their_rows, their_extremes in self._group.gather((rows, extremes)):
            rows, extremes = rows | their_rows, extremes | their_extremes
        filmed = _best_and_worst(rows) if settings.video and rank == 0 else []
        table = [{"item": name, **rows[name]} for name in self._clips]
        return rlx.Evaluation(
            metrics=_means(table) | ({"left_out": self._left_out} if self._left_out else {}),
            scores={row["item"]: self._difficulty(row) for row in table} if _gives_scores(settings) else {},
            table=table,
            files={
                file: brief_gif(self._make_env, f"track:  {name}", extremes[name], self._clips[name].physics)
                for file, name in zip(("best.gif", "worst.gif"), filmed, strict=False)
            },
        )

    def _prompts(self, agent: Any, clip: Demonstration) -> rlx.Array:
        return agent.tracking_prompts(clip.obs, self._settings.window, self._settings.decay)

    def _play(
        self, agent: rlx.Agent, pairs: Sequence[tuple[Demonstration, Demonstration]], seed: int
    ) -> tuple[dict[str, Row], dict[str, rlx.Array]]:
        """Plays one episode for each pair of a clip to score and a clip to prompt with. Gives scores and states."""
        names, clips = [clip.name for clip, _ in pairs], [clip.physics for clip, _ in pairs]
        prompts = [self._prompts(agent, prompted) for _, prompted in pairs]
        env: Any = self._make_env(seed, num_envs=len(clips))
        with closing(env):
            played = Rollout(agent, env, np.stack([clip[0] for clip in clips])).run(
                max(map(len, clips)) - 1, lambda step, _: np.stack([own[min(step, len(own) - 1)] for own in prompts])
            )
            states = [played.states[: len(clip), index] for index, clip in enumerate(clips)]
            with ThreadPoolExecutor(4) as pool:
                rows: list[Row] = list(pool.map(tracking_errors, map(env.pose, states), map(env.pose, clips)))
            for index, (row, own, clip) in enumerate(zip(rows, states, clips, strict=True)):
                row |= following_scores(env, own, clip)
                if isinstance(env, CanTravel):
                    row |= _kind_scores(env, own, clip, row)
                row["diverged"] = float(not played.alive[len(clip) - 1, index])
        return dict(zip(names, rows, strict=True)), dict(zip(names, states, strict=True))

    def _difficulty(self, row: Row) -> float:
        fell = row.get("kind") != "floor" and not row.get("completed", 1)
        missed = 1 - max(row.get("travel", 1), 0)
        return float(row["emd"] + self._settings.fall_penalty * fell + self._settings.travel_penalty * missed)


def _kind_scores(env: Any, states: rlx.Array, clip: rlx.Array, row: Row) -> Row:
    """The clip's `kind`. A clip that goes to the floor, and so has no measures of travel, gets its own."""
    second = round(1 / env.spec.control_period)
    if "completed" in row:
        parts = np.array_split(env.heading_velocity(clip)[:, :2], max(1, len(clip) // second))
        fastest = max(np.linalg.norm(part.mean(axis=0)) for part in parts)
        return {"kind": "running" if fastest >= _RUNNING_SPEED else "other"}
    height, wanted = env.relative_height(states), env.relative_height(clip)
    marks = np.flatnonzero((wanted < _DOWN) | (wanted > _UP))
    # A rise goes from a frame on the floor to the next one standing. The robot may be a second early or late.
    rises = [
        height[max(down - second, 0) : up].min() < _DOWN and height[up : up + second].max() > _UP
        for down, up in pairwise(marks)
        if wanted[down] < _DOWN and wanted[up] > _UP
    ]
    return {"kind": "floor", "completed": float(row["upright"] == 1)} | (
        {"rises": float(np.mean(rises))} if rises else {}
    )


def _means(table: Sequence[Row]) -> dict[str, float]:
    """Each metric is over the clips that have it. Floor clips and running clips also get means of their own."""
    metrics = {}
    for name in dict.fromkeys([*_LEADING, *(name for row in table for name in row)]):
        rows = [row for row in table if name in row and (name, row.get("kind")) != ("completed", "floor")]
        if rows and name not in ("item", "kind", "rises"):
            values = [row[name] for row in rows]
            metrics[name] = travel_tools.pooled(rows) if name == "travel" else float(np.mean(values))
            if name not in ("diverged", "completed"):
                metrics[f"{name}_std"] = float(np.std(values))
    metrics["clips"] = len(table)
    for kind in ("floor", "running"):
        if rows := [row for row in table if row.get("kind") == kind]:
            apart = {name: [row[name] for row in rows if name in row] for name in _APART}
            metrics |= {f"{kind}/{name}": float(np.mean(values)) for name, values in apart.items() if values}
            metrics[f"{kind}/clips"] = len(rows)
    return metrics


def _best_and_worst(rows: dict[str, Row]) -> list[str]:
    order = sorted(rows, key=lambda name: (rows[name]["emd"], name))
    return [order[0], order[-1]][: len(order)]


def _gives_scores(settings: TrackingSettings) -> bool:
    return settings.motions is None and not settings.wrong_prompts
