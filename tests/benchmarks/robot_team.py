"""Scores teams of walking robots beside one that walks straight at its goals, on the same starts, or films a team.

python -m tests.benchmarks.robot_team RUN ... [--episodes N] [--seed N] [--video FILE]
"""

import argparse
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image

import rlx
from rlx_defmarl import Safety

COLUMNS = ("safety_rate", "goals_reached", "cost", "safe_episodes")
COLUMNS += ("safety_rate_robots", "safety_rate_obstacles", "safety_rate_fall")
SLOWING_DISTANCE = 0.6


class Straight(rlx.Actor):
    """Walks at the goal at full speed, and slows down near it."""

    def act(self, obs):
        agents = obs["edges"].shape[1]
        way = obs["nodes"][:, agents : 2 * agents, :2] - obs["nodes"][:, :agents, :2]
        return rlx.Decision(way / np.maximum(np.linalg.norm(way, axis=2, keepdims=True), SLOWING_DISTANCE))


def score(runs, episodes, seed):
    """All play in the env of the first run."""
    agents = {run.folder.name: run.agent for run in runs}
    agents["Straight at the goal"] = SimpleNamespace(actor=lambda num_envs: Straight())
    print(f"| Policy | Robots | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 2)}|")
    for robots, stand_in in {"physics": False, "surrogate model": True}.items():
        settings = Safety.Settings(episodes=episodes, num_envs=64, seed=seed, env={"stand_in": stand_in})
        for name, agent in agents.items():
            metrics = Safety(settings, runs[0].make_env, rlx.Context()).evaluate(agent).metrics
            print(f"| {name} | {robots} | {' | '.join(f'{metrics[key]:.3f}' for key in COLUMNS)} |", flush=True)


def film(run, seed, file, size=(480, 320), colours=64):
    """The first episode of that seed, in real time. One palette for all frames keeps the file small."""
    with closing(run.make_env(seed, num_envs=1, stand_in=False)) as env:
        actor, obs, frames = run.agent.actor(1), env.reset(), []
        steps = env.spec.episode_steps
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
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--episodes", type=int, default=256)
    parser.add_argument("--seed", type=int, default=777, help="of the starts; the recipe's evaluator has another")
    parser.add_argument("--video", type=Path, help="a GIF to write, in place of the scores")
    args = parser.parse_args()
    runs = [rlx.load(path) for path in args.runs]
    if args.video:
        film(runs[0], args.seed, args.video)
    else:
        score(runs, args.episodes, args.seed)


if __name__ == "__main__":
    main()
