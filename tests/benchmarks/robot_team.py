"""Scores a team of walking robots beside two scripted ones, on the same starts, and can film one of its episodes.

python -m tests.benchmarks.robot_team RUN [--episodes N] [--seed N] [--video FILE] [key=value ...]
"""

import argparse
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image

import rlx
from rlx_defmarl.safety import Safety

COLUMNS = ("safety_rate", "goals_reached", "cost", "safe_episodes")
COLUMNS += ("safety_rate_robots", "safety_rate_obstacles", "safety_rate_fall")
SLOWING_DISTANCE = 0.6


class Straight(rlx.Actor):
    """Walks at the goal at this share of the full speed, and slows down near it."""

    def __init__(self, speed):
        self.speed = speed

    def act(self, obs):
        agents = obs["edges"].shape[1]
        way = obs["nodes"][:, agents : 2 * agents, :2] - obs["nodes"][:, :agents, :2]
        length = np.linalg.norm(way, axis=2, keepdims=True)
        return rlx.Decision(self.speed * way / np.maximum(length, SLOWING_DISTANCE))


def scripted(speed):
    return SimpleNamespace(actor=lambda num_envs: Straight(speed))


def score(run, episodes, seed):
    rows = {
        "The team": (run.agent, False),
        "Straight at the goal": (scripted(1), False),
        "Standing still": (scripted(0), False),
        "The team, on the stand-in": (run.agent, True),
        "Straight at the goal, on the stand-in": (scripted(1), True),
    }
    print(f"| Policy | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    for name, (agent, stand_in) in rows.items():
        settings = Safety.Settings(episodes=episodes, num_envs=64, seed=seed, env={"stand_in": stand_in})
        metrics = Safety(settings, run.make_env, rlx.Context()).evaluate(agent).metrics
        print(f"| {name} | {' | '.join(f'{metrics[column]:.3f}' for column in COLUMNS)} |", flush=True)


def film(run, seed, file, steps=48, size=(480, 320), colours=64):
    """The first episode of that seed, in real time. One palette for all frames keeps the file small."""
    with closing(run.make_env(seed, num_envs=1, stand_in=False)) as env:
        actor, obs, frames = run.agent.actor(1), env.reset(), []
        steps = min(steps, env.spec.episode_steps)
        for _ in range(steps):
            step = env.step(actor.act(obs).action)
            actor.observe(step)
            obs = step.obs
            # Drawn larger, since a software renderer does not smooth edges.
            frames += [Image.fromarray(each).reduce(2) for each in env.pictures_of_step(0, 2 * size[0], 2 * size[1])]
    sample = Image.fromarray(np.vstack(frames[:: max(1, len(frames) // 6)]))
    palette = sample.quantize(colours, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    milliseconds = round(1000 * steps * env.spec.control_period / len(frames))
    first.save(file, save_all=True, append_images=rest, duration=milliseconds, loop=0, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--episodes", type=int, default=256)
    parser.add_argument("--seed", type=int, default=777, help="of the starts; the recipe's evaluator has another")
    parser.add_argument("--video", type=Path, help="a GIF to write, in place of the scores")
    args = parser.parse_intermixed_args()
    run = rlx.load(args.run, args.overrides)
    if args.video:
        film(run, args.seed, args.video)
    else:
        score(run, args.episodes, args.seed)


if __name__ == "__main__":
    main()
